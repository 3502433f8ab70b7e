"""Tar archives. Members are read where they lie: no name from an archive ever becomes a path on disk."""

import tarfile
from collections.abc import Iterator

from condor_triage.analyze.files import CHUNK, File
from condor_triage.analyze.input_format import Container
from condor_triage.analyze.notes import Notes
from condor_triage.analyze.scratch import Scratch

_MAGIC = slice(257, 262)


def _members(archive: File, scratch: Scratch, notes: Notes) -> Iterator[File]:
    if archive.compressed:
        archive = scratch.store(archive.path, archive.chunks(CHUNK), notes)
    end = archive.start + archive.size
    with open(archive.stored_at, "rb") as stream:
        stream.seek(archive.start)
        try:
            with tarfile.open(fileobj=stream, mode="r:", errors="replace") as tar:
                for member in tar:
                    path = archive.path_of(member.name)
                    if member.issparse():
                        notes.refuse(path, "is stored as a sparse file; unpack the archive first")
                    elif member.isfile():
                        size = min(member.size, end - member.offset_data)
                        yield File(path, archive.stored_at, size, int(member.mtime), member.offset_data)
                whole = archive.stored(tar.offset - archive.start, tarfile.BLOCKSIZE) == bytes(tarfile.BLOCKSIZE)
        except tarfile.TarError:
            whole = False
    if not whole:
        notes.warn(archive.path, "the archive is cut off or damaged; files may be missing from it")


FORMAT = Container(lambda _, head: head[_MAGIC] == b"ustar", _members)
