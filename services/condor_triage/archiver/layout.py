"""Format 1: v1/STREAM/pool=POOL/day=DATE/SINCE-UNTIL.RUN.FIRST-LAST.jsonl.zst

A run is one unbroken numbering of records: a partition of a bus, or one `load`. Each line is a record as the bus had
it, with its number in the run put in front as `seq`.
"""

import hashlib
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import Self
from urllib.parse import quote

from condor_triage.archiver.store import StoredFile

ROOT = "v1"
HOUR = 3600
DAY = 86400
END_OF_TIME = 4_102_444_800
LOADED = "load"
"""How the names of loaded runs begin."""
MAX_FOLDER_NAME = 200

_NAME = re.compile(r"(\d{8}T\d{6}Z)-(\d{8}T\d{6}Z)\.([a-z0-9]+)\.(\d+)-(\d+)\.jsonl\.zst", re.ASCII)


class Stream(StrEnum):
    RAW = "raw"
    CHECKPOINTS = "checkpoints"
    OBSERVATIONS = "observations"
    INCIDENTS = "incidents"


@dataclass(frozen=True)
class TimeRange:
    """Epoch seconds, both ends included."""

    since: int = 0
    until: int = END_OF_TIME

    def meets(self, since: float, until: float) -> bool:
        return since <= self.until and until >= self.since


@dataclass(frozen=True, order=True)
class Folder:
    day: str
    stream: Stream
    pool: str
    """As `folder_name` gives it."""

    @property
    def key(self) -> str:
        return f"{ROOT}/{self.stream}/pool={self.pool}/day={self.day}"


@dataclass(frozen=True)
class Segment:
    """One file. It holds its pool's records from `first` to `last` of a run that fall into the hour of `since`."""

    folder: Folder
    since: int
    until: int
    run: str
    first: int
    last: int
    size: int = field(default=0, compare=False)
    modified: float = field(default=0, compare=False)

    @classmethod
    def of(cls, folder: Folder, entry: StoredFile) -> Self | None:
        """None for a file that is not ours."""
        if not (name := _NAME.fullmatch(entry.name)):
            return None
        try:
            since, until = (int(datetime.fromisoformat(stamp).timestamp()) for stamp in name.group(1, 2))
        except ValueError:
            return None
        return cls(folder, since, until, name[3], int(name[4]), int(name[5]), entry.size, entry.modified)

    @property
    def key(self) -> str:
        name = f"{stamp(self.since)}-{stamp(self.until)}.{self.run}.{self.first}-{self.last}.jsonl.zst"
        return f"{self.folder.key}/{name}"


def folder_name(name: str) -> str:
    """One harmless path step, whatever the name of the pool, host or log."""
    quoted = quote(name, safe="@", errors="replace")
    if len(quoted) > MAX_FOLDER_NAME:
        return f"{quoted[:100].replace('%', '_')}~{hashlib.sha256(quoted.encode()).hexdigest()[:16]}"
    return quoted if quoted.strip(".") else quoted.replace(".", "%2E") or "%00"


def plausible(time: float) -> int:
    return min(max(int(time), 0), END_OF_TIME)


def day_of(time: float) -> str:
    return datetime.fromtimestamp(plausible(time), UTC).date().isoformat()


def stamp(time: int) -> str:
    return datetime.fromtimestamp(time, UTC).strftime("%Y%m%dT%H%M%SZ")


def numbered(seq: int, record: bytes) -> bytes:
    """`record` is a JSON object that has members. Line breaks in JSON are only ever spacing."""
    return b'{"seq":%d,%b' % (seq, record.strip()[1:].replace(b"\n", b" "))


def seq_of(line: bytes) -> int:
    return int(line[len(b'{"seq":') : line.index(b",")])
