"""Finds the files in folders, archives and standard input."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from condor_triage.analyze.files import CHUNK, DAMAGE, File, describe_damage, is_compressed
from condor_triage.analyze.input_format import HEAD_BYTES, Container, Readable, format_of
from condor_triage.analyze.notes import Notes
from condor_triage.analyze.scratch import Scratch
from condor_triage.errors import UserError
from condor_triage.logs import naming

STDIN = "stdin"
MAX_NESTING = 3


class Found(NamedTuple):
    file: File
    head: bytes
    format: Readable | None
    """None for daemon logs, daemons' ads, and what nobody knows."""


class Finder:
    def __init__(self, scratch: Scratch, notes: Notes) -> None:
        self._scratch, self._notes = scratch, notes
        self._seen: set[tuple[int, int]] = set()

    def files(self, paths: Iterable[Path | str]) -> Iterator[Found]:
        for path in map(str, paths):
            if path == "-":
                yield from self._piped(STDIN, sys.stdin.buffer)
                continue
            try:
                status = os.stat(path)
                if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
                    with open(path, "rb") as pipe:
                        yield from self._piped(path, pipe)
                    continue
            except OSError as error:
                raise UserError(f"{path}: {error.strerror}") from None
            yield from self._walk(os.path.normpath(path))

    def _piped(self, path: str, pipe: IO[bytes]) -> Iterator[Found]:
        return self._opened(self._scratch.store(path, iter(partial(pipe.read, CHUNK), b""), self._notes))

    def _walk(self, path: str) -> Iterator[Found]:
        shown = os.fsencode(path).decode(errors="replace")
        try:
            status = os.stat(path)
            if (status.st_dev, status.st_ino) in self._seen:  # given twice, or a link that loops
                return
            self._seen.add((status.st_dev, status.st_ino))
            names = sorted(os.listdir(path)) if stat.S_ISDIR(status.st_mode) else None
        except OSError as error:
            self._notes.refuse(shown, describe_damage(error))
            return
        if names is not None:
            for name in names:
                yield from self._walk(os.path.normpath(os.path.join(path, name)))
        elif stat.S_ISREG(status.st_mode):
            yield from self._opened(File(shown, path, status.st_size, int(status.st_mtime)))
        else:
            self._notes.skip(shown, "not a regular file")

    def _opened(self, file: File, nesting: int = 0) -> Iterator[Found]:
        ignored = naming.is_ignored(file.name)
        try:
            file = replace(file, compressed=is_compressed(file.stored(0, 8)))
            head = next(file.chunks(HEAD_BYTES), b"")
        except DAMAGE as error:
            (self._notes.skip if ignored else self._notes.refuse)(file.path, describe_damage(error))
            return
        known = format_of(file, head)
        if known is None and ignored:
            self._notes.skip(file.path, "not a daemon's log, or repeats one")
        elif not isinstance(known, Container):
            yield Found(file, head, known)
        elif nesting >= MAX_NESTING:
            self._notes.refuse(file.path, f"lies within {MAX_NESTING} other archives; unpack it first")
        else:
            for member in known.unpack(file, self._scratch, self._notes):
                yield from self._opened(member, nesting + 1)
