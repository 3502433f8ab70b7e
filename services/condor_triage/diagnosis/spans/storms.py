"""Finds failures that stand out from a pool's background, whether in a burst or by coming back for an hour."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

from condor_triage.diagnosis.spans.events import spans_at_rate
from condor_triage.diagnosis.spans.readings import FARTHEST_ADS
from condor_triage.diagnosis.spans.span import Span
from condor_triage.diagnosis.timeline.ad_history import AdHistory
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.timeline.series import Series

BURST, HOUR = 300, 3600
SLOW_MINUTES = 8
"""A slow storm shows in this many different minutes, which one short burst does not."""
HELD_AS_THEY_RAN = 0.8
"""In ads, jobs were held by an error if exits rose by this share of the holds."""
RECENT_ADS = 20
"""Enough to tell how often a daemon sends its ad."""
QUIET = 90
"""Failures at job start come in waves, one for each negotiation cycle."""


def thresholds(*, count: int, share: float, hourly_count: int = 8, hourly_share: float = 0.02) -> dict[str, float]:
    """A rule's defaults for `Bar.of`."""
    return {
        "count": count,
        "share": share,
        "hourly_count": hourly_count,
        "hourly_share": hourly_share,
        "times_usual": 4,
    }


@dataclass(frozen=True)
class Bar:
    """How many events make a storm."""

    burst: float
    hourly: float

    @classmethod
    def of(cls, limits: Mapping[str, float], usual: float | None, activity: float = 0) -> Self:
        """The highest of a fixed count, a share of the pool's activity, and a multiple of its usual rate, per hour."""
        unusual = limits["times_usual"] * (usual or 0)
        return cls(
            max(limits["count"], max(unusual, limits["share"] * activity) * BURST / HOUR),
            max(limits["hourly_count"], unusual, limits["hourly_share"] * activity),
        )


def storms(events: Series, bar: Bar, through: int, lasting: int = 0) -> list[Span[Series]]:
    """A burst counts once it has gone on for `lasting` seconds."""
    bursts = list(spans_at_rate(events, count=bar.burst, within=BURST, through=through, quiet=QUIET))
    found = [
        replace(burst, detected=max(burst.detected, burst.events.next_time(burst.started + lasting - 1) or 0))
        for burst in bursts
        if burst.last_seen - burst.started >= lasting
    ]
    calm = Series() if found else events
    if found:
        edges = [-1, *(edge for burst in found for edge in (burst.started, burst.last_seen)), events.times[-1] + 1]
        for after, before in zip(edges[::2], edges[1::2], strict=True):
            calm.merge(events.between(after + 1, before - 1))
    for slow in spans_at_rate(calm, count=bar.hourly, within=HOUR, through=through, quiet=QUIET):
        minutes = list({time // 60: time for time in reversed(slow.events.times)}.values())[::-1]
        if len(minutes) >= SLOW_MINUTES:
            found.append(replace(slow, detected=max(slow.detected, minutes[SLOW_MINUTES - 1])))
    return found


def merged(logs: Iterable[Log], name: str, since: int) -> Series:
    """One signature's events in several logs, the same whichever log was read first."""
    events = Series()
    for log in sorted(logs, key=lambda log: (log.host, log.name)):
        events.merge(log[name].between(since))
    return events


def rises(ads: AdHistory, attribute: str, since: int) -> Series:
    """The increases of a counter, each at the time of the ad that showed it."""
    values = [(sample.heard, value) for sample in ads.between(since) if (value := sample.number(attribute)) is not None]
    steps = [
        (time, int(after - before))
        for (earlier, before), (time, after) in pairwise(values)
        if after > before and time - earlier <= FARTHEST_ADS
    ]
    return Series([time for time, _ in steps], [step for _, step in steps])


def counter_storms(ads: AdHistory, events: Series, total: Series, limits: Mapping[str, float]) -> list[Span[Series]]:
    """Bursts in the rises of a counter that are also a share of the rises of a total."""
    count = max(limits["count"], limits["share"] * total.total() * BURST / max(_length(total), BURST))
    gaps = sorted(after.heard - before.heard for before, after in pairwise(ads.samples[-RECENT_ADS:]))
    quiet = max(QUIET, 2 * gaps[len(gaps) // 2]) if gaps else QUIET
    return [
        burst
        for burst in spans_at_rate(events, count=count, within=BURST, through=ads.samples[-1].heard, quiet=quiet)
        if burst.events.total() >= limits["share"] * total.count(burst.started, burst.last_seen)
    ]


def _length(series: Series) -> int:
    return series.times[-1] - series.times[0] if series else 0
