"""Runs the archive through the engine. It writes nothing and tells nobody."""

import sys
from itertools import pairwise

from condor_triage.archiver.archive import Archive
from condor_triage.archiver.layout import END_OF_TIME, Segment, Stream, TimeRange
from condor_triage.archiver.run_replay import ReplayRequest, ReplayResult, RunReplay
from condor_triage.diagnosis.timeline.pool import HORIZON
from condor_triage.messages.incident import Incident


def replay(archive: Archive, request: ReplayRequest) -> ReplayResult:
    outcome = ReplayResult()
    for pool in request.pools:
        in_span = archive.segments_in(Stream.OBSERVATIONS, pool, request.span)
        for run in dict.fromkeys(segment.run for segment in in_span):
            _replay_run(archive, request, pool, run, outcome)
    outcome.latest = {key: item for key, item in outcome.latest.items() if is_within(item, request.span)}
    return outcome


def is_within(incident: Incident, span: TimeRange) -> bool:
    ended = incident.ended_at.timestamp() if incident.ended_at else END_OF_TIME
    return span.meets(incident.started_at.timestamp(), ended)


def _replay_run(archive: Archive, request: ReplayRequest, pool: str, run: str, outcome: ReplayResult) -> None:
    """An engine that began from no checkpoint, or has missed a damaged file, gives way to the next checkpoint."""
    replayed = RunReplay(archive, request, pool, run, outcome)
    start = _restore_start(archive, request, pool, run, replayed)
    window = TimeRange(start.since - HORIZON if start else 0, request.span.until)

    def of_run(stream: Stream) -> list[Segment]:
        return [item for item in archive.segments_in(stream, pool, window) if item.run == run]

    segments = of_run(Stream.OBSERVATIONS)
    first, last = start.first if start else -1, max((segment.last for segment in segments), default=-1)
    later = [] if replayed.trial else [item for item in of_run(Stream.CHECKPOINTS) if first < item.first <= last]
    exact = start is not None
    for begin, end in pairwise([start, *sorted(later, key=lambda item: item.first), None]):
        if begin and not exact:
            exact = replayed.restore(begin)
        damaged = len(archive.damaged)
        if not replayed.play(segments, range(begin.first if begin else 0, end.first if end else sys.maxsize)):
            break
        exact &= len(archive.damaged) == damaged
    replayed.finish()


def _restore_start(
    archive: Archive, request: ReplayRequest, pool: str, run: str, replayed: RunReplay
) -> Segment | None:
    """A trial starts earlier, so that nothing which the old settings saw or missed is still in view."""
    latest = request.span.since - (HORIZON if request.trial or request.reparse else 0)
    for folder in reversed(archive.folders(Stream.CHECKPOINTS, pool, TimeRange(0, latest))):
        for segment in reversed(archive.segments(folder)):
            if segment.run == run and segment.since <= latest and replayed.restore(segment):
                return segment
    return None
