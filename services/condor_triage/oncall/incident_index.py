"""The current revision of every incident, in memory, so that it works on a full disk.

Parsing a year's incidents whole takes half a minute. So only an outline of each is parsed. The rest is kept
compressed until somebody asks for it, or left on the bus if it is old.
"""

import heapq
import logging
import re
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import compress, filterfalse
from operator import attrgetter
from sys import intern
from typing import Annotated, Literal, NamedTuple

import msgspec
import zstandard
from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from condor_triage.bus.interface import BusError
from condor_triage.errors import UserError
from condor_triage.messages.incident import SEVERITY_RANK, CulpritType, Incident, Severity

BLOCK = 16
"""Incidents that are compressed together, since they share most of their words."""
KEPT_WHOLE = timedelta(days=7)
"""Incidents that ended this recently can be shown even while the bus cannot be read."""
AT_A_TIME = 200
SHORTEST_ID = 6
SAME_OUTSIDE_CAUSE_WITHIN = timedelta(hours=1)
Time = Annotated[datetime, msgspec.Meta(tz=True)]
Reread = Callable[[Collection[int]], Mapping[int, bytes]]
"""Gives the records at some offsets, without those that are gone."""
_ended, _words_of = attrgetter("ended_at"), attrgetter("words")
log = logging.getLogger(__name__)


class NotFound(UserError):
    pass


class OccurrenceOutline(msgspec.Struct, gc=False):
    started_at: Time
    ended_at: Time | None = None


class Outline(msgspec.Struct, gc=False, kw_only=True):
    """The fields of an Incident by which it is found and counted."""

    id: str
    revision: int = 1
    kind: str
    title: str = ""
    pool: str
    host: str
    subject: str = ""
    severity: Severity
    summary: str
    started_at: Time
    detected_at: Time
    ended_at: Time | None = None
    culprits: dict[CulpritType, list[str]] = {}
    affected: dict[CulpritType, list[str]] = {}
    nodes: list[str] = []
    external_cause: str = ""
    occurrence_times: tuple[OccurrenceOutline, ...] = ()
    seconds_between: int = 0
    jobs_lost: int | None = None
    core_hours_lost: float | None = None
    withdrawn: bool = False
    merged_into: str = ""
    words: str = ""
    """No field of Incident: what a search looks through, filled by the first."""
    offset: int | None = None
    """Nor this: where its record is on the topic of incidents."""


class FilterWithoutTimes(BaseModel):
    pool: str = ""
    host: str = ""
    kind: str = ""
    severity: Severity | Literal[""] = Field(default="", description="This or worse.")
    state: Literal["open", "ended", ""] = ""
    q: str = Field(
        default="",
        max_length=200,
        description="Whole words in the id, pool, host, title, summary, culprits or affected. `ali*` is a beginning.",
    )
    offset: int = Field(default=0, ge=0, le=10**9)
    limit: int = Field(default=50, ge=1, le=200)


class Filter(FilterWithoutTimes):
    since: AwareDatetime | None = Field(default=None, description="Began at or after this time.")
    until: AwareDatetime | None = Field(default=None, description="Began before this time.")


class SearchResult(NamedTuple):
    total: int
    incidents: list[Incident]


class _CompressedRecord(msgspec.Struct, gc=False):
    """Where an incident's record lies in a block."""

    block: Future[bytes]
    start: int
    end: int


