"""Zip archives. Members are copied to numbered files: no name from an archive ever becomes a path on disk."""

import calendar
import zipfile
from collections.abc import Iterator

from condor_triage.analyze.files import CHUNK, DAMAGE, File
from condor_triage.analyze.input_format import Container
from condor_triage.analyze.notes import Notes
from condor_triage.analyze.scratch import Scratch

MAX_EXPANSION = 1100
"""Deflate cannot do better than 1,032 to 1, so an archive that does has members that overlap."""
_ENCRYPTED = 1
_ZIP_DAMAGE = (zipfile.BadZipFile, NotImplementedError, ValueError, OverflowError)


def _members(archive: File, scratch: Scratch, notes: Notes) -> Iterator[File]:
    if archive.compressed or archive.start:
        archive = scratch.store(archive.path, archive.chunks(CHUNK), notes)
    try:
        opened = zipfile.ZipFile(archive.stored_at)
    except (*_ZIP_DAMAGE, *DAMAGE):
        notes.refuse(archive.path, "is a zip archive that is cut off or damaged; `zip -FF` may save some of it")
        return
    with opened:
        if sum(member.file_size for member in opened.infolist()) > max(MAX_EXPANSION * archive.size, 1 << 30):
            notes.refuse(archive.path, f"would unpack to over {MAX_EXPANSION} times its size; unpack it yourself")
            return
        for member in opened.infolist():
            name = member.filename.replace("\\", "/")
            path = archive.path_of(name)
            if member.flag_bits & _ENCRYPTED:
                notes.refuse(path, "needs a password; unpack the archive first")
            elif not name.endswith("/") and "__MACOSX/" not in name:
                yield scratch.store(path, _chunks(opened, member), notes, _modified(member, archive))


def _chunks(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    try:
        with archive.open(member) as stream:
            while chunk := stream.read(CHUNK):
                yield chunk
    except _ZIP_DAMAGE as error:
        raise OSError(str(error)) from None


def _modified(member: zipfile.ZipInfo, archive: File) -> int:
    """Zip keeps no zone, so this is good to a day, which is enough to tell a log's year."""
    return calendar.timegm(member.date_time) if 1 <= member.date_time[1] <= 12 else archive.modified


FORMAT = Container(lambda _, head: head.startswith(b"PK\x03\x04"), _members)
