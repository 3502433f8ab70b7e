"""Measures how far each source's times are from the pool's, by when they arrive, and corrects them."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TypeVar

from condor_triage.messages.base import Model
from condor_triage.messages.log_batch import LogBatch
from condor_triage.messages.probe import ProbeSample
from condor_triage.messages.snapshot import Snapshot

WORTH_CORRECTING = 90
"""A smaller offset cannot be told from delay on the way, and rules allow for it."""
JITTER = 15
"""Ticks come every 5 s, and a line may wait 10 s for its batch."""
STEADY_READINGS, STEADY_FOR = 3, 20
"""A backlog is late too, but by less and less. One wrong stamp is not repeated."""
QUARTER_HOUR = 900
MAX_STEPS = 10
_TIME_ATTRIBUTE = re.compile(r".*(?:Time|HeardFrom|CycleEnd)\d*")
_FIRST_DATE = 10**9
"""Attributes named like times but smaller than this are lengths of time."""
M = TypeVar("M", bound=Model)


@dataclass
class Offset:
    seconds: int = 0
    measured: bool = False
    candidate: int = 0
    readings: int = 0
    since: int = 0

    def read(self, seconds: int, at: int) -> int | None:
        """Returns by how much the offset has moved, once readings are steady. The first measurement may be 0."""
        if not self.readings or abs(seconds - self.candidate) > JITTER or at < self.since:
            self.candidate, self.readings, self.since = seconds, 0, at
        self.readings += 1
        if self.readings < STEADY_READINGS or at - self.since < STEADY_FOR:
            return None
        self.readings, found = 0, _rounded(max(seconds, self.candidate))
        moved = found - self.seconds if not found or abs(found - self.seconds) >= WORTH_CORRECTING else 0
        self.seconds += moved
        return moved


def _rounded(seconds: int) -> int:
    zone = round(seconds / QUARTER_HOUR) * QUARTER_HOUR
    return zone if abs(seconds - zone) < (2 * JITTER if zone else WORTH_CORRECTING) else seconds


@dataclass
class SourceClock:
    host: str
    own: Offset = field(default_factory=Offset)
    """Of its clock from the pool's."""
    stamps: Offset = field(default_factory=Offset)
    """Of the stamps in its logs from its clock."""
    steps: list[tuple[int, int]] = field(default_factory=list)
    """When its clock was set, by the pool's time, and by how much."""

    @property
    def of_lines(self) -> int:
        return self.own.seconds + self.stamps.seconds


def retimed_batch(batch: LogBatch, true_time: Callable[[int], int]) -> LogBatch:
    events = {
        name: replace(
            old,
            times=list(map(true_time, old.times)),
            samples=[replace(sample, time=true_time(sample.time)) for sample in old.samples],
        )
        for name, old in batch.events.items()
    }
    times = {"first": true_time(batch.first), "through": true_time(batch.through)}
    return batch.model_copy(update={**times, "events": events})


def earlier(record: M, seconds: int, *names: str) -> M:
    return record.model_copy(update={name: getattr(record, name) - seconds for name in names}) if seconds else record


def earlier_probe(sample: ProbeSample, seconds: int) -> ProbeSample:
    waits = [earlier(wait, seconds, "since", "last") for wait in sample.waits]
    queriers = [earlier(querier, seconds, "since", "last") for querier in sample.queriers]
    return sample.model_copy(update={"waits": waits, "queriers": queriers})


def earlier_ads(poll: Snapshot, seconds: int) -> Snapshot:
    """All alike, so that the differences between their times stay what they were."""
    ads = []
    for ad in poll.ads:
        times = {
            name: value - seconds
            for name, value in ad.attributes.items()
            if type(value) is int and value > _FIRST_DATE and _TIME_ATTRIBUTE.fullmatch(name)
        }
        ads.append(ad.model_copy(update={"attributes": ad.attributes | times}))
    nodes = poll.nodes and [earlier(node, seconds, "heard") for node in poll.nodes]
    return poll.model_copy(update={"ads": ads, "nodes": nodes})
