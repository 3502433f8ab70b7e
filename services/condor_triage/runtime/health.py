"""Serves /healthz, /readyz and /metrics. They show counts and the names of pools, and never log text."""

import contextlib
import logging
import socket
import threading
import time
from collections.abc import Iterator, Sequence
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from condor_triage.config.listening import address_of
from condor_triage.errors import UserError
from condor_triage.runtime.metrics import exposition
from condor_triage.runtime.stage import Stage

STUCK_AFTER = 180
"""Seconds without a beat. Calls to a dead bus can take a third of that, and a restart would not cure them."""
MAX_CLIENTS = 32
CLIENT_SECONDS = 5
log = logging.getLogger(__name__)


def answer(path: str, stages: Sequence[Stage]) -> tuple[HTTPStatus, bytes]:
    if path == "/metrics":
        return HTTPStatus.OK, exposition(stages)
    if path not in ("/healthz", "/readyz"):
        return HTTPStatus.NOT_FOUND, b"there are /healthz, /readyz and /metrics\n"
    states = {stage.name: _state(stage) for stage in stages}
    well = "stuck" not in states.values() if path == "/healthz" else set(states.values()) == {"ready"}
    text = "".join(f"{name}: {state}\n" for name, state in states.items())
    return HTTPStatus.OK if well else HTTPStatus.SERVICE_UNAVAILABLE, text.encode()


def _state(stage: Stage) -> str:
    if time.monotonic() - stage.last_beat > STUCK_AFTER:
        return "stuck"
    if stage.stopping.is_set():
        return "stopping"
    return "ready" if stage.ready else "not ready"


class _Handler(BaseHTTPRequestHandler):
    server: "_Server"
    timeout = CLIENT_SECONDS

    def do_GET(self) -> None:
        status, body = answer(self.path.partition("?")[0], self.server.stages)
        self.send_response_only(status)
        self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass


class _Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 2 * MAX_CLIENTS

    def __init__(self, address: tuple[str, int], stages: Sequence[Stage]) -> None:
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        self.stages = stages
        self._places = threading.Semaphore(MAX_CLIENTS)
        super().__init__(address, _Handler)

    def verify_request(self, *_: Any) -> bool:
        """Every user of an access point can connect, and must not be able to use up the service's threads."""
        return self._places.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            with contextlib.suppress(OSError):  # the client hung up
                super().finish_request(request, client_address)
        finally:
            self._places.release()


@contextlib.contextmanager
def serving_health(listen: str, stages: Sequence[Stage]) -> Iterator[int]:
    """Gives the port. `stages` may still grow."""
    try:
        server = _Server(address_of(listen), stages)
    except OSError as error:
        raise UserError(f"service.listen: cannot listen on {listen}: {error.strerror}") from None
    with server:
        threading.Thread(target=server.serve_forever, name="health", daemon=True).start()
        log.info("health and metrics are served on %s", listen)
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
