"""A stretch of a log, cut into lines and into runs of lines that share a second."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate, chain, compress, count, repeat
from operator import add, itemgetter, ne

from condor_triage.logs.stamps import Calendar

USUAL_WIDTH = len("01/02/27 06:16:55")
_TWO_DIGITS = {f"{number:02}": number for number in range(100)}


class Block:
    """Every step over all lines is a `map`, which runs in C; Python itself only sees each new second.

    Lines are Latin-1, so that a character is a byte. `readable` turns the few that are kept into real text.
    """

    def __init__(self, data: bytes, calendar: Calendar, previous: int | None) -> None:
        self.data = data
        self.lines = data.decode("latin-1").removesuffix("\n").split("\n")
        self.offsets = [0, *map(add, accumulate(map(len, self.lines)), count(1))]
        """Where each line starts, and where the last one ends."""
        self.offsets[-1] = len(data)
        self.run_starts: list[int] = []
        """The first line of each run. Lines without a header belong to the run above."""
        self.run_times: list[int] = []
        self.stamped = False
        width = USUAL_WIDTH
        while (needed := self._find_runs(calendar, previous, width)) > width:
            width = needed

    def lines_at(self, ends: Iterable[int]) -> list[int]:
        """The lines, once each, in which matches end."""
        return list(dict.fromkeys(map(bisect_right, repeat(self.offsets[1:]), map(add, ends, repeat(-1)))))

    def times_of(self, lines: Iterable[int]) -> list[int]:
        return list(map(self.run_times.__getitem__, map(bisect_right, repeat(self.run_starts[1:]), lines)))

    def _find_runs(self, calendar: Calendar, previous: int | None, width: int) -> int:
        """Looks only at lines that differ from the one above within `width`. Gives up at a stamp wider than that."""
        heads = list(map(itemgetter(slice(width)), self.lines))
        starts: list[int] = []
        times: list[int] = []
        minute, base, cut, last = "", 0, 0, previous
        for index in compress(count(), map(ne, heads, chain([None], heads))):
            head = heads[index]
            if head[:cut] == minute and cut and (second := _TWO_DIGITS.get(head[cut : cut + 2])) is not None:
                time = base + second
            elif stamp := calendar.read(self.lines[index], last):
                time, cut = stamp.time, stamp.seconds_at
                if cut + 2 > width:
                    return cut + 2
                minute, base = head[:cut], time - int(head[cut : cut + 2])
            else:
                continue
            if time != last or not times:
                starts.append(index)
                times.append(time)
                last = time
        self.stamped = bool(times)
        if previous is None:
            starts[:1], times[:1] = [0], times[:1] or [calendar.near]
        elif starts[:1] != [0]:
            starts.insert(0, 0)
            times.insert(0, previous)
        self.run_starts, self.run_times = starts, times
        return width


def readable(text: str) -> str:
    return text if text.isascii() else text.encode("latin-1").decode(errors="replace")
