"""Reads archived log lines back, in order of time."""

import heapq
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import chain, repeat
from operator import attrgetter, sub
from typing import NamedTuple

from condor_triage.archiver.archive import Archive
from condor_triage.archiver.layout import Segment, Stream, TimeRange
from condor_triage.archiver.raw_text import before, calendar_of
from condor_triage.logs.block import Block
from condor_triage.logs.stamps import Calendar
from condor_triage.logs.stream import OUT_OF_ORDER
from condor_triage.messages.log_batch import MAX_BATCH_SPAN
from condor_triage.messages.raw import RawLines


@dataclass(frozen=True)
class Query:
    pools: Sequence[str]
    span: TimeRange
    hosts: Sequence[str] = ()
    logs: Sequence[str] = ()
    """Shell patterns, compared without case."""
    pattern: re.Pattern[str] | None = None
    """Compiled with MULTILINE."""


class Line(NamedTuple):
    time: int
    pool: str
    host: str
    log: str
    text: str


def search(archive: Archive, query: Query) -> Iterator[Line]:
    return heapq.merge(*(_Search(archive, query).lines(pool) for pool in query.pools), key=attrgetter("time"))


def by_chunk(archive: Archive, query: Query) -> Iterator[tuple[RawLines, list[Line]]]:
    """The same lines unsorted, with the record that each stretch comes from."""
    for pool in query.pools:
        searching = _Search(archive, query)
        for segment in searching.segments(pool):
            yield from searching.matches(segment)


@dataclass
class _Search:
    archive: Archive
    query: Query
    covered: dict[tuple[str, str], list[int]] = field(default_factory=dict)
    """By host and file, the ends of the ranges of bytes that have been seen: senders repeat after a crash."""

    def __post_init__(self) -> None:
        self._near = TimeRange(self.query.span.since - OUT_OF_ORDER, self.query.span.until + OUT_OF_ORDER)

    def lines(self, pool: str) -> Iterator[Line]:
        waiting: list[Line] = []
        for segment in self.segments(pool):
            ready = bisect_right(waiting, segment.since - OUT_OF_ORDER, key=attrgetter("time"))
            yield from waiting[:ready]
            del waiting[:ready]
            for _, lines in self.matches(segment):
                waiting += lines
            waiting.sort(key=attrgetter("time"))
        yield from waiting

    def segments(self, pool: str) -> Iterator[Segment]:
        return self.archive.segments_in(Stream.RAW, pool, self._near, reach=MAX_BATCH_SPAN)

    def matches(self, segment: Segment) -> Iterator[tuple[RawLines, list[Line]]]:
        return ((raw, lines) for raw in self._chunks(segment) if (lines := self._lines_of(raw, segment)))

    def _chunks(self, segment: Segment) -> Iterator[RawLines]:
        query = self.query
        for record in self.archive.lines(segment):
            try:
                head = RawLines.model_validate_json(before(b',"text":', record)[:-1] + b',"text":""}')
                wanted = _fits(head.host, query.hosts) and _fits(head.log.name, query.logs)
                if not (wanted and self._near.meets(*sorted((head.first, head.through)))):
                    continue
                raw = RawLines.model_validate_json(record)
            except ValueError:
                self.archive.pass_over(segment, "holds records that this version cannot read")
                continue
            if self._keep_new(raw):
                yield raw

    def _keep_new(self, raw: RawLines) -> bool:
        """Cuts off the start of a chunk if it has been seen. Returns whether anything is left."""
        ends = self.covered.setdefault((raw.host, raw.file_id), [])
        low, high = bisect_right(ends, raw.start), bisect_right(ends, raw.end)
        seen = ends[low] - raw.start if low % 2 else 0
        if seen >= raw.end - raw.start:
            return False
        if seen:
            text = raw.text.encode()
            raw.text = text[text.rfind(b"\n", 0, seen) + 1 :].decode()
        if low and ends[low - 1] == raw.start and not low % 2:
            low -= 1
        ends[low:high] = [raw.start] * (low % 2 == 0) + [raw.end] * (high % 2 == 0)
        return True

    def _lines_of(self, raw: RawLines, segment: Segment) -> list[Line]:
        pattern, span = self.query.pattern, self.query.span
        if not raw.text or (pattern and not pattern.search(raw.text)):
            return []
        try:
            zone, day_first = calendar_of(raw)
        except ValueError as error:
            self.archive.pass_over(segment, f"holds lines in an {error}")
            return []
        block = Block(raw.text.encode(), Calendar(zone, raw.first, day_first, OUT_OF_ORDER), raw.first)
        times = chain.from_iterable(map(repeat, block.run_times, map(sub, block.run_lines[1:], block.run_lines)))
        return [
            Line(time, raw.pool, raw.host, raw.log.name, text)
            for time, text in zip(times, raw.text.split("\n"), strict=False)
            if span.since <= time <= span.until and (not pattern or pattern.search(text))
        ]


def _fits(name: str, patterns: Sequence[str]) -> bool:
    return not patterns or any(fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns)
