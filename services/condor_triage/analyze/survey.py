"""Looks at both ends of each file to learn what it is."""

import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple

from condor_triage.ads import reading as ads
from condor_triage.analyze import syslog
from condor_triage.analyze.files import DAMAGE, File, describe_damage
from condor_triage.analyze.finding import Found
from condor_triage.analyze.input_format import HEAD_BYTES, Readable
from condor_triage.analyze.notes import Notes
from condor_triage.analyze.scratch import Scratch
from condor_triage.logs import naming
from condor_triage.logs.stamps import match_stamp
from condor_triage.logs.user_text import lead_of, users_part
from condor_triage.messages.log_batch import LogName

END_BYTES = HEAD_BYTES
_ADDRESS = r"<(?P<ip>[\d.]{7,15}|\[[\da-f:]{2,45}\]):(?:[^<>\n]{0,400}?alias=(?P<alias>[\w.-]{1,253}))?"
_OWN_ADDRESS = re.compile(f"command socket at {_ADDRESS}")
_PUBLISHED_ADDRESS = re.compile(f'\nMyAddress = "{_ADDRESS}')
_STOCK_HEADER = re.compile(r"\W*\d\d?/\d\d?(?:/\d\d)? \d\d:\d\d:\d\d")
_CONDOR_WORDS = re.compile(r"DaemonCore|condor_(?:read|write)|SECMAN|DC_AUTHENTICATE|\(pid:\d|\(D_[A-Z]|CCB|ReliSock")


class Repeated(NamedTuple):
    """The times whose lines another file holds too."""

    first: int
    last: int
    lines_in_last: int = sys.maxsize
    """That file may end in the middle of its last second."""


@dataclass
class Part:
    """One file of a log."""

    file: File
    log: LogName
    first_line: str
    """The first with a stamp."""
    second_line: str
    """In case that stamp is wrong."""
    last_line: str | None
    """Unknown for a long compressed file."""
    alias: str = ""
    """The host's name, where the file gives it."""
    address: str = ""
    places: Path | None = None
    """For lines out of a syslog file: see `syslog.place_of`."""
    host: str = ""
    first: int = 0
    near: int = 0
    day_first: bool = False
    repeats: list[Repeated] = field(default_factory=list)

    @property
    def follows_rotation(self) -> bool:
        return "Now in new log file" in self.first_line


@dataclass
class Survey:
    parts: list[Part] = field(default_factory=list)
    dumps: list[File] = field(default_factory=list)
    others: dict[Readable, list[File]] = field(default_factory=dict)


def survey(files: Iterable[Found], scratch: Scratch, notes: Notes) -> Survey:
    found = Survey()
    for file, head, known in files:
        try:
            name, text = naming.from_file_name(file.name), head.decode("latin-1")
            if known:
                found.others.setdefault(known, []).append(file)
            elif not (name and _stamped(text)) and ads.is_dump(file.path, head):
                found.dumps.append(file)
            elif not head.strip():
                notes.skip(file.path, "is empty" if len(head) < END_BYTES else "begins with nothing but blank lines")
            elif not _STOCK_HEADER.match(text) and syslog.is_syslog(text):
                found.parts += _syslog_parts(file, scratch, notes)
            elif part := _part(file, text, name, notes):
                found.parts.append(part)
        except DAMAGE as error:
            notes.refuse(file.path, describe_damage(error))
    return found


def last_stamped(text: str) -> str | None:
    end = len(text)
    while end >= 0 and not match_stamp(line := text[(start := text.rfind("\n", 0, end)) + 1 : end]):
        end = start
    return line if end >= 0 else None


def _stamped(text: str) -> str | None:
    return next(filter(match_stamp, (line[0] for line in re.finditer(".+", text))), None)


def _part(file: File, head: str, name: LogName | None, notes: Notes) -> Part | None:
    first_line = _stamped(head)
    if first_line is None:
        if name and name.daemon == naming.NOTE_DAEMON:
            return Part(file, name, "", "", "")
        notes.refuse(file.path, _why_unreadable(head, name))
        return None
    tail: str | None = head
    if len(head) == END_BYTES:
        tail = None if file.compressed else file.stored(file.size - END_BYTES, END_BYTES).decode("latin-1")
    ends = head if tail is None or tail is head else head + tail
    log = name or naming.identify(file.name, ends)
    if log.daemon == naming.UNKNOWN:
        if not (_STOCK_HEADER.match(first_line) or _CONDOR_WORDS.search(ends)):
            notes.refuse(file.path, "is not an HTCondor log: none of its lines is one that a daemon writes")
            return None
        notes.warn(file.path, "does not show which daemon wrote it, so most rules pass it by; name it like SchedLog")
    elif not (name or naming.from_content(ends, guess=False)):
        notes.warn(file.path, f"was taken for a {log.name}, which is a guess; if it is another log, name it so")
    own = _said_by_daemon(_OWN_ADDRESS, head, tail or "")
    own = own or (_said_by_daemon(_PUBLISHED_ADDRESS, head, tail or "") if log.daemon == "shared_port" else None)
    last_line = last_stamped(tail) if tail else None
    second_line = _stamped(head[head.find(first_line) + len(first_line) :]) or first_line
    alias, address = (own["alias"] or "", own["ip"]) if own else ("", "")
    return Part(
        file, log, first_line[:300].strip(), second_line[:300], last_line and last_line[:300].strip(), alias, address
    )


def _said_by_daemon(pattern: re.Pattern[str], *texts: str) -> re.Match[str] | None:
    """A user's text must not name the host, so nothing counts below the start of one."""
    firsts = (next(filterfalse(_is_quoted, pattern.finditer(text)), None) for text in texts)
    return next((found for found in firsts if found and not lead_of(found.string[: found.end()])), None)


def _is_quoted(found: re.Match[str]) -> bool:
    return bool(users_part(found.string[found.string.rfind("\n", 0, found.start()) + 1 : found.start() + 1]))


def _why_unreadable(head: str, name: LogName | None) -> str:
    if "\0" in head:
        return "is binary, not an HTCondor log"
    if name:
        return "has no line that starts with a date and time in a known form (see DEBUG_TIME_FORMAT)"
    return "is neither an HTCondor log nor condor_status output: no line starts with a date and time"


def _syslog_parts(file: File, scratch: Scratch, notes: Notes) -> list[Part]:
    extracts = syslog.split(file, scratch, notes)
    if not extracts:
        notes.refuse(file.path, "is a syslog file without lines from HTCondor")
    parts = []
    for extract in extracts:
        lines = File(file.path, str(extract.lines), extract.lines.stat().st_size, file.modified)
        head = lines.stored(0, END_BYTES).decode("latin-1")
        name = naming.of_daemon(extract.daemon) if extract.daemon else None
        if part := _part(lines, head, name, notes):
            parts.append(replace(part, alias=part.alias or extract.host, places=extract.places))
    return parts
