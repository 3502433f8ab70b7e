"""Job event logs, through HTCondor's own reader, as each job's events and what they tell of its ad."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple, TextIO

from condor_triage.logs.stamps import Calendar
from condor_triage.queue.ads import Ad, OnDamage, quote
from condor_triage.queue.expressions import htcondor
from condor_triage.queue.groups import COMPLETED, HELD, IDLE, REMOVED, RUNNING

HEADER = re.compile(r"^[ \t]*+(\d{3}) \((-?\d{1,10})\.(-?\d{1,10})\.-?\d{1,10}\) (?=\d+[-/]\d\d)", re.MULTILINE)
MAX_KEPT = 40
"""Of a job's events, the first and the newest."""
MAX_EVENT_LINES = 2000
BATCH = 5000
MAX_BROKEN = 10
"""HTCondor's reader sleeps for a second at each broken event."""
SUBMIT, EXECUTE, EVICTED, TERMINATED, IMAGE_SIZE, EXCEPTION, ABORTED, HOLD, RELEASE, LOST = (
    0,
    1,
    4,
    5,
    6,
    7,
    9,
    12,
    13,
    24,
)
_STATUS = {SUBMIT: IDLE, EXECUTE: RUNNING, TERMINATED: COMPLETED, ABORTED: REMOVED, HOLD: HELD}
_READ = {*_STATUS, EVICTED, IMAGE_SIZE, EXCEPTION, RELEASE, LOST}
_COPIED = {"ReturnValue": "exitcode", "TerminatedBySignal": "exitsignal", "DAGNodeName": "dagnodename"} | {
    name: name.lower()
    for name in ("HoldReason", "HoldReasonCode", "HoldReasonSubCode", "MemoryUsage", "RequestMemory", "RequestCpus")
}
_ALIAS = re.compile(r"alias=([\w.-]+)|^<([^:>]+)")
EventText = tuple[re.Match[str], str]
"""An event's header, and its whole text."""


class Event(NamedTuple):
    at: int
    type: int
    words: str
    path: str


@dataclass
class LoggedJob:
    ad: Ad
    events: list[Event] = field(default_factory=list)


def read_events(stream: TextIO, path: str, calendar: Calendar, jobs: dict[str, LoggedJob], on_damage: OnDamage) -> int:
    """Adds to `jobs`. Returns the time of the last event."""
    at = 0
    for header, event in _events(_texts(stream, on_damage), on_damage):
        # The reader knows neither the zone nor, for older stamps, the year.
        stamp = calendar.read(header.string[header.end() :], at or None)
        if event is None or stamp is None:
            on_damage(f"an event of job {int(header[2])}.{int(header[3])} is broken")
            continue
        at, cluster, proc = stamp.time, int(header[2]), int(header[3])
        job = jobs.setdefault(f"{cluster}.{proc}", LoggedJob({"clusterid": str(cluster), "procid": str(proc)}))
        _apply(job, int(header[1]), at, event, path)
    return at


def _texts(stream: TextIO, on_damage: OnDamage) -> Iterator[EventText]:
    """Cut apart here, since the reader takes a broken event for the end of the log."""
    header, lines = None, list[str]()
    for line in iter(lambda: stream.readline(10_000), ""):
        found = HEADER.match(line)
        if found or line.strip() == "...":
            if header and int(header[1]) in _READ:
                yield header, "".join(lines).rstrip("\n") + "\n...\n"
            elif not header and not found and any(map(str.strip, lines)):
                on_damage("an event has no first line")
            header, lines = found, [line.lstrip()] if found else []
        elif len(lines) < MAX_EVENT_LINES:
            lines.append(line.replace("\0", ""))
    if header and int(header[1]) in _READ:
        yield header, "".join(lines).rstrip("\n") + "\n...\n"


def _events(texts: Iterator[EventText], on_damage: OnDamage) -> Iterator[tuple[re.Match[str], dict[str, Any] | None]]:
    """None for each that is broken."""
    broken, batch = 0, list[EventText]()
    while batch := [*batch, *islice(texts, BATCH - len(batch))]:
        events = _up_to_a_broken_one(batch)
        yield from ((header, event) for (header, _), event in zip(batch, events, strict=False))
        if batch := batch[len(events) :]:
            yield batch.pop(0)[0], None
            if (broken := broken + 1) > MAX_BROKEN:
                on_damage(f"more than {MAX_BROKEN} events are broken, so the rest is not read")
                return


def _up_to_a_broken_one(batch: list[EventText]) -> list[dict[str, Any]]:
    events = []
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", errors="replace", prefix="condor-triage-") as scratch:
        scratch.writelines(text for _, text in batch)
        scratch.flush()
        with suppress(htcondor().HTCondorException, OSError, ValueError), htcondor().JobEventLog(scratch.name) as log:
            for (header, _), event in zip(batch, log.events(0), strict=False):
                if (event.type, event.cluster, event.proc) != tuple(map(int, header.groups())):
                    break  # the reader passed over one
                events.append(dict(event))
    return events


def _apply(job: LoggedJob, kind: int, at: int, event: dict[str, Any], path: str) -> None:
    words = _words(kind, event)
    if any(known[:3] == (at, kind, words) for known in job.events):
        return  # the job's own log and the global one both have it
    ad = job.ad
    for name, key in _COPIED.items():
        if name in event:
            ad[key] = quote(event[name]) if isinstance(event[name], str) else str(event[name])
    if kind == IMAGE_SIZE:
        return
    if not (kind == EXCEPTION and ad.get("jobstatus") == str(HELD)):
        ad["jobstatus"], ad["enteredcurrentstatus"] = str(_STATUS.get(kind, IDLE)), str(at)
    if kind == EXECUTE:
        ad["lastremotehost"] = quote(_node(event))
    if kind == ABORTED:
        ad["removereason"] = quote(str(event.get("Reason", "")))
    if kind in (ABORTED, RELEASE):
        ad |= {f"last{key}": ad.pop(key) for key in ("holdreason", "holdreasoncode", "holdreasonsubcode") if key in ad}
    exited = kind == TERMINATED or bool(event.get("TerminatedAndRequeued"))
    for key, counts in (("numjobstarts", kind == EXECUTE), ("numjobcompletions", exited), ("numholds", kind == HOLD)):
        ad[key] = str(int(ad.get(key, "0")) + counts)
    job.events.append(Event(at, kind, words, path))
    del job.events[1 : -MAX_KEPT + 1]


def _node(event: dict[str, Any]) -> str:
    address = str(event.get("ExecuteHost", ""))
    found = _ALIAS.search(address.partition("?")[2]) or _ALIAS.search(address)
    return str(event.get("SlotName", "")).rpartition("@")[2] or (found[1] or found[2] if found else address)


def _words(kind: int, event: dict[str, Any]) -> str:
    reason = next(
        (f": {str(event[name]).strip()}" for name in ("Reason", "HoldReason", "Message") if event.get(name)), ""
    )
    signal = event.get("TerminatedBySignal")
    ending = f"was killed by signal {signal}" if signal else f"exited with code {event.get('ReturnValue')}"
    if kind == EVICTED and event.get("TerminatedAndRequeued"):
        return f"{ending}, and was queued again"
    if kind == EXECUTE:
        return f"started on {_node(event)}"
    verbs = {SUBMIT: "was submitted", EVICTED: "was evicted", TERMINATED: ending, EXCEPTION: "lost its shadow"}
    verbs |= {ABORTED: "was removed", HOLD: "was held", RELEASE: "was released", LOST: "lost its node"}
    return verbs.get(kind, "") + reason
