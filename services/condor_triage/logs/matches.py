"""Applies the patterns to the lines that the scanner picked."""

import re
from bisect import bisect_left
from dataclasses import dataclass, replace
from itertools import compress, repeat

from condor_triage.logs.block import Block, Lines, readable
from condor_triage.logs.scanner import Candidates
from condor_triage.logs.signature import Signature

MAX_FIELD = 500

_SHADOW_PREFIX = re.compile(
    r"[^(]*+\((?:|(?:[a-zD][^(]*+\(){1,6})(?:(?P<job>[0-9]++\.[0-9]++)|\?\.\?)\) \((?P<pid>[0-9]++)|"
)
"""Matches every line, if only with nothing."""


@dataclass
class Matches:
    """The lines of a block that match one name, in order, with their fields by column."""

    lines: list[int]
    fields: dict[str, list[str]]
    routine: bool = False
    quoted: bool = True

    def between(self, start: int, end: int) -> "Matches":
        rows = slice(bisect_left(self.lines, start), bisect_left(self.lines, end))
        if rows == slice(0, len(self.lines)):
            return self
        return replace(
            self, lines=self.lines[rows], fields={name: column[rows] for name, column in self.fields.items()}
        )

    def united(self, other: "Matches") -> "Matches":
        """A line that both have keeps its fields from this one."""
        lines = other.lines + self.lines
        order = sorted(dict(zip(lines, range(len(lines)), strict=True)).values(), key=lines.__getitem__)
        columns = {name: other._column(name) + self._column(name) for name in self.fields | other.fields}
        fields = {name: list(map(column.__getitem__, order)) for name, column in columns.items()}
        return Matches(list(map(lines.__getitem__, order)), fields, self.routine and other.routine, self.quoted)

    def _column(self, name: str) -> list[str]:
        return self.fields.get(name) or [""] * len(self.lines)


def find_matches(block: Block, candidates: Candidates) -> tuple[dict[str, Matches], Lines]:
    """Matches by name, and the lines that look like errors and match nothing."""
    found: dict[str, Matches] = {}
    for signature, pattern, lines in candidates.anchored:
        matches, name = _apply(signature, pattern, lines, block.is_plain), signature.name
        if matches.lines:
            found[name] = found[name].united(matches) if name in found else matches
    if errors := candidates.errors:
        errors = sorted(set(errors).difference(*(item.lines for item in found.values())))
    return found, block.lines(errors)


def _apply(signature: Signature, pattern: re.Pattern[str] | None, lines: Lines, plain: bool) -> Matches:
    starts, texts = lines.starts, lines.texts
    if not plain:
        texts = list(map(readable, map(str.rstrip, texts, repeat("\r"))))
    fields: dict[str, list[str]] = {}
    if pattern:
        results = list(map(pattern.search, texts))
        if not all(results):
            starts, texts = list(compress(starts, results)), list(compress(texts, results))
        fields = _columns(pattern, results)
        if fields and (not signature.routine or lines.longest > MAX_FIELD):
            fields = {name: [value[:MAX_FIELD].rstrip() for value in column] for name, column in fields.items()}
    if signature.with_job:
        fields = _columns(_SHADOW_PREFIX, list(map(_SHADOW_PREFIX.match, texts))) | fields
    return Matches(starts, fields, signature.routine, signature.quoted)


def _columns(pattern: re.Pattern[str], results: list[re.Match[str] | None]) -> dict[str, list[str]]:
    return {name: [match[group] or "" for match in results if match] for name, group in pattern.groupindex.items()}
