"""In the guest: the Slack stand-in, which prints each message as a line of JSON."""

import json
import time

from slack import Slack

with Slack(8099) as slack:
    printed = 0
    while True:
        for post in slack.posts[printed:]:
            print(json.dumps({"at": float(post.ts), "body": post.body}), flush=True)
            printed += 1
        time.sleep(0.5)
