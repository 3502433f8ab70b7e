"""A storm says the same few things over and over, with other numbers. Each such shape is looked at only once."""

import re
from collections import deque
from collections.abc import Callable
from functools import cache
from itertools import accumulate, chain, count, repeat
from operator import add, getitem
from typing import cast

from condor_triage.logs.block import MAX_LINE, Block, Lines

ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_cut = cast(Callable[[str, slice], str], getitem)
_NOT_A_LITERAL_DIGIT = re.compile(r"\{\d*,?\d*\}|0-9|\(\?P<\w+>")


class Shapes:
    """The lines of a block by their shape, which is their text with every digit as 0."""

    def __init__(self, block: Block) -> None:
        shapes = block.data.translate(ZEROS).decode("latin-1").split("\n")[:-1]
        first_of: dict[str, str] = {}
        self._shapes = list(map(first_of.setdefault, shapes, shapes))  # equal ones are now one object
        self._block = block
        self.distinct = list(first_of)
        self.repeats = len(shapes) / len(self.distinct)

    def sort(self) -> None:
        self._rows: dict[str, list[int]] = {shape: [] for shape in self.distinct}
        deque(map(list.append, map(self._rows.__getitem__, self._shapes), count()), 0)
        self._starts = [0, *accumulate(map(add, map(len, self._shapes), repeat(1)))][:-1]
        self._texts = self._block.text.split("\n")[:-1]

    def lines(self, shapes: list[str]) -> Lines:
        """Not redacted."""
        longest = max(map(len, shapes))
        lines = Lines(self._starts, self._texts, longest, self._shapes)
        if len(shapes) < len(self.distinct):
            lines = lines.pick(sorted(chain.from_iterable(map(self._rows.__getitem__, shapes))))
        return lines if longest <= MAX_LINE else self._block.lines(lines.starts)


@cache
def is_blind_to_digits(pattern: str) -> bool:
    """Then it finds its fields at the same places in all lines of one shape."""
    return not re.search(r"\d|\(\?P=", _NOT_A_LITERAL_DIGIT.sub("", pattern))


def search(pattern: re.Pattern[str], lines: Lines) -> tuple[Lines, dict[str, list[str]]]:
    """The lines that match, and their fields by column."""
    assert lines.shapes is not None
    matches = {shape: match for shape in set(lines.shapes) if (match := pattern.search(shape))}
    lines = lines.where(list(map(matches.__contains__, lines.shapes)))
    fields = {}
    for name in pattern.groupindex:
        values = {shape: match[name] or "" for shape, match in matches.items()}
        if any("0" in value for value in values.values()):
            places = {shape: slice(*match.span(name)) for shape, match in matches.items()}
            fields[name] = list(map(_cut, lines.texts, map(places.__getitem__, lines.shapes or ())))
        else:
            fields[name] = list(map(values.__getitem__, lines.shapes or ()))
    return lines, fields
