"""Finds the files in folders, archives and standard input."""

import os
import shutil
import stat
import sys
import tarfile
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path, PurePosixPath

from condor_triage.analyze.files import DAMAGE, File, describe_damage, is_compressed
from condor_triage.analyze.notes import Notes
from condor_triage.errors import UserError
from condor_triage.logs import naming

STDIN = "stdin"
CHUNK = 1 << 20
MAX_NESTING = 3
MIN_FREE = 200 << 20
_TAR_MAGIC = slice(257, 262)


class Scratch:
    """A private temporary folder for what cannot be read twice or in place."""

    def __init__(self, folder: Path, on_work: Callable[[], object]) -> None:
        self._folder, self._numbers, self._on_work = folder, count(), on_work

    def new_path(self) -> Path:
        return self._folder / str(next(self._numbers))

    def check_room(self, path: str) -> None:
        """Called for each chunk that is written."""
        self._on_work()
        if shutil.disk_usage(self._folder).free < MIN_FREE:
            raise UserError(f"{path}: no room to unpack it in {self._folder.parent}; set TMPDIR to a larger place")


class Finder:
    def __init__(self, scratch: Scratch, notes: Notes) -> None:
        self._scratch, self._notes = scratch, notes
        self._seen: set[tuple[int, int]] = set()

    def files(self, paths: Iterable[Path | str]) -> Iterator[File]:
        for path in map(str, paths):
            if path == "-":
                yield from self._opened(self._copy(STDIN, iter(partial(sys.stdin.buffer.read, CHUNK), b"")))
                continue
            try:
                status = os.stat(path)
                if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
                    with open(path, "rb") as pipe:
                        yield from self._opened(self._copy(path, iter(partial(pipe.read, CHUNK), b"")))
                    continue
            except OSError as error:
                raise UserError(f"{path}: {error.strerror}") from None
            yield from self._walk(os.path.normpath(path))

    def _walk(self, path: str) -> Iterator[File]:
        shown = _valid(path)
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

    def _opened(self, file: File, nesting: int = 0) -> Iterator[File]:
        if naming.is_ignored(file.name):
            self._notes.skip(file.path, "not a daemon's log, or repeats one")
            return
        try:
            head = file.stored(0, tarfile.BLOCKSIZE)
            if is_compressed(head):
                file = replace(file, compressed=True)
                head = next(file.chunks(tarfile.BLOCKSIZE))
        except DAMAGE as error:
            self._notes.refuse(file.path, describe_damage(error))
            return
        if head[_TAR_MAGIC] != b"ustar":
            yield file
        elif nesting >= MAX_NESTING:
            self._notes.refuse(file.path, f"lies within {MAX_NESTING} other archives; unpack it first")
        else:
            for member in self._members(file):
                yield from self._opened(member, nesting + 1)

    def _members(self, archive: File) -> Iterator[File]:
        """They are read where they lie in the archive: no name from it ever becomes a path on disk."""
        if archive.compressed:
            archive = self._copy(archive.path, archive.chunks(CHUNK))
        end = archive.start + archive.size
        with open(archive.stored_at, "rb") as stream:
            stream.seek(archive.start)
            try:
                with tarfile.open(fileobj=stream, mode="r:", errors="replace") as tar:
                    for member in tar:
                        path = f"{archive.path}/{str(PurePosixPath(member.name)).lstrip('/')}"
                        if member.issparse():
                            self._notes.refuse(path, "is stored as a sparse file; unpack the archive first")
                        elif member.isfile():
                            size = min(member.size, end - member.offset_data)
                            yield File(path, archive.stored_at, size, int(member.mtime), member.offset_data)
                    whole = archive.stored(tar.offset - archive.start, tarfile.BLOCKSIZE) == bytes(tarfile.BLOCKSIZE)
            except tarfile.TarError:
                whole = False
        if not whole:
            self._notes.warn(archive.path, "the archive is cut off or damaged; files may be missing from it")

    def _copy(self, path: str, chunks: Iterator[bytes]) -> File:
        target = self._scratch.new_path()
        with target.open("wb") as copy:
            try:
                for chunk in chunks:
                    self._scratch.check_room(path)
                    copy.write(chunk)
            except DAMAGE as error:
                self._notes.warn(path, describe_damage(error))
            return File(path, str(target), copy.tell(), int(time.time()))


def _valid(path: str) -> str:
    return os.fsencode(path).decode(errors="replace")
