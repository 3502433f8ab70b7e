"""Negotiation cycles, from NegotiatorLog and the Negotiator ad, and the times in which they were slow."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, zip_longest

from condor_triage.diagnosis.evidence import duration
from condor_triage.diagnosis.signatures.negotiation import CYCLE_FINISHED, CYCLE_STARTED, REJECTED
from condor_triage.diagnosis.spans.readings import known_through
from condor_triage.diagnosis.timeline.ad_history import AdHistory, AdSample
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.timeline.series import END_OF_TIME
from condor_triage.diagnosis.view import View, same_host
from condor_triage.messages.log_batch import LINE

PREFIX = "LastNegotiationCycle"
DURATION = f"{PREFIX}Duration0"
_TIME_AND_DURATION = tuple((f"{PREFIX}Time{age}", f"{PREFIX}Duration{age}") for age in range(3))
ATTRIBUTES = tuple(name for pair in _TIME_AND_DURATION for name in pair)
SIGNATURES = (CYCLE_STARTED, CYCLE_FINISHED, REJECTED)
PAST = 7200
"""Cycles of this long ago show what is usual."""
FEWEST_PAST_CYCLES = 3
SLOWISH = 0.75
LONGEST_CYCLE = 3600
STILL_WORKING = 65
"""A negotiator in mid-cycle writes a line at least this often: it waits for a schedd twice at most."""
NEGLIGIBLE = 5
"""A cycle shorter than this is never slow."""
STALE_BASELINE = 1800
MUCH_SHORTER = 8
NORMAL_CYCLES = 2
"""So many in a row end a slowdown."""


def quantile(values: Iterable[int], share: float) -> int:
    ordered = sorted(values)
    return ordered[int((len(ordered) - 1) * share)] if ordered else 0


@dataclass(slots=True)
class Cycle:
    start: int
    end: int
    finished: bool = True
    sample: AdSample | None = None
    """The ad whose LastNegotiationCycle...0 attributes describe it."""
    logged: bool = True

    @property
    def seconds(self) -> int:
        return self.end - self.start

    def figure(self, name: str) -> float | None:
        return self.sample.number(f"{PREFIX}{name}0") if self.sample else None


@dataclass(frozen=True)
class Negotiator:
    host: str
    subject: str
    log: Log | None
    ads: AdHistory | None

    @property
    def through(self) -> int:
        return known_through(self.log, self.ads)

    def cycles(self, since: int) -> list[Cycle]:
        cycles = {cycle.start: cycle for cycle in logged_cycles(self.log, since)} if self.log else {}
        described: dict[int, Cycle] = {}
        for cycle in chain.from_iterable(self.ads.each(_described_cycles, since)) if self.ads else ():
            if cycle.end >= since and (cycle.sample or cycle.start not in described):
                described[cycle.start] = cycle
        for start, cycle in described.items():
            if twin := cycles.get(start) or cycles.get(start - 1) or cycles.get(start + 1):
                cycles[twin.start] = Cycle(twin.start, twin.end, twin.finished, cycle.sample)
            elif not (self.log and self.log.covers(start, cycle.end)):
                cycles[start] = cycle
        return [cycles[start] for start in sorted(cycles)]

    def longest_cycle(self, since: int) -> float:
        """At least as long as any of `cycles`, and much quicker to find."""
        logged = [cycle.seconds for cycle in logged_cycles(self.log, since)] if self.log else []
        described = [self.ads.peak(length, since) for _, length in _TIME_AND_DURATION] if self.ads else []
        return max([0, *logged, *described])

    def usual_seconds(self, before: int) -> float | None:
        """A slowish cycle of the recent past or of a normal busy hour, whichever is longer."""
        past = [cycle.seconds for cycle in self.cycles(before - PAST) if cycle.start < before]
        known = [float(quantile(past, SLOWISH))] if len(past) >= FEWEST_PAST_CYCLES else []
        if self.ads and (hourly := self.ads.usual(DURATION, before)) is not None:
            known.append(hourly)
        return max(known, default=None)


def _described_cycles(sample: AdSample) -> list[Cycle]:
    return [
        Cycle(int(start), int(start + seconds), True, None if age else sample, False)
        for age, (time, length) in enumerate(_TIME_AND_DURATION)
        if (start := sample.number(time)) and (seconds := sample.number(length)) is not None
    ]


def negotiators(view: View) -> Iterator[Negotiator]:
    unpaired = view.ads("Negotiator")
    for log in view.logs("negotiator"):
        ads = next((ads for ads in unpaired if same_host(ads.host, log.host)), None)
        unpaired = [other for other in unpaired if other is not ads]
        yield Negotiator(log.host, log.subject, log, ads)
    for ads in unpaired:
        yield Negotiator(ads.host, "negotiator", None, ads)


def logged_cycles(log: Log, since: int) -> list[Cycle]:
    """Those that end after a time. One that was aborted or cut off by a restart has no end, and is left out."""
    starts = log[CYCLE_STARTED].between(since - LONGEST_CYCLE).times
    ends = log[CYCLE_FINISHED].between(since).times
    if _begins_in_mid_cycle(log, since):
        starts = [log.first or 0, *starts]
    cycles: list[Cycle] = []
    previous = log[CYCLE_FINISHED].last_time(since - 1) or 0
    used = bisect_right(starts, previous) - 1
    for end, following in zip_longest(ends, ends[1:]):
        index = bisect_right(starts, end) - 1
        # With no delay between cycles, the start in this second belongs to the next end, which has no other.
        if index > used + 1 and starts[index] == end and following and bisect_right(starts, following - 1) == index + 1:
            instant_next = index + 1 < len(starts) and starts[index + 1] == following
            if not instant_next or (cycles and cycles[-1].end == starts[index - 1]):
                index -= 1
        if index > used:
            cycles.append(Cycle(starts[index], end))
            used = index
    if used < len(starts) - 1:
        last_line = log[LINE].last_time(log.through) or 0
        # One that has gone silent is a stalled negotiator, not a slow one.
        if last_line > starts[-1] and log.through - last_line <= STILL_WORKING:
            cycles.append(Cycle(starts[-1], last_line, finished=False))
    return cycles


def _begins_in_mid_cycle(log: Log, since: int) -> bool:
    """A cycle of many requests rotates its own start out of the log."""
    if log.first is None or log.first < since - LONGEST_CYCLE:
        return False
    start = log[CYCLE_STARTED].next_time(log.first - 1)
    return bool(log[REJECTED].count(log.first, min(log.first + STILL_WORKING, (start or END_OF_TIME) - 1)))


@dataclass(frozen=True)
class Slowdown:
    """Consecutive slow cycles."""

    cycles: list[Cycle]
    usual: float | None
    over: bool

    @property
    def slowest(self) -> Cycle:
        return max(self.cycles, key=lambda cycle: cycle.seconds)

    @property
    def comparison(self) -> str:
        return "" if self.usual is None else f" (usually {duration(self.usual) if self.usual else 'under a second'})"


def slowdowns(view: View, negotiator: Negotiator, is_slow: Callable[[Cycle, float | None], bool]) -> Iterator[Slowdown]:
    """`is_slow` gets a cycle and what was usual before the slowdown began."""
    if negotiator.longest_cycle(view.since) < NEGLIGIBLE:
        return
    cycles = negotiator.cycles(view.since)
    slow: list[Cycle] = []
    usual, yardstick, usual_at, normal = None, None, None, 0
    for cycle in cycles:
        if not slow and cycle.seconds >= NEGLIGIBLE and (usual_at is None or cycle.start - usual_at > STALE_BASELINE):
            began = view.frozen_at(negotiator.host, cycle.start)
            usual, usual_at = negotiator.usual_seconds(began), cycle.start
            yardstick = _outlived_its_past(cycles) if usual is None and began < cycle.start else usual
        if cycle.seconds >= NEGLIGIBLE and is_slow(cycle, yardstick):
            slow.append(cycle)
            normal = 0
        elif slow and cycle.finished and (normal := normal + 1) >= NORMAL_CYCLES:
            yield Slowdown(slow, usual, over=True)
            slow = []
    if slow:
        yield Slowdown(slow, usual, over=negotiator.through - slow[-1].end > LONGEST_CYCLE)


def _outlived_its_past(cycles: list[Cycle]) -> float:
    """A slowdown can outlast the timeline's memory of better times. It then goes on until cycles get much shorter."""
    return quantile((cycle.seconds for cycle in cycles), SLOWISH) / MUCH_SHORTER
