"""Some lines of a log, cut into runs of lines that share a second."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from itertools import accumulate, chain, compress, count, pairwise, product, repeat
from operator import gt, ne, sub

from stringzilla import Str

from condor_triage.logs.redaction import REDACTED, Secret
from condor_triage.logs.stamps import MAY_BE_STAMP, Calendar

MAX_LINE = 4096
"""Patterns see this many bytes of a line, which bounds the time that any of them can take."""
USUAL_WIDTH = len("01/02/27 06:16:55")
QUARTER_HOUR = 900
"""Zones change their offset only on one."""
_DIGITS = [b"%02d" % number for number in range(100)]
# The end of a stamp, as seconds: "07" of an epoch time, or "16:55".
_ENDINGS = dict(zip(_DIGITS, count())) | dict(zip(map(b":".join, product(_DIGITS[:60], repeat=2)), count()))


class Block:
    """Never split into lines or decoded whole: a line is known by the position in `data` at which it starts."""

    def __init__(self, data: bytes, calendar: Calendar, previous: int | None, breaks: Sequence[int] = ()) -> None:
        """`previous` is the time of the line above. `breaks` are positions where a line break is missing."""
        self.size = len(data)
        self._added = [position + number for number, position in enumerate(breaks)]
        if breaks:
            data = b"\n".join(data[start:end] for start, end in pairwise([0, *breaks, len(data)]))
        self.data = data if data.endswith(b"\n") else data + b"\n"
        self.end = len(self.data)
        # These take a half to a quarter of the time of `data`'s own.
        view = Str(self.data)
        self._find: Callable[[bytes, int], int] = view.find
        self._rfind: Callable[[bytes, int, int], int] = view.rfind
        self._count: Callable[[bytes, int, int], int] = view.count
        self.run_starts: list[int] = []
        """Where each run begins, and where the last one ends. Lines without a header belong to the run above."""
        self.run_lines: list[int] = []
        """How many lines lie before each of those positions."""
        self.run_times: list[int] = []
        self.in_order = True
        self.stamped = False
        self.all_clocks = True
        """No stamp is an epoch time, or otherwise without colons."""
        self._redacted: dict[int, bytes] = {}
        self._calendar, self._previous = calendar, previous
        self.read_stamps()

    def read_stamps(self, without: Sequence[range] = ()) -> None:
        """A stamp is read in the light of the one above, so one that proves false can have misled later ones."""
        width = USUAL_WIDTH
        while (needed := self._find_runs(width, without)) > width:
            width = needed

    def lines_at(self, positions: list[int]) -> list[int]:
        """The lines, once each, that hold these ascending positions."""
        rfind = self._rfind
        others = [
            found + 1 for before, position in pairwise(positions) if (found := rfind(b"\n", before, position)) >= 0
        ]
        return [rfind(b"\n", 0, positions[0]) + 1, *others]

    def line_before(self, position: int) -> int:
        return self._rfind(b"\n", 0, max(position - 1, 0)) + 1

    def line_after(self, position: int) -> int:
        return self._find(b"\n", position) + 1

    def lines_after(self, positions: list[int]) -> list[int]:
        return [position + 1 for position in map(self._find, repeat(b"\n"), positions)]

    def redact(self, lines: list[int], secret: Secret) -> None:
        """From now on these lines are given out without it."""
        for line, raw in zip(lines, self.lines(lines), strict=True):
            if (redacted := secret.taken_from(raw.decode("latin-1")).encode("latin-1")) != raw:
                self._redacted[line] = redacted

    def hide(self, lines: range) -> None:
        """From now on nothing of these lines is given out."""
        line = lines.start
        while line < lines.stop:
            self._redacted[line], line = REDACTED.encode(), self.line_after(line)

    def between(self, start: int, end: int) -> bytes:
        """Whole lines, uncut and without their secrets."""
        pieces = []
        for line in sorted(filter(range(start, end).__contains__, self._redacted)):
            pieces += [self.data[start:line], self._redacted[line], b"\n"]
            start = self.line_after(line)
        return b"".join([*pieces, self.data[start:end]])

    def has_secrets(self, lines: list[int]) -> bool:
        return bool(self._redacted) and not self._redacted.keys().isdisjoint(lines)

    def lines(self, starts: list[int]) -> list[bytes]:
        """Without their secrets and line breaks."""
        data, find = self.data, self._find
        lines = [data[start : find(b"\n", start)] for start in starts]
        return list(map(self._redacted.get, starts, lines)) if self._redacted else lines

    def line(self, start: int) -> bytes:
        return self._redacted.get(start) or self.data[start : self._find(b"\n", start)]

    def text_of(self, line: int) -> str:
        return readable(self.line(line))

    @cached_property
    def as_written(self) -> str:
        """With its secrets, and in Latin-1, so that a character is a byte."""
        return self.data.decode("latin-1")

    def time_of(self, line: int) -> int:
        return self.run_times[self.run_of(line)]

    def times_of(self, lines: list[int]) -> list[int]:
        """`lines` ascend. Whichever of lines and runs is far fewer is looked up among the other."""
        starts, run_times = self.run_starts, self.run_times
        if len(lines) > 8 * len(starts):
            rows = list(map(bisect_left, repeat(lines), starts))
            return list(chain.from_iterable(map(repeat, run_times, map(sub, rows[1:], rows))))
        if len(starts) > 8 * len(lines):
            return [run_times[following - 1] for following in map(bisect_right, repeat(starts), lines)]
        times, runs, end = [], zip(starts[1:], run_times, strict=True), 0
        for line in lines:
            while line >= end:
                end, time = next(runs)
            times.append(time)
        return times

    def set_runs(self, starts: list[int], times: list[int]) -> None:
        """As in `run_starts` and `run_times`. Neighbours of one time become one run."""
        self.in_order = all(map(gt, times[1:], times))
        if not self.in_order:
            differs = [True, *map(ne, times[1:], times), True]
            starts, times = list(compress(starts, differs)), list(compress(times, differs))
            self.in_order = times == sorted(times)
        self.run_starts, self.run_times = starts, times
        self.run_lines = [0, *accumulate(map(self._count, repeat(b"\n"), starts, starts[1:]))]

    def ignore_stamps(self, line: int, end: int, unless: range) -> None:
        """The lines after this one, up to `end`, take the time of the one above, `unless` their own is in a range."""
        first, stop = self.run_of(line) + 1, bisect_left(self.run_starts, end)
        if all(map(unless.__contains__, self.run_times[first:stop])):
            return
        if self.run_starts[stop] != end:  # a run goes on past the end
            self.run_lines.insert(stop, self.lines_before(end))
            self.run_starts.insert(stop, end)
            self.run_times.insert(stop, self.run_times[stop - 1])
        for run in range(first, stop):
            if self.run_times[run] not in unless:
                self.run_times[run] = self.run_times[run - 1]
        self.in_order = self.run_times == sorted(self.run_times)

    def run_of(self, position: int) -> int:
        return bisect_right(self.run_starts, position) - 1

    def lines_before(self, position: int) -> int:
        run = bisect_right(self.run_starts, position) - 1
        return self.run_lines[run] + self._count(b"\n", self.run_starts[run], position)

    def bytes_before(self, position: int) -> int:
        """As they are in the file."""
        return min(position - bisect_left(self._added, position), self.size)

    def place_of(self, position: int) -> tuple[int, int]:
        """The bytes and lines before a position, as they are in the file."""
        added = bisect_left(self._added, position) if self._added else 0
        return min(position - added, self.size), self.lines_before(position) - added

    def _find_runs(self, width: int, without: Sequence[range]) -> int:
        """Gives up at a stamp that is wider than `width`, and returns how wide that is."""
        data, calendar, last = self.data, self._calendar, self._previous
        starts = [0, *map(re.Match.end, _pieces(width).finditer(data))]
        for lines in without:
            starts[bisect_left(starts, lines.start) : bisect_right(starts, lines.stop)] = [lines.stop]
        times: list[int] = []
        # The calendar is slow. It is asked again only when more than the end of the stamp has changed.
        opening, right, base, passed, limit, seconds_of = b"", 0, 0, 0, 0, _ENDINGS.get
        for start in starts[:-1]:
            if passed <= (seconds := seconds_of(data[start : start + right].removeprefix(opening), -1)) < limit:
                last, passed = base + seconds, seconds
            elif stamp := calendar.read((line := data[start : self.line_after(start)]).decode("latin-1"), last):
                if stamp.width > width:
                    return stamp.width
                last, right = stamp.time, stamp.seconds_at + 2
                is_clock = line[right - 3] == line[right - 6] == ord(":")
                self.all_clocks &= is_clock
                left = right - 5 if is_clock else right - 2
                opening, passed = line[:left], _ENDINGS.get(line[left:right], 0)
                base, limit = last - passed, (passed // QUARTER_HOUR + 1) * QUARTER_HOUR * (stamp.width == right)
            elif last is None:
                continue
            times.append(last)
        self.stamped = right > 0
        # Lines above a log's first stamp take its time.
        times[:0] = (times[:1] or [calendar.near]) * (len(starts) - 1 - len(times))
        self.set_runs(starts, times)
        return width


@cache
def _pieces(width: int) -> re.Pattern[bytes]:
    """A line, and those after it that agree with it in their first `width` characters or have no stamp.

    This is what keeps Python from seeing each line. The last repeat is bounded because each takes memory.
    """
    agreeing, usual_stamp = r".*+\n(?:\1.*+\n)*+", r".{14}:"  # the second only for speed
    others = rf"(?:(?!{usual_stamp}|{MAY_BE_STAMP}){agreeing}){{0,2000}}"
    return re.compile(rf"(.{{{width}}})?+{agreeing}(?:(?={usual_stamp})|{others})".encode())


def readable(data: bytes) -> str:
    return data.decode("utf-8", "replace")
