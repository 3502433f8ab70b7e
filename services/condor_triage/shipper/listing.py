"""Finds the daemon logs on this host, each with its rotated files."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from condor_triage.config.settings import Settings
from condor_triage.logs import naming
from condor_triage.messages.log_batch import LogName
from condor_triage.runtime.condor_host import condor_host

# A number after StarterLog is a job, not a generation.
_ROTATED = re.compile(r"(.+)\.(?:old|\d{8}T\d{6})|(.+)-\d{8}|((?!StarterLog).+)\.\d{1,3}")
_PUT_ASIDE = re.compile(r".*(?:\.(?:gz|bz2|xz|zst|zip|tar|tgz|bak|copy|txt|orig|save|tmp|swp)|[.-]\d{8}|-\d\d-\d\d|~)")
ENOUGH_TO_NAME = 2**15


@dataclass
class ListedLog:
    name: LogName
    files: dict[str, int] = field(default_factory=dict)
    """The inode at each path."""


class LogLister:
    def __init__(self, directories: Sequence[Path], configured: Mapping[Path, str] | None = None) -> None:
        """`configured` has logs that HTCondor's configuration names, with their daemons."""
        self._configured = {str(path): daemon for path, daemon in (configured or {}).items()}
        self._whole = set(map(str, directories))
        self.directories = sorted(self._whole | set(map(os.path.dirname, self._configured)))
        self.problems: dict[str, str] = {}
        """Why a directory could not be listed."""
        self._names: dict[str, tuple[LogName | None, int]] = {}

    def version(self) -> list[int]:
        """Changes when a file comes, goes or is renamed."""
        return [os.stat(directory).st_mtime_ns for directory in self.directories if os.path.isdir(directory)]

    def logs(self) -> dict[str, ListedLog]:
        """By the path that the daemon writes to."""
        found: dict[str, ListedLog] = {}
        known, self._names, self.problems = self._names, {}, {}
        for directory in self.directories:
            try:
                with os.scandir(directory) as entries:
                    files = [entry for entry in entries if entry.is_file() and entry.path.isprintable()]
            except OSError as error:
                self.problems[directory] = str(error.strerror)
                continue
            for entry in files:
                rotated = _ROTATED.fullmatch(entry.name)
                path = os.path.join(directory, rotated[rotated.lastindex or 0]) if rotated else entry.path
                if directory in self._whole or path in self._configured:
                    self._names[path] = self._name(path, *self._names.get(path) or known.get(path, (None, -1)))
                    if name := self._names[path][0]:
                        found.setdefault(path, ListedLog(name)).files[entry.path] = entry.inode()
        return found

    def _name(self, path: str, known: LogName | None, looked_at: int) -> tuple[LogName | None, int]:
        """Also returns how much of the file's content was looked at, so that a stranger is not read again and again."""
        if known or looked_at >= ENOUGH_TO_NAME:
            return known, looked_at
        base = os.path.basename(path)
        name = naming.from_file_name(base)
        if path in self._configured:
            return name or naming.of_daemon(self._configured[path]), 0
        if _PUT_ASIDE.fullmatch(base) or naming.is_ignored(base) or not (name or "log" in base.lower()):
            return None, ENOUGH_TO_NAME
        if name:
            return name, 0
        try:
            with open(path, encoding="latin-1") as file:
                head = file.read(ENOUGH_TO_NAME)
        except OSError:
            return None, looked_at
        name = naming.from_content(head) if len(head) != looked_at else None
        return name and LogName(name=base, daemon=name.daemon), len(head)


def lister_for(settings: Settings) -> LogLister:
    """It has no directories if none is set and HTCondor names none."""
    if settings.shipper.logs:
        return LogLister([Path(directory).expanduser().absolute() for directory in settings.shipper.logs])
    condor = condor_host()
    return LogLister([condor.log] if condor.log else [], condor.log_files)
