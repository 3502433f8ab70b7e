"""Where a schedd's time went, from the running totals in its ads.

RecentDaemonCoreDutyCycle averages over twenty minutes and hides a five-minute freeze. The lifetime duty cycle
times the uptime is the total of busy seconds, and its growth between two ads is exact.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from condor_triage.diagnosis.schedd.subjects import Schedd
from condor_triage.diagnosis.timeline.ad_history import AdSample

ATTRIBUTES = (
    "DaemonCoreDutyCycle",
    "RecentDaemonCoreDutyCycle",
    "RecentStatsLifetime",
    "MonitorSelfCPUUsage",
    "MonitorSelfTime",
    "DCfsync",
    "DCfsyncRuntime",
    "DCfsyncRuntimeMax",
)
CPU_WINDOW = 240
"""A daemon measures its CPU this often, and a blocked one up to five times as seldom."""
LONGEST_CPU_WINDOW = 5 * CPU_WINDOW
SHORTEST_STEP = 10
OF_WINDOW, OF_STALL = 0.4, 0.8
"""A CPU reading counts if the stall fills this much of its window, or it covers this much of the stall."""
MEASURED = 0.9
"""The share of a window for which ads must give the busy time."""


class Step(NamedTuple):
    """The growth of a running total between two ads of one process."""

    before: AdSample
    after: AdSample
    growth: float
    seconds: int

    @property
    def rate(self) -> float:
        return self.growth / self.seconds

    def overlap(self, start: int, end: int) -> int:
        return max(0, min(end, self.after.heard) - max(start, self.before.heard))


def busy_seconds(sample: AdSample) -> float | None:
    duty, started = sample.number("DaemonCoreDutyCycle"), sample.daemon_started
    if duty is None or started is None:
        return None
    return duty * ((sample.number("MyCurrentTime") or sample.heard) - started)


def fsync_seconds(sample: AdSample) -> float | None:
    return sample.number("DCfsyncRuntime")


def steps(schedd: Schedd, total_of: Callable[[AdSample], float | None], start: int) -> list[Step]:
    """Between the ads from `start` on that have this total."""
    totals = schedd.ads.each(total_of, start) if schedd.ads else []
    if totals.count(None) == len(totals):
        return []
    found = []
    before, base, life = None, 0.0, None
    for sample, total in zip(schedd.samples(start), totals, strict=True):
        if total is None:
            continue
        started = sample.daemon_started
        if before and started == life:
            if (seconds := sample.heard - before.heard) < SHORTEST_STEP:  # stamps are whole seconds
                continue
            found.append(Step(before, sample, max(total - base, 0), seconds))
        before, base, life = sample, total, started
    return found


@dataclass(frozen=True)
class CpuUse:
    sample: AdSample
    waiting_share: float
    """How much of the trouble the schedd spent neither idle nor computing."""


def cpu_use(schedd: Schedd, start: int, end: int) -> CpuUse | None:
    """From the CPU reading that covers most of this time. Readings are minutes apart, so there may be none."""
    samples = schedd.samples(start - CPU_WINDOW)
    readings = {int(time): sample for sample in samples[::-1] if (time := sample.number("MonitorSelfTime") or 0) > 0}
    times = sorted(readings)
    windows = [(max(before, after - LONGEST_CPU_WINDOW), after) for before, after in pairwise(times)]
    if times:
        windows.append((times[0] - CPU_WINDOW, times[0]))
    busy = steps(schedd, busy_seconds, start - CPU_WINDOW)
    covered = worked = computed = 0.0
    most_waiting = 1.0
    best: tuple[int, AdSample] | None = None
    for begin, finish in windows:
        overlap = min(end, finish) - max(start, begin)
        usage = readings[finish].number("MonitorSelfCPUUsage")
        if (
            usage is None
            or usage < 0
            or overlap < min(OF_WINDOW * (finish - begin), OF_STALL * (end - start))
            or overlap <= 0
        ):
            continue
        measured = sum(step.overlap(begin, finish) for step in busy)
        in_window = sum(min(step.rate, 1) * step.overlap(begin, finish) for step in busy)
        worked += max(in_window, overlap / 2) if measured >= MEASURED * (finish - begin) else overlap
        computed += usage / 100 * (finish - begin)
        covered += overlap
        if overlap >= MEASURED * (finish - begin):  # a reading at the edge may cover less of the stall than it seems to
            most_waiting = min(most_waiting, 1 - usage / 100)
        if best is None or overlap > best[0]:
            best = (overlap, readings[finish])
    return CpuUse(best[1], min((worked - computed) / min(covered, worked), most_waiting)) if best else None
