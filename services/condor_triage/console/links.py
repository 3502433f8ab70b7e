"""The links that lead to the console."""

from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, urlsplit

from condor_triage.config.console import ConsoleSettings
from condor_triage.config.listening import address_of
from condor_triage.config.settings import Settings
from condor_triage.errors import UserError
from condor_triage.runtime.disk import create_whole, state_dir

Address = tuple[str, int]


def local_url(settings: ConsoleSettings, address: Address) -> str:
    host, port = address
    reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://{_written((reachable, port))}{urlsplit(settings.url).path}"


def sign_in_link(settings: ConsoleSettings, address: Address, token: str) -> str:
    """Browsers send nothing after the #, so the token reaches no proxy's log."""
    return f"{settings.url or local_url(settings, address)}/sign-in#token={quote(token, safe='')}"


def record_address(settings: Settings, address: Address) -> None:
    """For `serve --link`, which cannot see the console's flags. The console itself works without a writable disk."""
    with suppress(OSError, UserError):
        _address_file(settings).unlink(missing_ok=True)
        state_dir(settings, "console")
        create_whole(_address_file(settings), _written(address).encode())


def last_address(settings: Settings) -> Address:
    """Where the console that was started last on this state listens, or else where the settings say."""
    try:
        return address_of(_address_file(settings).read_text())
    except (OSError, ValueError):
        return settings.console.address()


def _address_file(settings: Settings) -> Path:
    return settings.state / "console" / "address"


def _written(address: Address) -> str:
    host, port = address
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
