"""Finds the stretches of time in which a sampled condition held."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from condor_triage.diagnosis.timeline.ad_history import AdHistory
from condor_triage.diagnosis.timeline.log import Log

T = TypeVar("T")
FARTHEST_ADS = 1800
"""What changed between two ads that are further apart cannot be dated, nor called sudden."""
STALE = 1000
"""A reading says nothing after this long: daemons report every 300 s, the collector every 900 s."""


@dataclass
class Stretch(Generic[T]):
    readings: list[tuple[int, T]]
    ended: int | None = None

    @property
    def started(self) -> int:
        return self.readings[0][0]

    @property
    def last_seen(self) -> int:
        return self.readings[-1][0]

    def after(self, seconds: float) -> int | None:
        """The first reading by which it had lasted this long."""
        return next((time for time, _ in self.readings if time - self.started >= seconds), None)


def known_through(log: Log | None, ads: AdHistory | None) -> int:
    return max(log.through if log else 0, ads.samples[-1].last_served if ads else 0)


def stretches(readings: Iterable[tuple[int, T | None]], through: int) -> Iterator[Stretch[T]]:
    """From readings in time order, None where the condition did not hold."""
    current: Stretch[T] | None = None
    for time, reading in readings:
        if current and (reading is None or time - current.last_seen > STALE):
            yield Stretch(current.readings, time if time - current.last_seen <= STALE else current.last_seen)
            current = None
        if reading is not None:
            current = current or Stretch([])
            current.readings.append((time, reading))
    if current:
        yield Stretch(current.readings, current.last_seen if through - current.last_seen > STALE else None)
