"""Applies the patterns to the lines that the scanner picked."""

import re
from bisect import bisect_left
from dataclasses import dataclass
from itertools import compress, repeat
from operator import itemgetter

from condor_triage.logs.block import Block, readable
from condor_triage.logs.redaction import redact
from condor_triage.logs.scanner import Candidates, Wording

MAX_LINE = 4096
"""Patterns see this many bytes of a line, which bounds the time that any of them can take."""
MAX_FIELD = 500

_SHADOW_PREFIX = re.compile(r"(?:.{0,120}?\((?:(\d+\.\d+)|\?\.\?)\) \((\d+)(?:>\d+)?\):)?")


@dataclass
class Matches:
    """The lines of a block that match one name, in order, with their fields by column."""

    lines: list[int]
    fields: dict[str, list[str]]
    routine: bool = False

    def between(self, start: int, end: int) -> "Matches":
        rows = slice(bisect_left(self.lines, start), bisect_left(self.lines, end))
        return Matches(self.lines[rows], {name: column[rows] for name, column in self.fields.items()}, self.routine)

    def united(self, other: "Matches") -> "Matches":
        """A line that both have keeps its fields from this one."""
        lines = other.lines + self.lines
        order = sorted(dict(zip(lines, range(len(lines)), strict=True)).values(), key=lines.__getitem__)
        columns = {name: other._column(name) + self._column(name) for name in self.fields | other.fields}
        fields = {name: list(map(column.__getitem__, order)) for name, column in columns.items()}
        return Matches(list(map(lines.__getitem__, order)), fields, self.routine and other.routine)

    def _column(self, name: str) -> list[str]:
        return self.fields.get(name) or [""] * len(self.lines)


def find_matches(block: Block, candidates: Candidates) -> tuple[dict[str, Matches], list[int]]:
    """Matches by name, and the lines that look like errors and match nothing.

    Redacts the block's lines first, so that nothing taken from them later can hold a secret.
    """
    for index in candidates.secrets:
        block.lines[index] = redact(block.lines[index])
    plain = block.data.isascii() and b"\r" not in block.data
    found: dict[str, Matches] = {}
    for wording, lines in candidates.anchored:
        matches, name = _apply(wording, block, lines, plain), wording.signature.name
        if matches.lines:
            found[name] = found[name].united(matches) if name in found else matches
    errors = candidates.errors
    if errors:
        unmatched = set(errors).difference(*(matches.lines for matches in found.values()))
        errors = list(filter(unmatched.__contains__, errors))
    return found, errors


def _apply(wording: Wording, block: Block, lines: list[int], plain: bool) -> Matches:
    signature, pattern = wording.signature, wording.pattern
    if not (pattern or signature.with_job):
        return Matches(lines, {}, signature.routine)
    texts = list(map(itemgetter(slice(MAX_LINE)), map(block.lines.__getitem__, lines)))
    if not plain:
        texts = list(map(readable, map(str.rstrip, texts, repeat("\r"))))
    fields: dict[str, list[str]] = {}
    if pattern:
        results = list(map(pattern.search, texts))
        if not all(results):
            lines, texts = list(compress(lines, results)), list(compress(texts, results))
        if lines and pattern.groupindex:
            columns = list(zip(*map(re.Match.groups, filter(None, results), repeat("")), strict=True))
            fields = {name: _capped(columns[number - 1]) for name, number in pattern.groupindex.items()}
    if signature.with_job and lines:
        prefixes = filter(None, map(_SHADOW_PREFIX.match, texts))
        jobs, pids = zip(*map(re.Match.groups, prefixes, repeat("")), strict=True)
        fields = {"job": list(jobs), "pid": list(pids)} | fields
    return Matches(lines, fields, signature.routine)


def _capped(column: tuple[str, ...]) -> list[str]:
    return list(column) if max(map(len, column)) <= MAX_FIELD else [value[:MAX_FIELD] for value in column]
