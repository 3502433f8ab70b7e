"""Writes the matches in some lines of a block as the events of a batch."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import compress, count, repeat
from operator import ge, itemgetter, sub
from typing import Any

from condor_triage.logs.block import Block, readable
from condor_triage.logs.lines import picked
from condor_triage.logs.matches import Matches
from condor_triage.logs.stamps import STEP_BACK
from condor_triage.logs.templates import template_of
from condor_triage.messages.log_batch import Events, Sample

MAX_SAMPLE = 1000
MAX_CONTEXT = 300
CONTEXT_LINES = 2
MAX_SAMPLES = 60
"""Of one signature in one batch, besides the first of each minute."""
MAX_TEMPLATES = 100
MAX_WORDINGS = 300
"""A batch reduces this many error lines to templates, the commonest first, not counting changes of digits."""

_NO_DIGITS = b"0123456789"
Row = tuple[Any, ...]
"""A time, and then the fields."""


class EventWriter:
    def __init__(self, block: Block, offset: int, line: int | None, above: Sequence[str]) -> None:
        """`offset`, `line` and `above` place the block in its file: its start, and the lines before it."""
        self._block, self._offset, self._line, self._above = block, offset, line, above
        self._in_order = block.in_order

    def matched(self, matches: Matches, sampled_minute: int | None) -> Events:
        """`sampled_minute` is the last for which an earlier batch had a sample."""
        lines, fields, times = matches.lines, matches.fields, self._block.times_of(matches.lines)
        if not self._in_order:
            order = sorted(range(len(times)), key=times.__getitem__)
            lines, times = picked(lines, order), picked(times, order)
            fields = {name: picked(column, order) for name, column in fields.items()}
        samples = self._samples(lines, times, sampled_minute, matches.routine) if matches.quoted else []
        if not fields:
            return _tallied(Counter(times), samples)
        if not matches.routine and len(times) > 1:  # routine rows seldom repeat, so merging them would not pay
            return _merged(Counter(zip(times, *fields.values(), strict=True)), fields, samples)
        return Events(times, [1] * len(times), fields, samples)

    def unmatched_errors(self, errors: Matches) -> tuple[Events, int]:
        """Also returns how many it left out."""
        lines, texts = errors.lines, errors.fields["text"]
        wordings = "\n".join(texts).encode().translate(None, _NO_DIGITS).split(b"\n")
        first_of = dict(zip(reversed(wordings), range(len(lines) - 1, -1, -1), strict=True))
        templates: dict[bytes, str] = {}
        examples: dict[str, int] = {}
        for wording, _ in Counter(wordings).most_common(MAX_WORDINGS):
            row = first_of[wording]
            template = template_of(texts[row])
            if template in examples or len(examples) < MAX_TEMPLATES:
                examples[template] = min(row, examples.get(template, row))
                templates[wording] = template
        times = self._block.times_of(lines)
        column = list(map(templates.get, wordings))
        rows = Counter(compress(zip(times, column, strict=True), column))
        samples = [self._sample(lines[row], times[row]) for row in examples.values()]
        return _merged(_by_time(rows), ["template"], sorted(samples, key=_time)), len(lines) - rows.total()

    def activity(self, runs: slice, start: int, end: int, silence: int | None) -> Events:
        """The line before each `silence` is a sample, and so is the last: nobody knows yet what follows it."""
        block, inner = self._block, slice(runs.start + 1, runs.stop)
        times, ends = block.run_times[runs], [*block.run_starts[inner], end]
        lines = [block.lines_before(start), *block.run_lines[inner], block.lines_before(end)]
        counts = list(map(sub, lines[1:], lines))
        samples = []
        if silence:
            pauses = compress(count(), map(ge, map(sub, times[1:], times), repeat(silence)))
            samples = [self._sample(block.line_before(ends[run]), times[run]) for run in [*pauses, len(times) - 1]]
        if self._in_order:
            return Events(times, counts, samples=samples)
        tally: Counter[int] = Counter()
        for time, amount in zip(times, counts, strict=True):
            tally[time] += amount
        return _tallied(dict(sorted(tally.items())), sorted(samples, key=_time))

    def steps_back(self, runs: slice, previous: int | None) -> Events | None:
        starts, times = self._block.run_starts[runs], self._block.run_times[runs]
        if self._in_order and (previous is None or previous <= times[0]):
            return None
        steps = list(map(sub, [times[0] if previous is None else previous, *times], times))
        if max(steps) <= STEP_BACK:
            return None
        found = [run for run, step in enumerate(steps) if step > STEP_BACK]
        samples = [self._sample(starts[run], times[run], context=True) for run in found[:MAX_SAMPLES]]
        rows = Counter((times[run], str(steps[run])) for run in found)
        return _merged(_by_time(rows), ["seconds"], sorted(samples, key=_time))

    def lines_above(self, position: int) -> list[str]:
        own: list[str] = []
        while position and len(own) < CONTEXT_LINES:
            position = self._block.line_before(position)
            own.insert(0, _shown(self._block.line(position), MAX_CONTEXT))
        return [*self._above, *own][-CONTEXT_LINES:]

    def _lines_below(self, position: int) -> list[str]:
        lines: list[str] = []
        while len(lines) < CONTEXT_LINES and (position := self._block.line_after(position)) < self._block.end:
            lines.append(_shown(self._block.line(position), MAX_CONTEXT))
        return lines

    def _samples(self, lines: list[int], times: list[int], sampled_minute: int | None, routine: bool) -> list[Sample]:
        samples, spare, row = [], 0 if routine else MAX_SAMPLES, 0
        while row < len(times):
            time = times[row]
            minute = time // 60
            if minute != sampled_minute:
                samples.append(self._sample(lines[row], time, not routine))
            elif spare:
                samples.append(self._sample(lines[row], time))
                spare -= 1
            sampled_minute = minute
            row = bisect_left(times, time + 1 if spare else minute * 60 + 60, row)
        return samples

    def _sample(self, line: int, time: int, context: bool = False) -> Sample:
        offset, lines_before = self._block.place_of(line)
        number = None if self._line is None else self._line + lines_before + 1
        before, after = (self.lines_above(line), self._lines_below(line)) if context else ([], [])
        return Sample(time, _shown(self._block.line(line), MAX_SAMPLE), self._offset + offset, number, before, after)


def _shown(line: bytes, limit: int) -> str:
    return readable(line.rstrip(b"\r")) if len(line) <= limit else readable(line[:limit]) + "…"


def _time(sample: Sample) -> int:
    return sample.time


def _by_time(tally: dict[Row, int]) -> dict[Row, int]:
    """Within a second, rows stay in the order of the log."""
    return {row: tally[row] for row in sorted(tally, key=itemgetter(0))}


def _tallied(tally: dict[int, int], samples: list[Sample]) -> Events:
    return Events(list(tally), list(tally.values()), samples=samples)


def _merged(tally: dict[Row, int], names: Iterable[str], samples: list[Sample]) -> Events:
    times, *columns = map(list, zip(*tally, strict=True))
    return Events(times, list(tally.values()), dict(zip(names, columns, strict=True)), samples)
