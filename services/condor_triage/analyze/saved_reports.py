"""What the readers of configuration dumps and `df` output share: whose file it is, and of when."""

import re
from collections.abc import Callable, Iterator

import click

from condor_triage.ads.reading import stamp_of
from condor_triage.analyze.files import DAMAGE, File, describe_damage
from condor_triage.analyze.input_format import Context
from condor_triage.errors import UserError
from condor_triage.messages.host_report import HostReport
from condor_triage.messages.observations import Heartbeat
from condor_triage.report.analysis import InputFile

MAX_BYTES = 8 << 20
_HOST_THEN_STAMP = re.compile(r"(?:(?:df|config|summary)[._-])*([a-z\d][a-z\d.-]*?)[._-]\d{4}-?\d\d-?\d\dT", re.I)
_NOT_A_HOST = re.compile(r"(?:df|config|summary|inodes|disks?|condor)(?:-\w+)?", re.IGNORECASE)


def as_text(data: bytes) -> str:
    return click.unstyle(data.decode("utf-8-sig", errors="replace"))


def text_of(file: File) -> str:
    """Raises UserError for a file that cannot be read, or is too long to be one of these."""
    try:
        data = next(file.chunks(MAX_BYTES), b"")
    except DAMAGE as error:
        raise UserError(describe_damage(error)) from None
    if len(data) == MAX_BYTES:
        raise UserError(f"is over {MAX_BYTES >> 20} MB, which is more than one host's configuration or disks")
    return as_text(data)


def host_in_name(file: File) -> str:
    """Of a file that is named HOST.STAMP; else empty."""
    named = _HOST_THEN_STAMP.match(file.name)
    return named[1] if named and not _NOT_A_HOST.fullmatch(named[1]) else ""


def reports(
    files: list[File], context: Context, content: str, read: Callable[[File], HostReport]
) -> Iterator[Heartbeat]:
    """A file is named HOST.STAMP, or else has its folder's host and its own time of modification."""
    for at, file in sorted(((stamp_of(file.path) or file.modified, file) for file in files), key=lambda item: item[0]):
        host = host_in_name(file) or context.host_of(file)
        try:
            report = read(file)
        except UserError as error:
            context.notes.refuse(file.path, str(error))
            continue
        context.notes.inputs.append(InputFile(path=file.path, content=content, host=host, first=at, last=at))
        yield Heartbeat(pool=context.pool, source=f"files@{host}", at=at, host=host, through=at, report=report)
