"""The events of one signature in one log."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, compress, count, pairwise, repeat
from operator import attrgetter, ne, sub
from typing import NamedTuple

from condor_triage.diagnosis.timeline import baseline
from condor_triage.messages.log_batch import Events, Sample

MAX_ROWS = 30_000
MAX_LINES = 300
END_OF_TIME = 2**62


class Row(NamedTuple):
    time: int
    repeats: int
    fields: dict[str, str]


class Line(NamedTuple):
    path: str
    sample: Sample


_time_of: Callable[[Line], int] = attrgetter("sample.time")


@dataclass(slots=True)
class Series:
    """Columns sorted by time. Row i happened `counts[i]` times."""

    times: list[int] = field(default_factory=list)
    counts: list[int] = field(default_factory=list)
    fields: dict[str, list[str]] = field(default_factory=dict)
    lines: list[Line] = field(default_factory=list)
    """Some of the rows' log lines, for evidence."""
    hourly: baseline.Hourly = field(default_factory=dict)

    @classmethod
    def of(cls, times: Iterable[int]) -> "Series":
        """One event at each of these times."""
        ordered = sorted(times)
        return cls(ordered, [1] * len(ordered))

    def __bool__(self) -> bool:
        return bool(self.times)

    def total(self) -> int:
        return sum(self.counts)

    def count(self, start: int, end: int) -> int:
        """Events from `start` to `end`, both included."""
        return sum(self.counts[bisect_left(self.times, start) : bisect_right(self.times, end)])

    def count_rows(self, start: int, end: int) -> int:
        """Quicker than `count`, and the same for a routine signature with fields, whose rows are never merged."""
        return max(bisect_right(self.times, end) - bisect_left(self.times, start), 0)

    def between(self, start: int, end: int = END_OF_TIME) -> "Series":
        """Both ends included."""
        if not self.times or self.times[-1] < start:
            return Series([], [], {}, [], {})
        rows, lines = slice(bisect_left(self.times, start), bisect_right(self.times, end)), self.lines
        lines = lines[bisect_left(lines, start, key=_time_of) : bisect_right(lines, end, key=_time_of)] if lines else []
        fields = {name: column[rows] for name, column in self.fields.items()}
        return Series(self.times[rows], self.counts[rows], fields, lines)

    def only(self, *names: str) -> "Series":
        """The same rows with just these fields and no lines, so that less is copied from them."""
        return Series(self.times, self.counts, {name: self.column(name) for name in names}, [], {})

    def column(self, name: str) -> list[str]:
        return self.fields.get(name) or [""] * len(self.times)

    def where(self, name: str, test: Callable[[str], object]) -> "Series":
        """Rows whose field passes the test. Of the lines, those that hold the value of such a row."""
        if not self.times:
            return Series()
        column = self.column(name)
        wanted = {value for value in set(column) if test(value)}
        chosen = self.pick([index for index, value in enumerate(column) if value in wanted] if wanted else [])
        if chosen.lines:
            value_at = dict(zip(chosen.times, chosen.column(name), strict=True))
            chosen.lines = [line for line in chosen.lines if value_at[_time_of(line)] in line.sample.text]
        return chosen

    def pick(self, indexes: Sequence[int]) -> "Series":
        times = [self.times[index] for index in indexes]
        fields = {name: [column[index] for index in indexes] for name, column in self.fields.items()}
        seconds = set(times)
        lines = [line for line in self.lines if line.sample.time in seconds]
        return Series(times, [self.counts[index] for index in indexes], fields, lines)

    def once_per(self, keys: Iterable[Hashable]) -> "Series":
        """From a key for each row: the first row with each, as one event."""
        first_rows: dict[Hashable, int] = {}
        for row, key in enumerate(keys):
            first_rows.setdefault(key, row)
        return replace(self.pick(list(first_rows.values())), counts=[1] * len(first_rows))

    def tally(self, name: str) -> Counter[str]:
        """Events by the value of a field."""
        column = self.column(name)
        if column and column[0] == column[-1] and column.count(column[0]) == len(column):  # as in most storms
            return Counter({column[0]: self.total()})
        tally = Counter(column)
        if self.counts.count(1) == len(column):
            return tally
        for row in compress(count(), map(ne, self.counts, repeat(1))):  # most rows stand for one event
            tally[column[row]] += self.counts[row] - 1
        return tally

    def per_second(self, start: int) -> dict[int, int]:
        """Events from a time on, by their second."""
        first = bisect_left(self.times, start)
        so_far = dict(zip(self.times[first:], accumulate(self.counts[first:]), strict=True))
        return dict(zip(so_far, map(sub, so_far.values(), [0, *so_far.values()]), strict=True))

    def row(self, index: int) -> Row:
        return Row(self.times[index], self.counts[index], {name: col[index] for name, col in self.fields.items()})

    def rows(self) -> Iterator[Row]:
        return map(self.row, range(len(self.times)))

    def latest_by(self, name: str, until: int) -> dict[str, int]:
        """For each value of a field, the index of its last row up to a time: a join table."""
        end = bisect_right(self.times, until)
        return dict(zip(self.column(name)[:end], range(end), strict=True))

    def silences(self, at_least: int) -> list[tuple[int, int]]:
        """The times of the rows on both sides of each long pause."""
        return [(before, after) for before, after in pairwise(self.times) if after - before >= at_least]

    def last_time(self, until: int) -> int | None:
        """The time of the last row up to a time."""
        end = bisect_right(self.times, until)
        return self.times[end - 1] if end else None

    def next_time(self, after: int) -> int | None:
        start = bisect_right(self.times, after)
        return self.times[start] if start < len(self.times) else None

    def add(self, events: Events, path: str) -> None:
        times, counts = events.times, events.counts
        if not times:
            return
        self._insert(events, [Line(path, item) for item in events.samples] if events.samples else [])
        first, last = times[0] // baseline.HOUR, times[-1] // baseline.HOUR
        if first != last:
            split = bisect_left(times, last * baseline.HOUR)
            self._count_in(first, sum(counts[:split]))
            counts = counts[split:]
        self._count_in(last, sum(counts))

    def _count_in(self, hour: int, amount: int) -> None:
        if hour in self.hourly:
            self.hourly[hour] += amount
        else:
            self.hourly[hour] = amount
            baseline.forget_old_hours(self.hourly)

    def retime(self, true_time: Callable[[int], int]) -> None:
        lines = [Line(path, replace(sample, time=true_time(sample.time))) for path, sample in self.lines]
        rows = Series(list(map(true_time, self.times)), self.counts, self.fields, lines)
        self.times, self.counts, self.fields, self.lines = [], [], {}, []
        self.merge(rows)
        self.hourly = {true_time(hour * baseline.HOUR) // baseline.HOUR: count for hour, count in self.hourly.items()}

    def merge(self, other: "Series") -> None:
        if other:
            self._insert(other, other.lines)

    def _insert(self, other: "Series | Events", lines: list[Line]) -> None:
        old_rows, ordered = len(self.times), sorted(other.times)
        in_order = ordered == other.times and (not old_rows or self.times[-1] <= ordered[0])
        disorder = old_rows if in_order else bisect_right(self.times, ordered[0])
        if self.fields.keys() != other.fields.keys():
            self.fields |= {name: [""] * old_rows for name in other.fields if name not in self.fields}
        for name, column in self.fields.items():
            column += other.fields.get(name) or [""] * len(other.times)
        self.times += other.times
        self.counts += other.counts
        if not in_order:
            order = sorted(range(disorder, len(self.times)), key=self.times.__getitem__)
            for numbers in (self.times, self.counts):
                numbers[disorder:] = map(numbers.__getitem__, order)
            for column in self.fields.values():
                column[disorder:] = map(column.__getitem__, order)
        if len(lines) == 1 and self.lines and self.lines[-1].sample.time <= lines[0].sample.time:
            self.lines += lines
        elif lines:
            disorder = bisect_right(self.lines, min(map(_time_of, lines)), key=_time_of)
            self.lines[disorder:] = sorted(self.lines[disorder:] + lines, key=_time_of)

    def trim(self, before: int, keep_last_words: bool = False) -> int | None:
        """Drops old rows and those over the cap. Returns the time of the newest one dropped.

        Of too many lines it keeps the onsets, which follow a pause, or else the last words, which precede one.
        """
        cut = max(bisect_left(self.times, before), len(self.times) - MAX_ROWS)
        newest_dropped = self.times[cut - 1] if cut > 0 else None
        if newest_dropped is not None:
            del self.times[:cut], self.counts[:cut]
            for column in self.fields.values():
                del column[:cut]
            del self.lines[: bisect_left(self.lines, self.times[0] if self.times else END_OF_TIME, key=_time_of)]
        if len(self.lines) > MAX_LINES:
            times = list(map(_time_of, self.lines))
            if keep_last_words:
                pauses = [(self.next_time(time) or time) - time for time in times]
            else:
                pauses = [0, *map(sub, times[1:], times)]
            self.lines = _thinned(self.lines, pauses)
        return newest_dropped


def _thinned(lines: list[Line], pauses: list[int]) -> list[Line]:
    """Keeps the first line, the newest ones, and those with the longest pauses."""
    newest = MAX_LINES // 4
    chosen = sorted(range(1, len(lines) - newest), key=pauses.__getitem__, reverse=True)[: MAX_LINES // 2]
    return [lines[0], *map(lines.__getitem__, sorted(chosen)), *lines[-newest:]]
