"""Saved output of `df`, in blocks, in readable sizes or in inodes, in any language."""

import re
from collections.abc import Iterator

from condor_triage.analyze.files import File
from condor_triage.analyze.input_format import Context, Readable
from condor_triage.analyze.saved_reports import as_text, reports, text_of
from condor_triage.errors import UserError
from condor_triage.messages.host_report import Headroom, HostReport, Resource
from condor_triage.messages.observations import Heartbeat

_NUMBER = r"(\d{1,20}(?:[.,]\d{1,2})?[kKMGTPE]?)"
_ROW = re.compile(rf"\s{_NUMBER}\s{{1,40}}{_NUMBER}\s{{1,40}}{_NUMBER}\s{{1,40}}(?:\d{{1,3}} ?%|-)\s{{1,40}}(/.*)")
_BLOCK_SIZE = re.compile(r"\b(\d{1,10}[KMG]?)B?-\w|\w(?: de|s) (\d{1,10}[KMG]?)\b")
_INODES = re.compile(r"\bI-?n(?:o|œ|oe)u?d|\bnodos-i|IUse", re.IGNORECASE)
_NOT_DISKS = re.compile(r"/(?:dev|proc|sys|run|snap|boot|cvmfs)(?:/|$)")
HEAD_LINES = 6
"""Within which the first row comes: after a prompt, a date, a complaint of df's, and the heading."""


def _recognises(_file: File, head: bytes) -> bool:
    lines = as_text(head[:2000]).strip().splitlines()[:HEAD_LINES]
    return any(map(_ROW.search, lines[1:])) and not re.match(r"\W*\d", lines[0])


def _amount(text: str) -> float:
    power = "KMGTPE".find(text[-1].upper()) + 1
    return float(text.rstrip("kKMGTPE").replace(",", ".")) * 2.0 ** (10 * power)


def _report(file: File) -> HostReport:
    found: dict[tuple[Resource, str], Headroom] = {}
    resource: Resource = "space"
    unit, headings = 1.0, []
    for line in text_of(file).splitlines():
        if row := _ROW.search(line):
            used, free = (round(_amount(text) * (unit if text[-1].isdigit() else 1)) for text in row.group(2, 3))
            mount = row[4].rstrip()
            if used + free and not _NOT_DISKS.match(mount):
                found[resource, mount] = Headroom(resource=resource, of=mount, limit=used + free, free=free)
        elif len(line.split()) >= 6 and ":" not in line and not re.search(r"[$/]", line):
            size = _BLOCK_SIZE.search(line)
            resource, unit = "inodes" if _INODES.search(line) else "space", _amount(size[1] or size[2]) if size else 1
            headings.append(resource)
    if not headings:
        raise UserError("looks like output of df, but lacks the heading that gives its units")
    if len(headings) > len(set(headings)):
        raise UserError("holds several runs of df; save each in a file of its own, as HOST.20260806T091500Z.txt")
    return HostReport(headroom=list(found.values()), path=file.path)


def _read(files: list[File], context: Context) -> Iterator[Heartbeat]:
    return reports(files, context, "disks", _report)


FORMAT = Readable(_recognises, _read)
