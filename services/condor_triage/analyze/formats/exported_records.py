"""What `export` keeps of the bus besides logs and ads: probe samples, polls of schedds, and hosts' reports."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from operator import attrgetter

from pydantic import ValidationError

from condor_triage.analyze.files import DAMAGE, File
from condor_triage.analyze.input_format import Context, Readable
from condor_triage.diagnosis.evidence import plural
from condor_triage.messages.base import MAX_RECORD_BYTES
from condor_triage.messages.observations import Observation, decode_observation
from condor_triage.report.analysis import InputFile

_TYPE = re.compile(rb'"type": ?"(?:probe|snapshot|heartbeat)"')


def recognises(_: File, head: bytes) -> bool:
    first = head.removeprefix(BOM_UTF8).lstrip().partition(b"\n")[0]
    return first.startswith(b"{") and b'"pool":' in first and bool(_TYPE.search(first))


def read(files: list[File], context: Context) -> list[Observation]:
    return sorted((record for file in files for record in _records(file, context)), key=attrgetter("at"))


def _records(file: File, context: Context) -> Iterator[Observation]:
    times, unreadable = [], 0
    try:
        with file.open() as stream:
            while line := stream.readline(2 * MAX_RECORD_BYTES):
                try:
                    record = decode_observation(line.removeprefix(BOM_UTF8))
                except ValidationError:
                    unreadable += not line.isspace()
                    continue
                times.append(record.at)
                yield record.model_copy(update={"pool": context.pool})
    except DAMAGE as error:
        context.notes.warn(file.path, f"is damaged or cut off ({error})")
    if unreadable:
        context.notes.warn(file.path, f"{plural(unreadable, 'line')} with no readable record left out")
    first, last = min(times, default=None), max(times, default=None)
    context.notes.inputs.append(InputFile(path=file.path, content="records", lines=len(times), first=first, last=last))


FORMAT = Readable(recognises, read)
