"""Finds the spans of time in which something happened, or happened too often."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

from condor_triage.diagnosis.spans.span import Span, group_by_gaps
from condor_triage.diagnosis.timeline.series import Series
from condor_triage.diagnosis.view import View

QUIET = 60
"""The shortest pause that ends a span."""
QUIET_GAPS = 3
"""Events that came slowly have ended after this many of their own gaps."""


def read_through(view: View, host: str) -> int:
    """How far a host's logs have been read. Good enough to close on, as a recurrence reopens; not to open on."""
    return max((log.through for log in view.logs(host=host)), default=0)


def patience(gaps: Sequence[int], at_most: int) -> int:
    """How long something that came with these gaps must stay away to have ended."""
    return max(QUIET, min(QUIET_GAPS * max(gaps, default=0), at_most))


def spans_of_events(series: Series, *, gap: int, through: int, count: int = 1) -> Iterator[Span[Series]]:
    """For events that a healthy pool never has. Those at most `gap` seconds apart belong together.

    A span needs events in `count` different seconds.
    """
    groups = group_by_gaps(set(series.times), gap, int)
    for times in groups:
        if len(times) >= count:
            over = times is not groups[-1] or through - times[-1] >= patience([b - a for a, b in pairwise(times)], gap)
            ended = times[-1] if over else None
            yield Span(times[0], times[count - 1], times[-1], ended, series.between(times[0], times[-1]))


def spans_at_rate(
    series: Series, *, count: float, within: int, through: int, quiet: int = QUIET
) -> Iterator[Span[Series]]:
    """A span opens at `count` events in `within` seconds and goes on while half that rate holds.

    It has ended once the source is read through a pause of `quiet` seconds, or, if the events came slowly,
    of several of their own gaps. The lower rate keeps it from flapping, yet lets it end amid background noise.
    """
    times = series.times
    if not times or (len(times) < count and sum(series.counts) < count):
        return
    totals = [0, *accumulate(series.counts)]
    floor = index = 0
    while index < len(times):
        first = max(bisect_left(times, times[index] - within, 0, index), floor)
        if totals[index + 1] - totals[first] < count:
            # Later windows begin no earlier, so none can be full before this one would be.
            index = bisect_left(totals, totals[first] + count, index + 1) - 1
            continue
        first = _onset(times, first, index, quiet)
        last, pause = _extent(times, totals, first, index, count, within, quiet)
        over = last + 1 < len(times) and times[-1] - times[last] > pause
        ended = times[last] if over or through - times[last] >= pause else None
        yield Span(times[first], times[index], times[last], ended, series.between(times[first], times[last]))
        floor = index = bisect_left(times, times[last] + 1)


def _onset(times: Sequence[int], first: int, opening: int, quiet: int) -> int:
    """Leaves out stray events before a burst."""
    gaps = sorted(times[index + 1] - times[index] for index in range(first, opening))
    if len(gaps) >= QUIET_GAPS:
        longest = max(quiet, 2 * QUIET_GAPS * gaps[len(gaps) * 3 // 4])
        while first < opening - 1 and times[first + 1] - times[first] > longest:
            first += 1
    return first


def _extent(
    times: Sequence[int], totals: Sequence[int], first: int, opening: int, count: float, within: int, quiet: int
) -> tuple[int, int]:
    """The last row of the span, and how long a pause must be to end it."""
    widest = max((times[index + 1] - times[index] for index in range(first, opening)), default=0)
    pause = max(quiet, min(QUIET_GAPS * widest, within))

    def holds_at(row: int) -> bool:
        return totals[row + 1] - totals[bisect_left(times, times[row] - within, 0, row)] >= count / 2

    last = index = opening
    while index + 1 < len(times):
        # No gap in so short a stride can end the span or lengthen the pause, so a storm's rows need not be read.
        ahead = bisect_right(times, times[last] + (pause if pause >= within else pause // QUIET_GAPS), index) - 1
        if ahead > index and holds_at(ahead):
            last = index = ahead
            continue
        index = bisect_right(times, times[index + 1], index) - 1  # of the rows of one second, the last decides
        if (gap := times[index] - times[last]) > pause:
            break
        if holds_at(index):
            pause, last = max(pause, min(QUIET_GAPS * gap, within)), index
    return last, pause
