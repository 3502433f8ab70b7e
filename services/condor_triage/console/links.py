"""The links that lead to the console."""

from urllib.parse import quote, urlsplit

from condor_triage.config.console import ConsoleSettings


def local_url(settings: ConsoleSettings, port: int) -> str:
    host = settings.address()[0]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://{f'[{host}]' if ':' in host else host}:{port}{urlsplit(settings.url).path}"


def sign_in_link(settings: ConsoleSettings, port: int, token: str) -> str:
    """Browsers send nothing after the #, so the token reaches no proxy's log."""
    return f"{settings.url or local_url(settings, port)}/sign-in#token={quote(token, safe='')}"
