"""The console's socket, and the link that leads to it."""

import socket
from urllib.parse import quote, urlsplit

from condor_triage.config.console import ConsoleSettings
from condor_triage.errors import UserError


def listen(settings: ConsoleSettings) -> socket.socket:
    host, port = settings.address()
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        reason = (error.strerror or str(error)).partition(" (while")[0]
        raise UserError(f"the console cannot listen on {settings.listen}: {reason}; set console.listen") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each page waits 40 ms between head and body
    return listener


def local_url(settings: ConsoleSettings, port: int) -> str:
    host = settings.address()[0]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://{f'[{host}]' if ':' in host else host}:{port}{urlsplit(settings.url).path}"


def sign_in_link(settings: ConsoleSettings, port: int, token: str) -> str:
    """Browsers send nothing after the #, so the token reaches no proxy's log."""
    return f"{settings.url or local_url(settings, port)}/sign-in#token={quote(token, safe='')}"
