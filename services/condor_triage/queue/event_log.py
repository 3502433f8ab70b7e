"""Job event logs, as each job's events and what they tell of its ad.

HTCondor's own reader is not used: it sleeps for a second at a broken event, and then takes it for the end of the log.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple, TextIO

from condor_triage.logs.stamps import Calendar
from condor_triage.queue.ads import Ad, OnDamage, quote
from condor_triage.queue.groups import COMPLETED, HELD, IDLE, REMOVED, RUNNING

HEADER = re.compile(r"^[ \t]*+(\d{3}) \((-?\d{1,10})\.(-?\d{1,10})\.-?\d{1,10}\) (?=\d+[-/]\d\d)", re.MULTILINE)
MAX_KEPT = 40
"""Of a job's events, the first and the newest."""
MAX_EVENT_LINES = 2000
MAX_LINE = 10_000


class EventType(IntEnum):
    SUBMITTED = 0
    STARTED = 1
    EVICTED = 4
    TERMINATED = 5
    IMAGE_SIZE = 6
    SHADOW_EXCEPTION = 7
    REMOVED = 9
    HELD = 12
    RELEASED = 13
    NODE_LOST = 24


_INTEGER, _AMOUNT = r"-?\d{1,10}", r"\d{1,18}(?:\.\d{1,9})?"
_ENDING = (
    rf"\n\(\d\) (?:Normal termination \(return value (?P<exitcode>{_INTEGER})\)"
    rf"|Abnormal termination \(signal (?P<exitsignal>{_INTEGER})\)(?:\n\(\d\) (?:No core|Core).*)?)"
)
_REASON = r"(?:\n(?!Partitionable Resources)(?:Reason: )?(?P<reason>.+))?"
_WORDINGS = {
    EventType.SUBMITTED: r"Job submitted",
    EventType.STARTED: r"Job executing on host: ?(?P<address>.*)(?:\nSlotName: (?P<slot>.*))?",
    EventType.EVICTED: rf"Job was evicted.*\n\(\d\) .*(?:\n.* - +Run .*)*+(?:{_ENDING})?{_REASON}",
    EventType.TERMINATED: rf"Job terminated.*{_ENDING}",
    EventType.IMAGE_SIZE: rf"Image size of job updated.*(?:\n(?P<memoryusage>{_AMOUNT}) +- +MemoryUsage)?",
    EventType.SHADOW_EXCEPTION: rf"Shadow exception!{_REASON}",
    EventType.REMOVED: rf"Job was aborted.*{_REASON}",
    EventType.HELD: r"Job was held.*(?:\n(?:Reason unspecified|(?P<reason>.*)))?"
    rf"(?:\nCode (?P<holdreasoncode>{_INTEGER}) Subcode (?P<holdreasonsubcode>{_INTEGER}))?",
    EventType.RELEASED: rf"Job was released.*{_REASON}",
    EventType.NODE_LOST: rf"Job reconnection failed{_REASON}",
}
"""What follows the stamp, with each line stripped."""
_PATTERNS = {f"{kind:03}": (kind, re.compile(f".{{0,60}}?{wording}")) for kind, wording in _WORDINGS.items()}
# The columns are usage, which may be blank, request and allocation.
_RESOURCES = re.compile(
    rf"\nCpus *+: *+(?:{_AMOUNT} +)?(?P<requestcpus>{_AMOUNT}) +{_AMOUNT}$"
    rf"|\nMemory \(MB\) *+: *+(?:(?P<memoryusage>{_AMOUNT}) +)?(?P<requestmemory>{_AMOUNT}) +{_AMOUNT}$",
    re.MULTILINE,
)
_NUMBERS = {
    *("exitcode", "exitsignal", "holdreasoncode", "holdreasonsubcode"),
    *("memoryusage", "requestmemory", "requestcpus"),
}
_STATUS = {
    EventType.STARTED: RUNNING,
    EventType.TERMINATED: COMPLETED,
    EventType.REMOVED: REMOVED,
    EventType.HELD: HELD,
}
_VERBS = {
    EventType.SUBMITTED: "was submitted",
    EventType.EVICTED: "was evicted",
    EventType.SHADOW_EXCEPTION: "lost its shadow",
    EventType.REMOVED: "was removed",
    EventType.HELD: "was held",
    EventType.RELEASED: "was released",
    EventType.NODE_LOST: "lost its node",
}
_ALIAS = re.compile(r"alias=([\w.-]+)|^<([^:>]+)")
Fields = dict[str, str]
"""What an event says, by the groups of the patterns above."""


