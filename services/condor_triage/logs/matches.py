"""Applies the patterns to the lines that the scanner picked."""

import re
from bisect import bisect_left
from dataclasses import dataclass, replace
from itertools import accumulate, chain, pairwise, repeat, starmap

from condor_triage.logs import shapes
from condor_triage.logs.block import Block, Lines, readable
from condor_triage.logs.scanner import Candidates
from condor_triage.logs.signature import Signature
from condor_triage.logs.templates import looks_like_error
from condor_triage.logs.user_text import before_reason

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

    def parted(self, ranges: list[range]) -> tuple["Matches", "Matches"]:
        """Those outside of these ascending ranges, and those inside."""
        rows = self._rows(ranges)
        return self._only(rows[::2]), self._only(rows[1::2])

    def share_in(self, ranges: list[range]) -> float:
        return sum(rows.stop - rows.start for rows in self._rows(ranges)[1::2]) / max(len(self.lines), 1)

    def _rows(self, ranges: list[range]) -> list[slice]:
        """Outside and inside, in turns."""
        edges = (bisect_left(self.lines, edge) for each in ranges for edge in (each.start, each.stop))
        return list(starmap(slice, pairwise([0, *accumulate(edges, max), len(self.lines)])))

    def _only(self, rows: list[slice]) -> "Matches":
        fields = {
            name: list(chain.from_iterable(map(column.__getitem__, rows))) for name, column in self.fields.items()
        }
        return replace(self, lines=list(chain.from_iterable(map(self.lines.__getitem__, rows))), fields=fields)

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
    errors, matched = candidates.errors, [item.lines for item in found.values()]
    unmatched = block.lines([] if not errors or errors in matched else sorted(set(errors).difference(*matched)))
    if candidates.leads and unmatched.starts:
        texts = list(map(before_reason, unmatched.texts))
        unmatched = unmatched._replace(texts=texts).where(list(map(looks_like_error, texts)))
    return found, unmatched


def _apply(signature: Signature, pattern: re.Pattern[str] | None, lines: Lines, plain: bool) -> Matches:
    if not plain:
        lines = lines._replace(texts=list(map(readable, map(str.rstrip, lines.texts, repeat("\r")))))
    fields: dict[str, list[str]] = {}
    if pattern:
        lines, fields = _search(pattern, lines)
        if not signature.routine or lines.longest > MAX_FIELD:
            fields = {name: [value[:MAX_FIELD].rstrip() for value in column] for name, column in fields.items()}
    if signature.with_job:
        fields = _search(_SHADOW_PREFIX, lines)[1] | fields
    return Matches(lines.starts, fields, signature.routine, signature.quoted)


def _search(pattern: re.Pattern[str], lines: Lines) -> tuple[Lines, dict[str, list[str]]]:
    if lines.shapes and shapes.is_blind_to_digits(pattern.pattern):
        return shapes.search(pattern, lines)
    results = list(map(pattern.search, lines.texts))
    fields = {name: [match[group] or "" for match in results if match] for name, group in pattern.groupindex.items()}
    return lines.where(results), fields
