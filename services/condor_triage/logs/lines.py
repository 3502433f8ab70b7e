"""Those lines of a block that may matter, and how patterns are applied to them.

A storm says the same few things over and over, with other numbers. There each line comes with its shape, which is
its text with every digit as 0, and each shape is looked at only once.
"""

import re
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from io import BytesIO
from itertools import accumulate, chain, compress, count
from typing import TypeVar

from stringzilla import translate

from condor_triage.logs.block import MAX_LINE, Block, readable

LINE_END = 200
"""Of the bytes that patterns see, so many are from the end of a longer line: the daemon closes a user's text there."""
ZEROS = bytes.maketrans(b"123456789", b"0" * 9)

Item = TypeVar("Item")
Fields = dict[str, list[str]]
_NOT_A_LITERAL_DIGIT = re.compile(r"\{\d*,?\d*\}|0-9|\(\?P<\w+>")


@dataclass
class Lines:
    """In order. Their texts are redacted."""

    block: Block
    starts: list[int]
    shapes: list[bytes] | None = None
    """Only for lines that stand in the block as patterns see them: in ASCII, whole and without secrets."""

    @cached_property
    def raw(self) -> list[bytes]:
        return self._whole if self.longest <= MAX_LINE else list(map(_shortened, self._whole))

    @cached_property
    def texts(self) -> list[str]:
        if self.distinct_data.isascii() and b"\r" not in self.distinct_data:
            return list(map(bytes.decode, self.raw))
        return list(map(_text, self.raw))

    @cached_property
    def distinct(self) -> list[bytes]:
        """Enough to look at for anything but digits."""
        return list(set(self.shapes)) if self.shapes else self.raw

    @cached_property
    def distinct_data(self) -> bytes:
        return as_data(self.distinct)

    @cached_property
    def longest(self) -> int:
        """Before any is shortened."""
        return max(map(len, self.distinct if self.shapes else self._whole), default=0)

    @cached_property
    def _whole(self) -> list[bytes]:
        return self.block.lines(self.starts)

    def where(self, wanted: Sequence[object]) -> "Lines":
        if all(wanted):
            return self
        shapes = self.shapes and list(compress(self.shapes, wanted))
        return Lines(self.block, list(compress(self.starts, wanted)), shapes)

    def rows(self, rows: list[int]) -> "Lines":
        if len(rows) == len(self.starts):
            return self
        return Lines(self.block, picked(self.starts, rows), self.shapes and picked(self.shapes, rows))

    def holding(self, words: bytes) -> "Lines":
        return self.where([line.find(words) >= 0 for line in self.raw])

    def each(self, question: Callable[[str], Item], by_shape: bool = True) -> list[Item]:
        """The answers to a slow question. It is asked once for each shape, unless it tells digits apart."""
        alike = (self.shapes or as_data(self.raw).translate(ZEROS).split(b"\n")[:-1]) if by_shape else self.raw
        examples = dict(zip(alike, self.starts, strict=True))
        texts = Lines(self.block, list(examples.values())).texts
        answers = dict(zip(examples, map(question, texts), strict=True))
        return list(map(answers.__getitem__, alike))

    def search(self, pattern: re.Pattern[str]) -> tuple["Lines", Fields]:
        """Those that match, and their fields by column."""
        if self.shapes and is_blind_to_digits(pattern.pattern):
            return self._search_shapes(pattern, self.shapes)
        results = list(map(pattern.search, self.texts))
        found = list(filter(None, results))
        fields = {name: [match[group] or "" for match in found] for name, group in pattern.groupindex.items()}
        if len(found) == len(results):
            return self, fields
        lines = self.where(results)
        lines.texts = list(compress(self.texts, results))  # for a further search
        return lines, fields

    def _search_shapes(self, pattern: re.Pattern[str], shapes: list[bytes]) -> tuple["Lines", Fields]:
        results = zip(self.distinct, map(pattern.search, map(_text, self.distinct)), strict=True)
        matches = {shape: match for shape, match in results if match}
        lines = self
        if len(matches) < len(self.distinct):
            lines = self.where(list(map(matches.__contains__, shapes))) if matches else Lines(self.block, [])
        fields, shapes, text = {}, lines.shapes or [], self.block.as_written
        for name in pattern.groupindex:
            values = {shape: match[name] or "" for shape, match in matches.items()}
            if any("0" in value for value in values.values()):
                spans = {shape: match.span(name) for shape, match in matches.items()}
                places = zip(lines.starts, map(spans.__getitem__, shapes), strict=True)
                fields[name] = [text[line + start : line + end] for line, (start, end) in places]
            elif len(only := set(values.values())) == 1:
                fields[name] = [*only] * len(shapes)
            else:
                fields[name] = list(map(values.__getitem__, shapes))
        return lines, fields


class Shapes:
    """All lines of a block, by shape."""

    def __init__(self, block: Block) -> None:
        self._block, known = block, _Known()
        self._shapes = list(map(known.__getitem__, BytesIO(translate(block.data, ZEROS))))
        self.distinct = list(known.values())
        sizes = {shape: len(shape) + 1 for shape in self.distinct}
        self._starts = [0, *accumulate(map(sizes.__getitem__, self._shapes))][:-1]

    def lines(self, rows: list[int]) -> Lines:
        """Those that have one of these `distinct` shapes."""
        wanted, starts, shapes = picked(self.distinct, rows), self._starts, self._shapes
        if len(wanted) < len(self.distinct):
            own = sorted(chain.from_iterable(map(self._rows.__getitem__, wanted)))
            starts, shapes = picked(starts, own), picked(shapes, own)
        as_seen = max(map(len, wanted)) <= MAX_LINE and all(map(bytes.isascii, wanted))
        return Lines(self._block, starts, shapes if as_seen and not self._block.has_secrets(starts) else None)

    @cached_property
    def _rows(self) -> dict[bytes, list[int]]:
        rows: dict[bytes, list[int]] = {shape: [] for shape in self.distinct}
        deque(map(list.append, map(rows.__getitem__, self._shapes), count()), 0)
        return rows


class _Known(dict[bytes, bytes]):
    """Makes equal lines one object, which is then hashed once."""

    def __missing__(self, line: bytes) -> bytes:
        return self.setdefault(line, line[:-1])


@cache
def is_blind_to_digits(pattern: str) -> bool:
    """Then it finds its fields at the same places in all lines of one shape."""
    return not re.search(r"\d|\(\?P=", _NOT_A_LITERAL_DIGIT.sub("", pattern))


def as_data(lines: list[bytes], ending: bytes = b"") -> bytes:
    """For a scan, with `ending` added to each."""
    return (ending + b"\n").join([*lines, b""])


def picked(items: list[Item], rows: Iterable[int]) -> list[Item]:
    return [items[row] for row in rows]


def _text(line: bytes) -> str:
    return readable(line.rstrip(b"\r"))


def _shortened(line: bytes) -> bytes:
    return line if len(line) <= MAX_LINE else line[: MAX_LINE - LINE_END] + line[-LINE_END:]
