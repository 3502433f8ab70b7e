"""Looks for many texts in one pass."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate, repeat
from typing import NamedTuple

import hyperscan
from stringzilla import Str


class Wanted(NamedTuple):
    text: str
    number: int = 0
    """What its hits are reported as. Several texts may share one."""
    any_case: bool = False


class Matcher:
    """For one thread at a time."""

    def __init__(self, wanted: Iterable[Wanted], literal: bool = True) -> None:
        """Some hundred literals compile in 15 ms. Regular expressions take far longer."""
        texts, numbers, any_case = zip(*wanted, strict=True)
        self._database = hyperscan.Database()
        self._database.compile(
            expressions=[text.encode() for text in texts],
            ids=list(numbers),
            flags=[hyperscan.HS_FLAG_CASELESS * each for each in any_case],
            literal=literal,
        )

    def ends(self, data: bytes) -> dict[int, list[int]]:
        """Where the hits of each number end."""
        ends: dict[int, list[int]] = defaultdict(list)

        def note(number: int, _start: int, end: int, _flags: int, _context: object) -> None:
            ends[number].append(end)

        self._database.scan(data, note)
        return ends

    def rows(self, data: bytes) -> dict[int, list[int]]:
        """Which lines have hits of each number, counting from 0."""
        count = Str(data).count
        return {
            number: list(dict.fromkeys(accumulate(map(count, repeat(b"\n"), [0, *ends], ends))))
            for number, ends in self.ends(data).items()
        }

    def occurs(self, data: bytes) -> bool:
        try:
            self._database.scan(data, lambda *_: True)
        except hyperscan.ScanTerminated:
            return True
        return False
