"""The hosts that may send. Each has a file named by the hash of its token, so the state holds no token."""

import hashlib
import secrets
from pathlib import Path

from pydantic import AwareDatetime, ValidationError

from condor_triage.messages.base import Message
from condor_triage.runtime.disk import create_whole


class EnrolledHost(Message):
    host: str
    pool: str
    since: AwareDatetime


class Enrolment:
    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def add(self, host: EnrolledHost) -> str:
        """Returns its new token. A crash half-way leaves the host without one."""
        self.revoke(host.host)
        token = secrets.token_urlsafe(32)
        create_whole(self._file_of(token), host.encode())
        return token

    def revoke(self, host: str) -> bool:
        """False if it had no token."""
        files = [path for path, enrolled in self._all().items() if enrolled.host.lower() == host.lower()]
        for path in files:
            path.unlink()
        return bool(files)

    def hosts(self) -> list[EnrolledHost]:
        return sorted(self._all().values(), key=lambda enrolled: enrolled.host)

    def holder_of(self, token: str) -> EnrolledHost | None:
        """Read anew each time, so that a revocation holds at once."""
        return _read(self._file_of(token))

    def _file_of(self, token: str) -> Path:
        return self._directory / f"{hashlib.sha256(token.encode()).hexdigest()}.json"

    def _all(self) -> dict[Path, EnrolledHost]:
        return {path: enrolled for path in self._directory.glob("*.json") if (enrolled := _read(path))}


def _read(path: Path) -> EnrolledHost | None:
    try:
        return EnrolledHost.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValidationError):
        return None
