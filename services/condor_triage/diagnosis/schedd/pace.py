"""How a schedd's log advanced: the rhythm shows what kind of thing it waited for."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from condor_triage.diagnosis.signatures.peers import QUERY
from condor_triage.diagnosis.spans.span import group_by_gaps
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.messages.log_batch import LINE

LONG_PAUSE = 8
LONGEST_STEP = 20
FEWEST_STEPS = 12
STEPS_AROUND = 600
SHORTEST_STEP = 2
"""Stamps are whole seconds, so any busy log advances in steps of one."""
STEPS_NEARBY = 4
MOSTLY, NEARLY_ALL = 0.7, 0.9
"""Shares of gaps that must be even: in a stall that is known, and to find one."""
SHORTEST_RUN = 18
MULTIPLES, ROUNDING = (2, 3, 4), 0.45
"""Some work takes several commits."""


@dataclass(frozen=True)
class Pace:
    rhythm: Literal["silent", "steps", "busy"]
    pauses: list[tuple[int, int]]
    """The long ones."""
    step: float = 0


def pace(log: Log, start: int, end: int) -> Pace | None:
    lines = log[LINE]
    first = lines.last_time(start)
    if first is None:
        first = lines.next_time(start)
    if first is None or first >= end or log.through < (start + end) // 2:
        return None
    last = lines.next_time(end - 1) or min(log.through, end)
    if not log.covers(first, min(last, end)):
        return None
    times = sorted({*lines.between(first, last).times, last})
    pauses = [(before, after) for before, after in pairwise(times) if after - before >= LONG_PAUSE]
    if not _polled(log, first, last) and (step := _even_step([after - before for before, after in pairwise(times)])):
        return Pace("steps", pauses, step)
    quiet = sum(min(after, end) - max(before, start) for before, after in pauses)
    return Pace("silent" if quiet >= (min(end, last) - max(start, first)) / 2 else "busy", pauses)


def even_run(log: Log, time: int) -> tuple[int, int] | None:
    """The span around a time in which the log advanced in equal steps, as it does behind slow commits."""
    near = log[LINE].between(time - STEPS_NEARBY * LONGEST_STEP, time + LONGEST_STEP).times
    gaps = [after - before for before, after in pairwise(near)]
    if len(gaps) < STEPS_NEARBY or gaps.count(1) > len(gaps) / 2:
        return None
    times = log[LINE].between(time - STEPS_AROUND, time + STEPS_AROUND).times
    gaps = [after - before for before, after in pairwise(times)]
    windows = [
        index
        for index in range(len(gaps) - FEWEST_STEPS + 1)
        if 1 not in (gaps[index], gaps[index + FEWEST_STEPS - 1])
        and _even_step(gaps[index : index + FEWEST_STEPS], share=NEARLY_ALL)
    ]
    runs = [(group[0], group[-1] + FEWEST_STEPS) for group in group_by_gaps(windows, FEWEST_STEPS + 2, int)]
    spans = [(times[first], times[last]) for first, last in runs if last - first >= SHORTEST_RUN]
    return next((span for span in spans if span[0] <= time <= span[1] + LONGEST_STEP and not _polled(log, *span)), None)


def _polled(log: Log, start: int, end: int) -> bool:
    """`watch condor_q` gives an idle schedd's log an even rhythm too, of seconds with nothing but a query."""
    lines, queries = log[LINE].between(start, end), log[QUERY].between(start, end)
    only_queries = sum(queries.count(time, time) >= lines.count(time, time) for time in set(queries.times))
    return only_queries >= MOSTLY * len(set(lines.times))


def _even_step(gaps: list[int], share: float = MOSTLY) -> float:
    """The step, if most gaps are one, two or three of the same length. Stamps are whole seconds, so 2.5 s is 2 or 3."""
    if len(gaps) < FEWEST_STEPS:
        return 0
    tally = Counter(gaps)
    low = max(tally, key=lambda gap: (tally[gap] + tally[gap + 1], tally[gap]))
    singles = tally[low] + tally[low + 1]
    step = (low * tally[low] + (low + 1) * tally[low + 1]) / singles
    if low < SHORTEST_STEP or step > LONGEST_STEP or singles < len(gaps) / 2:
        return 0
    multiples = sum(count for gap, count in tally.items() if gap > low + 1 and gap in _multiples(step))
    return step if singles + multiples >= share * len(gaps) else 0


def _multiples(step: float) -> set[int]:
    return {round(times * step + shift) for times in MULTIPLES for shift in (-ROUNDING, ROUNDING)}
