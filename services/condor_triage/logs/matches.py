"""Applies the patterns to the lines that the scanner picked."""

import re
from bisect import bisect_left
from dataclasses import dataclass, replace
from itertools import accumulate, chain, compress, pairwise, starmap

from condor_triage.logs.lines import Fields, Lines, picked
from condor_triage.logs.scanner import Candidates
from condor_triage.logs.signature import Signature
from condor_triage.logs.templates import looks_like_error
from condor_triage.logs.user_text import MAY_GIVE_REASON, before_reason

MAX_FIELD = 500

_SHADOW_PREFIX = re.compile(
    r"[^(]*+\((?:|(?:[a-zD][^(]*+\(){1,6})(?:(?P<job>[0-9]++\.[0-9]++)|\?\.\?)\) \((?P<pid>[0-9]++)|"
)
"""Matches every line, if only with nothing."""


@dataclass
class Matches:
    """The lines of a block that match one name, in order, with their fields by column."""

    lines: list[int]
    fields: Fields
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
        fields = {name: picked(column, order) for name, column in columns.items()}
        return Matches(picked(lines, order), fields, self.routine and other.routine, self.quoted)

    def _column(self, name: str) -> list[str]:
        return self.fields.get(name) or [""] * len(self.lines)


def find_matches(candidates: Candidates) -> tuple[dict[str, Matches], Lines]:
    """Matches by name, and the lines that look like errors and match nothing."""
    found: dict[str, Matches] = {}
    for signature, pattern, lines in candidates.anchored:
        matches, name = _apply(signature, pattern, lines), signature.name
        if matches.lines:
            found[name] = found[name].united(matches) if name in found else matches
    errors, matched = candidates.errors, [item.lines for item in found.values()]
    if not errors.starts or errors.starts in matched:  # as in a storm
        return found, Lines(errors.block, [])
    unmatched = set(errors.starts).difference(*matched)
    return found, errors.where(list(map(unmatched.__contains__, errors.starts)))


def own_errors(errors: Lines, leads: list[int]) -> Matches:
    """With the daemon's part of each as `text`. A user's words make no line an error."""
    if not leads:
        return Matches(errors.starts, {"text": errors.texts})
    texts = dict(zip(errors.starts, errors.texts, strict=True))
    with_leads = errors.where(list(map(set(leads).__contains__, errors.starts)))
    for line in compress(with_leads.starts, with_leads.each(MAY_GIVE_REASON.search)):
        texts[line] = before_reason(texts[line])
        if not looks_like_error(texts[line]):
            del texts[line]
    return Matches(list(texts), {"text": list(texts.values())})


def _apply(signature: Signature, pattern: re.Pattern[str] | None, lines: Lines) -> Matches:
    fields: Fields = {}
    if pattern:
        is_long = lines.longest > MAX_FIELD
        lines, fields = lines.search(pattern)
        if is_long:
            fields = {name: [value[:MAX_FIELD] for value in column] for name, column in fields.items()}
        if is_long or not signature.routine:
            fields = {name: list(map(str.rstrip, column)) for name, column in fields.items()}
    if signature.with_job:
        fields = lines.search(_SHADOW_PREFIX)[1] | fields
    return Matches(lines.starts, fields, signature.routine, signature.quoted)
