"""Serves a web application from a thread."""

import asyncio
import contextlib
import socket
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

MAX_CONNECTIONS = 512
REQUEST_WITHIN = 10
KEEP_ALIVE = 30


class _ImpatientProtocol(H11Protocol):
    """uvicorn waits for ever for a first request, so mute connections could take every place."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.loop.call_later(REQUEST_WITHIN, self._close_if_mute)

    def _close_if_mute(self) -> None:
        if not self.cycle:
            self.transport.abort()


@contextlib.contextmanager
def serving_web(
    app: ASGIApp, listener: socket.socket, cert_file: Path | None = None, key_file: Path | None = None
) -> Iterator[Callable[[], None]]:
    """Gives a function that raises if the server has stopped."""
    config = uvicorn.Config(
        app,
        http=_ImpatientProtocol,
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        lifespan="off",
        ws="none",
        limit_concurrency=MAX_CONNECTIONS,
        timeout_keep_alive=KEEP_ALIVE,
        timeout_graceful_shutdown=2,
        ssl_certfile=cert_file,
        ssl_keyfile=key_file,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name=threading.current_thread().name, daemon=True)

    def confirm_alive() -> None:
        if not thread.is_alive():
            raise RuntimeError("the web server stopped")

    thread.start()
    try:
        yield confirm_alive
    finally:
        server.should_exit = True
        thread.join(5)
