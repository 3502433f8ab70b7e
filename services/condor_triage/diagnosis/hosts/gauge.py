"""Follows how much of one resource is used, and tells when it is heading for its limit."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from itertools import accumulate, groupby, pairwise
from operator import attrgetter
from typing import NamedTuple

from condor_triage.messages.host_report import Headroom

WINDOWS = tuple(170 * 2**doubling for doubling in range(11))
"""Seconds over which growth is judged: from three readings a minute apart up to two days."""
REACH = 3
"""A trend is trusted to go on this many times as long as it has been seen."""
STEADY = 0.25
"""Each third of a window must grow at this share of the whole window's rate. One large file is no trend."""
FORESEEN = 3 * 86400
NEAR = 12 * 3600
"""Harm this close would come before the next working day."""
EMPTIED = 0.1
"""A fall by this share of the limit is a clearing, not noise."""
EXHAUSTED = 0.02
"""With less than this share free it has run out, and that peak was no routine."""
PAST_THE_PEAK = 0.3
"""How much of the room that its usual peak leaves it must take before that is news."""
UNCHANGED = 1e-4
FINE_FOR = 3600
COARSE_STEP = 1800
"""Older readings are thinned to the highest in each such step."""
KEPT_FOR = WINDOWS[-1] + 3 * 3600
SHORTEST_PAUSE = 120
_at = attrgetter("at")


class Reading(NamedTuple):
    at: int
    used: int


class Trend(NamedTuple):
    since: Reading
    rate: float
    """Per second."""
    window: int


@dataclass
class SteadyGrowth:
    """A time of steady growth towards the limit."""

    first: Reading
    detected: int
    last_seen: int
    rate: float
    window: int
    headroom: Headroom
    """As last seen."""
    near_since: int | None = None
    ended: int | None = None
    emptied: int | None = None
    """When the room came back, if it did."""
    path: str = ""

    @property
    def seconds_left(self) -> int:
        return round(self.headroom.free / self.rate)


@dataclass
class Gauge:
    headroom: Headroom
    readings: list[Reading] = field(default_factory=list)
    climbs: list[SteadyGrowth] = field(default_factory=list)
    path: str = ""
    """The file of the last reading, for saved input."""
    exhausted_since: int | None = None
    exhausted_until: int = 0
    """The first and last of the latest readings in a row that found nothing free."""

    def add(self, at: int, headroom: Headroom, path: str) -> None:
        readings, used = self.readings, headroom.limit - headroom.free
        if readings and at <= readings[-1].at:
            return
        if not headroom.free:
            still = readings and not self.headroom.free
            self.exhausted_since, self.exhausted_until = self.exhausted_since if still else at, at
        if len(readings) >= 2 and all(abs(used - old.used) <= UNCHANGED * headroom.limit for old in readings[-2:]):
            readings.pop()
        readings.append(Reading(at, used))
        self.headroom, self.path = headroom, path
        self._follow(at, used)

    def trim(self, now: int, before: int) -> None:
        kept = self.readings[bisect_left(self.readings, now - KEPT_FOR, key=_at) :]
        fine = bisect_left(kept, now - FINE_FOR, key=_at)
        steps = groupby(kept[:fine], lambda reading: reading.at // COARSE_STEP)
        self.readings = [max(step, key=attrgetter("used")) for _, step in steps] + kept[fine:]
        self.climbs = [climb for climb in self.climbs if climb.last_seen >= before]

    def rose_again(self, climb: SteadyGrowth) -> bool:
        """Whether, after the room came back, half as much went again."""
        after = [reading.used for reading in self.readings if reading.at >= (climb.emptied or 0)]
        rises = (used - low for used, low in zip(after, accumulate(after, min), strict=True))
        return 2 * max(rises, default=0) >= climb.headroom.limit - climb.headroom.free - climb.first.used

    def _follow(self, at: int, used: int) -> None:
        headroom, trend = self.headroom, self._trend()
        climb = self.climbs[-1] if self.climbs else None
        if climb and climb.emptied is None and headroom.free - climb.headroom.free >= EMPTIED * headroom.limit:
            climb.emptied, climb.ended = at, climb.ended or at
        if climb is None or climb.ended is not None:
            if trend is None or used < self._routine_up_to():
                return
            first = max(trend.since, Reading(climb.ended or 0, trend.since.used)) if climb else trend.since
            self.climbs.append(climb := SteadyGrowth(first, at, at, trend.rate, trend.window, headroom))
        elif trend:
            climb.rate, climb.window = trend.rate, trend.window
        elif headroom.free > EXHAUSTED * headroom.limit and self._has_stopped(climb):
            climb.ended = at
            return
        climb.last_seen, climb.path = at, self.path
        climb.headroom = headroom.model_copy(update={"growing": headroom.growing or climb.headroom.growing})
        if climb.near_since is None and climb.seconds_left <= NEAR:
            climb.near_since = at

    def _trend(self) -> Trend | None:
        """Over the shortest window in which growth is steady and, kept up for a while, would reach the limit."""
        readings, last = self.readings, self.readings[-1]
        for window in WINDOWS:
            first = bisect_right(readings, last.at - window, key=_at) - 1
            seen = readings[max(first, 0) :]
            seconds = last.at - seen[0].at
            if len(seen) < 4 or seconds < WINDOWS[0] or last.used <= seen[0].used:
                continue
            one = min(max(bisect_left(seen, seen[0].at + seconds // 3, key=_at), 1), len(seen) - 3)
            two = min(max(bisect_left(seen, last.at - seconds // 3, key=_at), one + 1), len(seen) - 2)
            rates = [_rate(*pair) for pair in pairwise((seen[0], seen[one], seen[two], last))]
            rate = min(sorted(rates)[1], _rate(seen[0], last))
            if min(rates) >= STEADY * _rate(seen[0], last) and self.headroom.free <= rate * min(
                REACH * seconds, FORESEEN
            ):
                return Trend(self._onset(max(first, 0), rate), rate, seconds)
        return None

    def _onset(self, index: int, rate: float) -> Reading:
        readings = self.readings
        while index and _rate(readings[index - 1], readings[index]) >= STEADY * rate:
            index -= 1
        while _rate(readings[index], readings[index + 1]) <= 0:
            index += 1
        return readings[index]

    def _routine_up_to(self) -> float:
        """What is used at the highest peak from which it has come down before, and a part of what that leaves."""
        limit, used = self.headroom.limit, [reading.used for reading in self.readings]
        lowest_after = list(accumulate(reversed(used), min))[::-1]
        peaks = [peak for peak, low in zip(used, lowest_after, strict=True) if peak - low >= EMPTIED * limit]
        if not peaks or max(peaks) > (1 - EXHAUSTED) * limit:
            return 0
        return max(peaks) + PAST_THE_PEAK * (limit - max(peaks))

    def _has_stopped(self, climb: SteadyGrowth) -> bool:
        last = self.readings[-1]
        pause = max(SHORTEST_PAUSE, climb.window // 2)
        earlier = self.readings[max(bisect_right(self.readings, last.at - pause, key=_at) - 1, 0)]
        return earlier == last or _rate(earlier, last) < STEADY * climb.rate


def _rate(earlier: Reading, later: Reading) -> float:
    return (later.used - earlier.used) / (later.at - earlier.at)
