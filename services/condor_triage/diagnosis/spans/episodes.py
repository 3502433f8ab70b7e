"""Finds the stretches of time in which something happened too often."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from condor_triage.diagnosis.timeline.series import Series

QUIET_GAPS = 3


@dataclass(frozen=True)
class Episode:
    started: int
    detected: int
    last_seen: int
    ended: int | None
    events: Series


def episodes(series: Series, *, count: float, within: int, through: int, quiet: int = 60) -> Iterator[Episode]:
    """An episode opens at `count` events in `within` seconds and goes on while half that rate holds.

    It has ended once the source is read through a pause of `quiet` seconds, or, if the events came slowly,
    of several of their own gaps. The lower rate keeps it from flapping, yet lets it end amid background noise.
    """
    times = series.times
    if not times or sum(series.counts) < count:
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
        last, patience = _extent(times, totals, first, index, count, within, quiet)
        over = last + 1 < len(times) and times[-1] - times[last] > patience
        ended = times[last] if over or through - times[last] >= patience else None
        yield Episode(times[first], times[index], times[last], ended, series.between(times[first], times[last]))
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
    """The last row of the episode, and how long a pause must be to end it."""
    widest = max((times[index + 1] - times[index] for index in range(first, opening)), default=0)
    last = index = opening
    while index + 1 < len(times):
        index = bisect_right(times, times[index + 1], index) - 1  # a storm has many rows a second: the last decides
        gap = times[index] - times[last]
        if gap > max(quiet, min(QUIET_GAPS * widest, within)):
            break
        if totals[index + 1] - totals[bisect_left(times, times[index] - within, 0, index)] >= count / 2:
            widest, last = max(widest, gap), index
    return last, max(quiet, min(QUIET_GAPS * widest, within))
