"""In the guest: the Slack stand-in, which prints each message as a line of JSON."""

import json
import time

from slack import Slack


class PrintingSlack(Slack):
    def _post(self, channel, body):
        super()._post(channel, body)
        print(json.dumps({"at": time.time(), "body": body}), flush=True)


PrintingSlack(8099).serve_forever(poll_interval=60)
