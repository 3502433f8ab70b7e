"""Applies the patterns to the lines that the scanner picked."""

import re
from bisect import bisect_left
from dataclasses import dataclass, replace
from itertools import compress, repeat

from condor_triage.logs.block import Block, readable
from condor_triage.logs.scanner import Candidates, Lines
from condor_triage.logs.signature import Signature

MAX_FIELD = 500

_SHADOW_PREFIX = re.compile(
    r"[^(\n]*+\((?:|(?:[a-zD][^(\n]*+\(){1,6})(?:([0-9]++\.[0-9]++)|\?\.\?)\) \(([0-9]++).*+\n|.*+\n"
)
"""Matches each line once."""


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
    return found, Lines(errors, block.texts(errors))


def _apply(signature: Signature, pattern: re.Pattern[str] | None, lines: Lines, plain: bool) -> Matches:
    starts, texts = lines
    if not plain:
        texts = list(map(readable, map(str.rstrip, texts, repeat("\r"))))
    fields: dict[str, list[str]] = {}
    if pattern:
        results = list(map(pattern.search, texts))
        if not all(results):
            starts, texts = list(compress(starts, results)), list(compress(texts, results))
        if starts and pattern.groupindex:
            columns = list(zip(*map(re.Match.groups, filter(None, results), repeat("")), strict=True))
            fields = {name: list(columns[number - 1]) for name, number in pattern.groupindex.items()}
            if not signature.routine or max(map(len, texts)) > MAX_FIELD:
                fields = {name: [value[:MAX_FIELD].rstrip() for value in column] for name, column in fields.items()}
    if signature.with_job and starts:
        jobs, pids = zip(*_SHADOW_PREFIX.findall("\n".join(texts) + "\n"), strict=True)
        fields = {"job": list(jobs), "pid": list(pids)} | fields
    return Matches(starts, fields, signature.routine, signature.quoted)
