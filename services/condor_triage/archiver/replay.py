"""Runs the archive through the engine. It writes nothing and tells nobody.

The stretches between checkpoints are played side by side, each from the live engine's state. One counts only if the
stretch before it ended in just that state, so the result is that of playing them all in a row.
"""

import os
import sys
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import pairwise

from condor_triage.archiver.archive import Archive
from condor_triage.archiver.layout import END_OF_TIME, Segment, Span, Stream
from condor_triage.archiver.player import Outcome, Player, Request
from condor_triage.archiver.store import Store
from condor_triage.diagnosis.engine import Engine
from condor_triage.diagnosis.timeline.pool import HORIZON
from condor_triage.messages.incident import Incident
from condor_triage.runtime.worker import workers

WORTH_PROCESSES = 2**20
"""Compressed bytes of observations."""
MAX_WORKERS = 8


def replay(archive: Archive, request: Request) -> Outcome:
    outcome = Outcome()
    for pool in request.pools:
        in_span = archive.segments_in(Stream.OBSERVATIONS, pool, request.span)
        for run in dict.fromkeys(segment.run for segment in in_span):
            _Run(archive, request, pool, run, outcome).play()
    outcome.latest = {key: item for key, item in outcome.latest.items() if is_within(item, request.span)}
    return outcome


def is_within(incident: Incident, span: Span) -> bool:
    ended = incident.ended_at.timestamp() if incident.ended_at else END_OF_TIME
    return span.meets(incident.started_at.timestamp(), ended)


@dataclass
class _Played:
    outcome: Outcome
    state: bytes
    damaged: dict[str, str]
    goes_on: bool


class _Run:
    def __init__(self, archive: Archive, request: Request, pool: str, run: str, outcome: Outcome) -> None:
        self._archive, self._request, self._pool, self._run, self._outcome = archive, request, pool, run, outcome
        self._player = Player(archive, request, pool, run, outcome)
        self._ahead: dict[Segment, Future[_Played | None]] = {}
        self._workers = ExitStack()
        self._sure = False
        """The engine began from a checkpoint and has missed nothing. Otherwise it gives way to the next one."""

    def play(self) -> None:
        start = self._start()
        window = Span(start.since - HORIZON if start else 0, self._request.span.until)
        segments = self._of_run(Stream.OBSERVATIONS, window)
        first, last = start.first if start else -1, max((segment.last for segment in segments), default=-1)
        later = [] if self._player.trial else self._of_run(Stream.CHECKPOINTS, window)
        marks = sorted((item for item in later if first < item.first <= last), key=lambda item: item.first)
        stretches = [
            (begin, range(begin.first if begin else 0, end.first if end else sys.maxsize))
            for begin, end in pairwise([start, *marks, None])
        ]
        with self._workers:
            if marks and sum(segment.size for segment in segments) >= WORTH_PROCESSES:
                self._play_ahead(segments, stretches)
            for begin, seqs in stretches:
                if not self._play_stretch(begin, segments, seqs):
                    break
        self._player.finish()

    def _start(self) -> Segment | None:
        """A trial starts earlier, so that nothing which the old settings saw or missed is still in view."""
        request = self._request
        latest = request.span.since - (HORIZON if request.trial or request.reparse else 0)
        for folder in reversed(self._archive.folders(Stream.CHECKPOINTS, self._pool, Span(0, latest))):
            for segment in reversed(self._archive.segments(folder)):
                if segment.run == self._run and segment.since <= latest and self._player.restore(segment):
                    self._sure = True
                    return segment
        return None

    def _play_ahead(self, segments: list[Segment], stretches: list[tuple[Segment | None, range]]) -> None:
        executor = self._workers.enter_context(workers(min(os.cpu_count() or 1, MAX_WORKERS, len(stretches))))
        request = Request([], self._request.span, self._request.rules)
        for begin, seqs in stretches:
            if begin:
                own = [segment for segment in segments if segment.last >= seqs.start and segment.first < seqs.stop]
                self._ahead[begin] = executor.submit(_play_from, self._archive.store, request, begin, own, seqs)

    def _play_stretch(self, begin: Segment | None, segments: list[Segment], seqs: range) -> bool:
        if begin and (played := self._played_ahead(begin)):
            self._player.adopt(engine := Engine.restore(played.state))
            self._outcome.latest |= played.outcome.latest
            self._outcome.records += played.outcome.records
            self._outcome.unreadable += played.outcome.unreadable
            self._archive.damaged |= played.damaged
            self._sure = not played.damaged
            self._request.on_progress(engine.coverage().pool, begin.since)
            return played.goes_on
        if begin and not self._sure:
            self._sure = self._player.restore(begin)
        damaged = len(self._archive.damaged)
        goes_on = self._player.play(segments, seqs)
        self._sure &= len(self._archive.damaged) == damaged
        return goes_on

    def _played_ahead(self, begin: Segment) -> _Played | None:
        future, engine = self._ahead.pop(begin, None), self._player.engine
        if future and self._sure and engine and engine.checkpoint() != self._archive.store.read(begin.key):
            # Most likely another version made it, and so the others are of no use either.
            self._workers.close()
            self._ahead.clear()
            return None
        return future.result() if future else None

    def _of_run(self, stream: Stream, span: Span) -> list[Segment]:
        return [item for item in self._archive.segments_in(stream, self._pool, span) if item.run == self._run]


def _play_from(store: Store, request: Request, begin: Segment, segments: list[Segment], seqs: range) -> _Played | None:
    archive, outcome = Archive(store), Outcome()
    player = Player(archive, request, begin.folder.pool, begin.run, outcome)
    if not player.restore(begin):
        return None
    goes_on = player.play(segments, seqs)
    assert player.engine
    return _Played(outcome, player.engine.checkpoint(), archive.damaged, goes_on)
