"""Works out what became of the files of one log: which were renamed, copied, emptied or lost, and which are new.

A file is known by its content, because names rotate, inodes are reused, and truncation keeps both.
"""

import contextlib
import os
import secrets
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from pydantic import Field

from condor_triage.logs.stream import StreamState
from condor_triage.messages.base import Model

CHECKSUM_BYTES = 256
TELLING_BYTES = 24  # more than a stamp
MAX_ROTATED_AGE = 86400
"""Of the rotated files of a log that is seen for the first time."""


class Checksum(Model):
    """A checksum of some bytes of a file."""

    start: int = 0
    length: int = 0
    crc: int = 0

    @classmethod
    def of(cls, data: bytes, start: int) -> Self:
        return cls(start=start, length=len(data), crc=zlib.crc32(data))

    def fits(self, descriptor: int) -> bool:
        data = os.pread(descriptor, self.length, self.start)
        return len(data) == self.length and zlib.crc32(data) == self.crc


class Position(Model):
    """How far one file has been read."""

    file_id: str
    path: str
    inode: int
    size: int
    modified_ns: int
    head: Checksum
    tail: Checksum = Field(default_factory=Checksum)
    """The last bytes that were read."""
    stream: StreamState = Field(default_factory=StreamState)

    def fits(self, descriptor: int) -> bool:
        return self.tail.fits(descriptor) and self.head.fits(descriptor)

    @property
    def unread(self) -> int:
        return max(0, self.size - self.stream.offset)


@dataclass
class RotationOutcome:
    positions: list[Position]
    """Oldest first."""
    lost: list[Position]
    """Files that went away before they were known to be complete."""


@dataclass(eq=False)
class _File:
    path: str
    descriptor: int
    stat: os.stat_result

    def head(self) -> Checksum:
        return Checksum.of(os.pread(self.descriptor, CHECKSUM_BYTES, 0), 0)

    def facts(self) -> dict[str, object]:
        stat = self.stat
        return {"path": self.path, "inode": stat.st_ino, "size": stat.st_size, "modified_ns": stat.st_mtime_ns}


def survey(
    live_path: str, paths: Iterable[str], known: Sequence[Position], now: float, history: int | None
) -> RotationOutcome:
    """Changes nothing. `history` limits the bytes left to read. Raises OSError if a file cannot be opened."""
    with contextlib.ExitStack() as stack:
        files = []
        for path in paths:
            descriptor = open_log(path)
            stack.callback(os.close, descriptor)
            if (stat := os.fstat(descriptor)).st_size:
                files.append(_File(path, descriptor, stat))
        files.sort(key=lambda file: (file.path == live_path, file.stat.st_mtime_ns, file.path))
        homes = _homes(known, files)
        kept = [old.model_copy(update=homes[old.file_id].facts()) for old in known if old.file_id in homes]
        lost = [old for old in known if old.file_id not in homes and (old.unread or old is known[-1])]
        # A rotated file is new only if it came after the newest known one; otherwise someone put it there.
        rotated = not any(position.path == live_path for position in kept)
        after = known[-1].modified_ns if known else (now - MAX_ROTATED_AGE) * 1e9
        heads = [old.head for old in known] + [file.head() for file in files if file.path == live_path]
        new = [
            file
            for file in files
            if file not in homes.values()
            and (file.path == live_path or (rotated and file.stat.st_mtime_ns >= after and not _is_copy(file, heads)))
        ]
        return RotationOutcome(kept + _begin(new, history), lost)


def open_log(path: str) -> int:
    return os.open(path, os.O_RDONLY | os.O_NONBLOCK)  # a pipe in its place must not hang the shipper


def _homes(known: Sequence[Position], files: Sequence[_File]) -> dict[str, _File]:
    """The same inode is preferred, so that a copy is followed only once the original is gone or emptied."""
    homes: dict[str, _File] = {}
    for same_inode in (True, False):
        for position in known:
            for file in files:
                free = position.file_id not in homes and file not in homes.values()
                if free and (file.stat.st_ino == position.inode) == same_inode and position.fits(file.descriptor):
                    homes[position.file_id] = file
    return homes


def _is_copy(file: _File, heads: Sequence[Checksum]) -> bool:
    return any(head.length >= TELLING_BYTES and head.fits(file.descriptor) for head in heads)


def _begin(files: Sequence[_File], history: int | None) -> list[Position]:
    positions = []
    left = sum(file.stat.st_size for file in files) if history is None else history
    for file in reversed(files):
        position = Position.model_validate({"file_id": secrets.token_hex(8), "head": file.head(), **file.facts()})
        if (skipped := position.size - left) > 0:
            skipped += os.pread(file.descriptor, 2**16, skipped - 1).find(b"\n")
            position.stream = StreamState(offset=skipped, line=None)
        positions.append(position)
        if (left := left - position.size) <= 0:
            break
    return positions[::-1]