class Event(NamedTuple):
    at: int
    type: EventType
    words: str
    path: str


@dataclass
class LoggedJob:
    ad: Ad
    events: list[Event] = field(default_factory=list)


def read_events(stream: TextIO, path: str, calendar: Calendar, jobs: dict[str, LoggedJob], on_damage: OnDamage) -> int:
    """Adds to `jobs`. Returns the time of the last event."""
    at, stamp, written = 0, None, ""
    for header, text in _events(stream, on_damage):
        if header[1] not in _PATTERNS:
            continue
        (kind, pattern), cluster, proc = _PATTERNS[header[1]], int(header[2]), int(header[3])
        if not (stamp and text.startswith(written)):  # the calendar is slow, and many events share a second
            stamp = calendar.read(text, at or None)
            written = text[: stamp.end + 1] if stamp else ""
        if not (stamp and (found := pattern.match(text))):
            on_damage(f"an event of job {cluster}.{proc} is broken")
            continue
        parts = (found, *_RESOURCES.finditer(text, found.end()))
        fields = {name: value for part in parts for name, value in part.groupdict().items() if value}
        job = jobs.setdefault(f"{cluster}.{proc}", LoggedJob({"clusterid": str(cluster), "procid": str(proc)}))
        _apply(job, kind, at := stamp.time, fields, path)
    return at


def _events(stream: TextIO, on_damage: OnDamage) -> Iterator[tuple[re.Match[str], str]]:
    """Each event's header, and its text from the stamp on."""
    header, lines = None, list[str]()
    for line in iter(lambda: stream.readline(MAX_LINE), ""):
        found, line = HEADER.match(line), line.replace("\0", "").strip()
        if found or line == "...":
            if header:
                yield header, "\n".join(lines)
            elif not found and any(lines):
                on_damage("an event has no first line")
            header, lines = found, [found.string[found.end() :].strip()] if found else []
        elif line and len(lines) < MAX_EVENT_LINES:
            lines.append(line)
    if header:
        yield header, "\n".join(lines)


def _apply(job: LoggedJob, kind: EventType, at: int, fields: Fields, path: str) -> None:
    ad, numbers = job.ad, {key: value for key, value in fields.items() if key in _NUMBERS}
    if kind is EventType.IMAGE_SIZE:
        ad |= numbers
        return
    words = _words(kind, fields)
    if any(known[:3] == (at, kind, words) for known in job.events):
        return  # the job's own log and the global one both have it
    ad |= numbers
    if not (kind is EventType.SHADOW_EXCEPTION and ad.get("jobstatus") == str(HELD)):
        ad["jobstatus"], ad["enteredcurrentstatus"] = str(_STATUS.get(kind, IDLE)), str(at)
    if kind is EventType.STARTED:
        ad["lastremotehost"] = quote(_node(fields))
    if kind is EventType.HELD:
        ad["holdreason"] = quote(fields.get("reason", ""))
    if kind is EventType.REMOVED:
        ad["removereason"] = quote(fields.get("reason", ""))
    if kind in (EventType.REMOVED, EventType.RELEASED):
        ad |= {f"last{key}": ad.pop(key) for key in ("holdreason", "holdreasoncode", "holdreasonsubcode") if key in ad}
    counted = {
        "numjobstarts": kind is EventType.STARTED,
        "numjobcompletions": bool(_ending(fields)),
        "numholds": kind is EventType.HELD,
    }
    ad |= {key: str(int(ad.get(key, "0")) + counts) for key, counts in counted.items()}
    job.events.append(Event(at, kind, words, path))
    del job.events[1 : -MAX_KEPT + 1]


def _node(fields: Fields) -> str:
    address = fields.get("address", "")
    found = _ALIAS.search(address.partition("?")[2]) or _ALIAS.search(address)
    return fields.get("slot", "").rpartition("@")[2] or (found[1] or found[2] if found else address)


def _ending(fields: Fields) -> str:
    if "exitsignal" in fields:
        return f"was killed by signal {fields['exitsignal']}"
    return f"exited with code {fields['exitcode']}" if "exitcode" in fields else ""


def _words(kind: EventType, fields: Fields) -> str:
    if kind is EventType.STARTED:
        return f"started on {_node(fields)}"
    if ending := _ending(fields):
        return f"{ending}, and was queued again" if kind is EventType.EVICTED else ending
    return _VERBS[kind] + (f": {fields['reason']}" if "reason" in fields else "")
