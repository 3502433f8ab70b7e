"""The successive ads of one daemon or submitter."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property
from operator import attrgetter, methodcaller
from typing import Any, TypeVar

from condor_triage.diagnosis.timeline import baseline
from condor_triage.diagnosis.timeline.series import END_OF_TIME
from condor_triage.messages.snapshot import Ad, Snapshot, Value

# A pool has thousands of submitters and masters, but only dozens of other daemons.
MAX_SAMPLES = {"Submitter": 40, "DaemonMaster": 4}
DEFAULT_MAX_SAMPLES = 600
_heard, _last_served = attrgetter("heard"), attrgetter("last_served")
T = TypeVar("T")


@dataclass(slots=True)
class AdSample:
    """One ad. The collector serves it again and again until the daemon sends the next."""

    heard: int
    """LastHeardFrom, by the collector's clock."""
    first_served: int
    last_served: int
    """Times of the first and last poll that returned it."""
    attributes: dict[str, Value]
    direct: bool = False
    """From the daemon itself, not from the collector."""
    path: str = ""

    def number(self, name: str) -> float | None:
        value = self.attributes.get(name)
        return None if isinstance(value, str) else value

    def text(self, name: str) -> str:
        return str(self.attributes.get(name, ""))

    @property
    def daemon_started(self) -> float | None:
        """It differs between ads of different processes, whose running totals cannot be compared."""
        return self.number("DaemonStartTime")


@cache
def _number_of(attribute: str) -> Callable[[AdSample], float | None]:
    return methodcaller("number", attribute)


@dataclass
class AdHistory:
    type: str
    name: str
    host: str
    samples: list[AdSample] = field(default_factory=list)
    hourly_peaks: dict[str, baseline.Hourly] = field(default_factory=dict)

    def between(self, start: int, end: int = END_OF_TIME) -> list[AdSample]:
        """The samples in this time, after the one that was current at its start."""
        return self.samples[self._current_at(start) : bisect_right(self.samples, end, key=_heard)]

    def each(self, read: Callable[[AdSample], T], start: int) -> list[T]:
        """`read` of each sample from `start`, as in `between`.

        Rules go through their window dozens of times before a sample leaves it, so each is read only once. `read` must
        be a module's own function, and depend on nothing but the attributes and `heard`.
        """
        known = self._readings.setdefault(read, [])
        known += map(read, self.samples[len(known) :])
        return known[self._current_at(start) :]

    def numbers(self, attribute: str, start: int) -> list[float | None]:
        """One attribute of each sample from `start`."""
        return self.each(_number_of(attribute), start)

    def peak(self, attribute: str, start: int) -> float:
        return max(filter(None, self.numbers(attribute, start)), default=0)

    @cached_property
    def _readings(self) -> dict[object, list[Any]]:
        """By function, for as many of the first samples as it has read."""
        return {}

    def _current_at(self, time: int) -> int:
        return max(bisect_left(self.samples, time, key=_heard) - 1, 0)

    def at(self, time: int) -> AdSample | None:
        end = bisect_right(self.samples, time, key=_heard)
        return self.samples[end - 1] if end else None

    def usual(self, attribute: str, before: int) -> float | None:
        """The peak of a normal busy hour, for an attribute in a rule's `baselines`. None at first."""
        return baseline.usual(self.hourly_peaks.get(attribute, {}), before)

    def add(self, ad: Ad, poll: Snapshot, baselined: frozenset[str]) -> int:
        """Returns the time that the ad describes."""
        direct = poll.daemon != "collector"
        stamp = ad.attributes.get("LastHeardFrom")
        heard = poll.at if direct or not isinstance(stamp, int) else stamp
        place = bisect_right(self.samples, heard, key=_heard)
        for known in self.samples[bisect_left(self.samples, heard, key=_heard) : place]:
            if known.direct == direct:
                known.first_served = min(known.first_served, poll.at)
                known.last_served = max(known.last_served, poll.at)
                return poll.at
        sample = AdSample(heard, poll.at, poll.at, ad.attributes, direct, poll.path)
        self.samples.insert(place, sample)
        for readings in self._readings.values():
            del readings[place:]
        for name in sorted(baselined):
            if (value := sample.number(name)) is not None:
                peaks = self.hourly_peaks.setdefault(name, {})
                peaks[heard // baseline.HOUR] = max(value, peaks.get(heard // baseline.HOUR, value))
                baseline.forget_old_hours(peaks)
        return heard

    def drop_future(self, after: int, now: int) -> bool:
        """Returns whether any sample is left."""
        if max(map(_last_served, self.samples)) <= after and self.samples[-1].heard <= after:
            return True
        self._readings.clear()
        self.samples = [sample for sample in self.samples if max(sample.heard, sample.first_served) <= after]
        for sample in self.samples:
            if sample.last_served > after:
                sample.last_served = now
        return bool(self.samples)

    def trim(self, before: int) -> int | None:
        """Keeps the sample that was current at `before`. Returns the time of the newest one dropped."""
        limit = MAX_SAMPLES.get(self.type, DEFAULT_MAX_SAMPLES)
        cut = max(bisect_left(self.samples, before, key=_heard) - 1, len(self.samples) - limit)
        if cut <= 0:
            return None
        newest_dropped = self.samples[cut - 1].heard
        for column in (self.samples, *self._readings.values()):
            del column[:cut]
        return newest_dropped
