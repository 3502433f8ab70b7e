"""Text as Windows shells and old editors save it: in UTF-16, or with lines that end in CR alone."""

import codecs
from collections.abc import Iterator

from condor_triage.analyze.files import CHUNK, File
from condor_triage.analyze.input_format import Container
from condor_triage.analyze.notes import Notes
from condor_triage.analyze.scratch import Scratch

_UTF_16 = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def _recognises(_: File, head: bytes) -> bool:
    ends_in_cr = b"\r" in head and head.count(b"\r") > 10 * head.count(b"\n") + 1 and b"\0" not in head
    return ends_in_cr or head.startswith(_UTF_16)


def _converted(file: File, scratch: Scratch, notes: Notes) -> Iterator[File]:
    if next(file.chunks(2)).startswith(_UTF_16):
        chunks = map(str.encode, codecs.iterdecode(file.chunks(CHUNK), "utf-16", "replace"))
        yield scratch.store(file.path, chunks, notes, file.modified)
    else:
        yield scratch.store(
            file.path, (chunk.replace(b"\r", b"\n") for chunk in file.chunks(CHUNK)), notes, file.modified
        )


FORMAT = Container(_recognises, _converted)
