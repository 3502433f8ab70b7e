"""Groups events that never happen on a healthy pool, so that no rate is needed to tell trouble from noise."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from condor_triage.diagnosis.spans.episodes import QUIET_GAPS, Episode
from condor_triage.diagnosis.timeline.series import Series
from condor_triage.diagnosis.view import View

QUIET = 60


def read_through(view: View, host: str) -> int:
    """How far a host's logs have been read. Good enough to close on, as a recurrence reopens; not to open on."""
    return max((log.through for log in view.logs(host=host)), default=0)


def patience(gaps: Sequence[int], at_most: int) -> int:
    """How long something that came with these gaps must stay away to have ended."""
    return max(QUIET, min(QUIET_GAPS * max(gaps, default=0), at_most))


def spells(series: Series, *, gap: int, through: int, count: int = 1) -> Iterator[Episode]:
    """Events at most `gap` seconds apart belong together. A spell needs events in `count` different seconds."""
    runs: list[list[int]] = []
    for time in dict.fromkeys(series.times):
        if not runs or time - runs[-1][-1] > gap:
            runs.append([])
        runs[-1].append(time)
    for run in runs:
        if len(run) >= count:
            over = run is not runs[-1] or through - run[-1] >= patience([b - a for a, b in pairwise(run)], gap)
            ended = run[-1] if over else None
            yield Episode(run[0], run[count - 1], run[-1], ended, series.between(run[0], run[-1]))
