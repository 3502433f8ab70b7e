"""Reading what a running condor-triage has found and sent."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from condor_triage.bus.interface import Topic
from condor_triage.bus.opening import existing_bus
from condor_triage.bus.results import current_coverage, current_incidents
from condor_triage.errors import UserError
from condor_triage.messages.observations import Heartbeat, decode_observation


def incidents(settings):
    with existing_bus(settings) as bus:
        return [each for each in current_incidents(bus) if not each.withdrawn and each.kind != "unexplained_errors"]


def alarms(settings):
    return [each for each in incidents(settings) if each.severity != "info"]


def coverage(settings):
    with contextlib.suppress(UserError), existing_bus(settings) as bus:
        return next(iter(current_coverage(bus)), None)


def configuration_reported(settings):
    """What is set before a host's first report is no change."""
    with existing_bus(settings) as bus, contextlib.closing(bus.reader([Topic.OBSERVATIONS])) as reader:
        seen = [decode_observation(record.value) for record in reader.poll(1)]
    return any(isinstance(each, Heartbeat) and each.report and each.report.configuration for each in seen)


@contextlib.contextmanager
def slack():
    """Yields a webhook's port on loopback, and the list of the messages that it gets."""
    messages = []

    class Webhook(BaseHTTPRequestHandler):
        def do_POST(self):
            messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"ok")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Webhook) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port, messages
        server.shutdown()