class IncidentIndex:
    """Safe to share between threads."""

    def __init__(self, reread: Reread, outlines_only: bool = False) -> None:
        self._outlines_only, self._reread = outlines_only, reread
        self._lock = threading.RLock()
        self._outlines: dict[str, Outline] = {}
        self._wholes: dict[str, _CompressedRecord] = {}
        self._open: dict[str, Outline] = {}
        self._distinct: dict[str, list[str]] = {}
        self._decode = msgspec.json.Decoder(Outline).decode
        self._compressor = ThreadPoolExecutor(1, "compressing")
        self._newest_block: Future[bytes] | None = None

    def add(self, records: Iterable[tuple[str, bytes | None, int | None]]) -> list[str]:
        """Keeps the highest revision of each id, or none after a null. Returns the ids of unreadable records.

        Each is an id, a value and, if it can be read again, its offset.
        """
        unreadable, kept, long_ago = [], [], datetime.now(UTC) - KEPT_WHOLE
        with self._lock:
            for incident_id, encoded, offset in records:
                if encoded is None:
                    self._remove(incident_id)
                    continue
                try:
                    outline = self._decode(_without_bulk(encoded))
                except (msgspec.DecodeError, UnicodeDecodeError):
                    unreadable.append(incident_id)
                    continue
                if self._outlines.get(outline.id, outline).revision <= outline.revision:
                    outline.offset = offset
                    self._put(outline)
                    is_old = outline.ended_at and outline.ended_at < long_ago
                    if not (self._outlines_only or (is_old and offset is not None)):
                        kept.append((outline, encoded))
            self._keep_whole(kept)
        return unreadable

    def trim(self, most: int, slack: int = 0) -> int:
        """Lets go of the incidents that ended first, and says how many."""
        with self._lock:
            if (excess := len(self._outlines) - most) <= slack:
                return 0
            ended = (outline for outline in self._outlines.values() if outline.ended_at)
            oldest = heapq.nsmallest(excess, ended, key=_ended)
            for outline in oldest:
                self._remove(outline.id)
            return len(oldest)

    def outline(self, incident_id: str) -> Outline:
        if outline := self._outlines.get(incident_id):
            return outline
        raise NotFound("There is no such incident. It may be older than what the bus keeps.")

    def outlines(self, only_open: bool = False) -> list[Outline]:
        """All that stand."""
        with self._lock:
            return [item for item in (self._open if only_open else self._outlines).values() if not item.withdrawn]

    def named(self, start: str) -> list[Outline]:
        """Those whose ids begin so. An id from a notification may by now be part of another incident."""
        with self._lock:
            found = {}
            for outline in (item for item in self._outlines.values() if start and item.id.startswith(start)):
                passed = {outline.id}
                while outline.merged_into in self._outlines and outline.merged_into not in passed:
                    outline = self._outlines[outline.merged_into]
                    passed.add(outline.id)
                found[outline.id] = outline
        if standing := [outline for outline in found.values() if not outline.withdrawn]:
            return standing
        why = "was withdrawn: later evidence explained it otherwise" if found else "is not known"
        raise UserError(f"incident {start} {why}")

    def the_one_named(self, start: str) -> Outline:
        found = self.named(start)
        found = [outline for outline in found if outline.id == start] or found
        if len(found) > 1:
            raise UserError(f"{len(found):,} incidents have ids that start with {start}; give more of it")
        return found[0]

    def get(self, incident_id: str) -> Incident | None:
        return next(iter(self.load([incident_id])), None)

    def load(self, incident_ids: Iterable[str]) -> list[Incident]:
        """One that turns out to be unreadable past its outline is left out."""
        with self._lock:
            wanted = {name: self._wholes.get(name) for name in incident_ids if name in self._outlines}
            left_on_bus = [self._outlines[name] for name, whole in wanted.items() if not whole]
        fetched = self._fetch(left_on_bus)
        incidents, block, content = [], None, b""
        for incident_id, whole in wanted.items():
            if whole and whole.block is not block:
                block, content = whole.block, zstandard.decompress(whole.block.result())
            with suppress(ValidationError):
                encoded = content[whole.start : whole.end] if whole else fetched.get(incident_id, b"")
                incidents.append(Incident.model_validate_json(encoded))
        return incidents

    def each(self, outlines: Sequence[Outline]) -> Iterator[Incident]:
        """Like `load`, for more than would fit in memory."""
        for first in range(0, len(outlines), AT_A_TIME):
            yield from self.load(outline.id for outline in outlines[first : first + AT_A_TIME])

    def search(self, wanted: Filter) -> SearchResult:
        """Open ones first, then the latest."""
        found = self.outlines(only_open=wanted.state == "open")
        for field in ("pool", "host", "kind"):
            if value := getattr(wanted, field):
                found = [outline for outline in found if getattr(outline, field) == value]
        if least := SEVERITY_RANK.get(wanted.severity):
            found = [outline for outline in found if SEVERITY_RANK[outline.severity] >= least]
        if wanted.state == "ended":
            found = [outline for outline in found if outline.ended_at]
        if since := wanted.since:
            found = [outline for outline in found if outline.started_at >= since]
        if until := wanted.until:
            found = [outline for outline in found if outline.started_at < until]
        if words := set(wanted.q.casefold().split()):
            for outline in filterfalse(_words_of, found):
                outline.words = _words(outline)
        for word in words:
            found = list(compress(found, map(_finder(word), map(_words_of, found))))
        return self._page(found, wanted.limit, wanted.offset)

    def earlier(self, incident: Incident, limit: int) -> SearchResult:
        alike = [
            other
            for other in self.outlines()
            if other.kind == incident.kind
            and (other.pool, other.host) == (incident.pool, incident.host)
            and other.started_at < incident.started_at
        ]
        return self._page(alike, limit)

    def same_outside_cause(self, incident: Incident, limit: int) -> list[Incident]:
        """Those that began within an hour of its course."""
        others = [
            other
            for other in (self.outlines() if incident.external_cause else [])
            if other.external_cause == incident.external_cause
            and other.id != incident.id
            and incident.started_at - other.started_at <= SAME_OUTSIDE_CAUSE_WITHIN
            and other.started_at - (incident.ended_at or other.started_at) <= SAME_OUTSIDE_CAUSE_WITHIN
        ]
        return self._page(others, limit).incidents

    def distinct(self, field: Literal["pool", "kind", "host"]) -> list[str]:
        with self._lock:
            if field not in self._distinct:
                self._distinct[field] = sorted(set(map(attrgetter(field), self.outlines())) - {""})
            return self._distinct[field]

    def _put(self, outline: Outline) -> None:
        # A year's incidents have few different ones of these.
        outline.kind, outline.title = intern(outline.kind), intern(outline.title)
        outline.pool, outline.host, outline.subject = (
            intern(outline.pool),
            intern(outline.host),
            intern(outline.subject),
        )
        self._outlines[outline.id] = self._open[outline.id] = outline
        if outline.ended_at or outline.withdrawn:
            del self._open[outline.id]
        self._wholes.pop(outline.id, None)
        self._distinct.clear()

    def _fetch(self, outlines: list[Outline]) -> Mapping[str, bytes]:
        """Forgets those that the bus has dropped to make room."""
        by_offset = {outline.offset: outline for outline in outlines if outline.offset is not None}
        try:
            fetched = self._reread(by_offset.keys()) if by_offset else {}
        except BusError as error:
            log.warning("%d old incidents are left out, since the bus cannot be read: %s", len(by_offset), error)
            return {}
        with self._lock:
            for offset, outline in by_offset.items():
                if offset not in fetched and self._outlines.get(outline.id) is outline:
                    self._remove(outline.id)
        return {by_offset[offset].id: encoded for offset, encoded in fetched.items()}

    def _keep_whole(self, kept: Sequence[tuple[Outline, bytes]]) -> None:
        if self._newest_block:
            self._newest_block.result()  # so that records cannot pile up uncompressed
        for first in range(0, len(kept), BLOCK):
            together, start = kept[first : first + BLOCK], 0
            block = self._compressor.submit(_compressed, b"".join(encoded for _, encoded in together))
            for outline, encoded in together:
                if self._outlines.get(outline.id) is outline:
                    self._wholes[outline.id] = _CompressedRecord(block, start, start + len(encoded))
                start += len(encoded)
            self._newest_block = block

    def _remove(self, incident_id: str) -> None:
        self._distinct.clear()
        for table in (self._outlines, self._wholes, self._open):
            table.pop(incident_id, None)

    def _page(self, found: list[Outline], limit: int, offset: int = 0) -> SearchResult:
        latest = sorted(found, key=attrgetter("started_at"))[::-1]
        ordered = [*filterfalse(_ended, latest), *filter(_ended, latest)]
        while True:
            page = [outline.id for outline in ordered[offset : offset + limit]]
            incidents = self.load(page)
            if all(map(self._outlines.__contains__, page)):
                return SearchResult(len(ordered), incidents)
            ordered[offset : offset + limit] = filter(None, map(self._outlines.get, page))


def _without_bulk(encoded: bytes) -> bytes:
    """Evidence, advice and charts are nine tenths of a record. Within a string, these quotes would be escaped."""
    start, end = encoded.find(b',"evidence":['), encoded.rfind(b',"condor_version":')
    return encoded[:start] + encoded[end:] if 0 < start < end else encoded


def _finder(word: str) -> Callable[[str], object]:
    stem = word.rstrip("*")
    is_beginning = stem != word or re.fullmatch(f"[0-9a-f]{{{SHORTEST_ID},}}", word)
    before = rf"(?<!\w{re.escape(stem)})" if stem[:1].isalnum() else ""
    after = r"(?!\w)" if stem[-1:].isalnum() and not is_beginning else ""
    return re.compile(re.escape(stem) + before + after).search


def _compressed(content: bytes) -> bytes:
    """Copied, because the library's result keeps a buffer as large as the content."""
    return bytes(memoryview(zstandard.compress(content, 1)))


def _words(outline: Outline) -> str:
    words = [outline.id, outline.pool, outline.host, outline.kind, outline.title, outline.summary, *outline.nodes]
    for names in (*outline.culprits.values(), *outline.affected.values()):
        words += names
    return " ".join(words).casefold()
