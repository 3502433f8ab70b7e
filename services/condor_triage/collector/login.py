"""How a querying process logs in to a daemon, and tells a refusal from a dead daemon."""

import contextlib
import os
import re
from collections.abc import Iterator
from multiprocessing.util import get_temp_dir
from pathlib import Path
from typing import BinaryIO

from condor_triage.ads.attributes import clean
from condor_triage.collector.deadline import NotAsked
from condor_triage.logs.templates import message_of

LONGER_THAN_ANY_DEADLINE = "3600"
TOKEN_DESCRIPTOR = 200
MAX_SAID = 8000
MAX_REASON = 300
_UNKNOWN = re.compile(r"AUTHENTICATE:1003|no auth method")
_NOT_ALLOWED = re.compile(r'Received "DENIED" from server(?: for user (\S+))?')


class LoginDenied(NotAsked):
    """The daemon is up, and our credentials are at fault."""

    def __init__(self, reason: str, identity: str = "") -> None:
        super().__init__(reason, identity)
        self.reason = reason
        self.identity = identity
        """Whom it took us for, if it got that far."""

    def __str__(self) -> str:
        return self.reason


@contextlib.contextmanager
def logged_in(token_file: Path | None) -> Iterator[None]:
    """Around any call of the bindings. Their failures leave it as LoginDenied or ConnectionRefusedError."""
    import htcondor2

    htcondor2.param["QUERY_TIMEOUT"] = htcondor2.param["Q_QUERY_TIMEOUT"] = LONGER_THAN_ANY_DEADLINE
    if token_file:
        _offer_only(read_token(token_file))
    with _library_log() as said:
        try:
            yield
        except htcondor2.HTCondorException as error:
            said.seek(0)
            raise _explained(str(error), said.read(MAX_SAID).decode(errors="replace")) from None


def read_token(path: Path) -> str:
    try:
        lines = [line.strip() for line in path.read_text(encoding="utf-8-sig", errors="replace").splitlines()]
    except OSError as error:
        raise NotAsked(f"token file {path}: {error.strerror}") from None
    token = next((line for line in lines if line and not line.startswith("#")), "")
    if token.count(".") != 2 or not token.isascii() or " " in token:
        raise NotAsked(f"token file {path}: holds no token; make one with condor_token_create")
    return token


def _offer_only(token: str) -> None:
    """The bindings' Schedd takes tokens only from a directory. Ours has a link into memory, so none is left on disk."""
    from htcondor2 import param

    with open(os.memfd_create("token"), "w") as memory:
        os.fchmod(memory.fileno(), 0o600)
        memory.write(f"{token}\n")
        os.dup2(memory.fileno(), TOKEN_DESCRIPTOR)
    directory = Path(get_temp_dir(), "tokens")
    directory.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(FileExistsError):
        (directory / "token").symlink_to(f"/proc/self/fd/{TOKEN_DESCRIPTOR}")
    param["SEC_TOKEN_DIRECTORY"] = param["SEC_TOKEN_SYSTEM_DIRECTORY"] = str(directory)
    param["SEC_CLIENT_AUTHENTICATION_METHODS"] = "IDTOKENS"
    # For reading, a stock daemon leaves it to the client whether to log in, and then takes it for nobody.
    # With PREFERRED, a failed login to 23.9 would end as a broken connection, which looks like a dead daemon.
    param["SEC_CLIENT_AUTHENTICATION"] = "REQUIRED"


@contextlib.contextmanager
def _library_log() -> Iterator[BinaryIO]:
    """Every failure raises the same exception; only the library's log tells what it was."""
    import htcondor2

    stderr = os.dup(2)
    with open(os.memfd_create("htcondor-log"), "rb") as said:
        os.dup2(said.fileno(), 2)
        try:
            htcondor2.param["TOOL_DEBUG"] = "D_ALWAYS"
            htcondor2.enable_debug()
            yield said
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)


def _explained(error: str, said: str) -> Exception:
    lines = [message_of(line).removeprefix("ERROR: ") for line in said.splitlines() if line.strip()]
    for line in (*reversed(lines), error):
        if (denial := _NOT_ALLOWED.search(line)) or _UNKNOWN.search(line):
            identity = clean(denial[1] or "") if denial else ""
            return LoginDenied(f"it does not let us in ({clean(line)[:MAX_REASON]})", identity)
    return ConnectionRefusedError(clean(" ".join([error, *lines[:1]]))[:MAX_REASON])
