"""Finds the spans of time in which a sampled condition held."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from condor_triage.diagnosis.spans.span import Span
from condor_triage.diagnosis.timeline.ad_history import AdHistory
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.timers import COLLECTOR_UPDATE_INTERVAL

T = TypeVar("T")
FARTHEST_ADS = 2 * COLLECTOR_UPDATE_INTERVAL
"""What changed between two ads that are further apart cannot be dated, nor called sudden."""
STALE = COLLECTOR_UPDATE_INTERVAL + 100
"""A reading says nothing after this long, since even the slowest daemon would have sent the next."""


def known_through(log: Log | None, ads: AdHistory | None) -> int:
    return max(log.through if log else 0, ads.samples[-1].last_served if ads else 0)


def spans_of_readings(readings: Iterable[tuple[int, T | None]], through: int) -> Iterator[Span[list[tuple[int, T]]]]:
    """From readings in time order, None where the condition did not hold."""
    held: list[tuple[int, T]] = []
    for time, reading in readings:
        if held and (reading is None or time - held[-1][0] > STALE):
            yield _span(held, time if time - held[-1][0] <= STALE else held[-1][0])
            held = []
        if reading is not None:
            held.append((time, reading))
    if held:
        yield _span(held, held[-1][0] if through - held[-1][0] > STALE else None)


def lasted(span: Span[list[tuple[int, T]]], seconds: float) -> int | None:
    """The first reading by which it had lasted this long."""
    return next((time for time, _ in span.events if time - span.started >= seconds), None)


def _span(held: list[tuple[int, T]], ended: int | None) -> Span[list[tuple[int, T]]]:
    return Span(held[0][0], held[0][0], held[-1][0], ended, held)
