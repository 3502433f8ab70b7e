"""Finds, in one pass over a block, the lines that hold any signature's anchor."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import repeat
from operator import contains, itemgetter

import hyperscan

from condor_triage.logs import redaction, templates, user_text
from condor_triage.logs.block import MAX_LINE, Block, Lines, readable
from condor_triage.logs.run_together import SECOND_CLOCK, SECOND_STAMP
from condor_triage.logs.shapes import ZEROS, Shapes
from condor_triage.logs.signature import Signature

STORM_SAMPLE = 8192
"""A block is a storm if so many bytes from its middle have as many hits as lines, and its lines repeat."""
STORM_REPEATS = 8
NO_USERS_TEXT = ("master", "failure_note")

_SECRET, _ERROR, _LEAD, _FIRST_ANCHOR = range(4)


@dataclass
class Candidates:
    anchored: list[tuple[Signature, re.Pattern[str] | None, Lines]]
    by_anchor: list[Lines]
    """Also those where the anchor is a user's."""
    errors: list[int]
    """Lines that look like errors. In a storm most have a signature too, so their text is not taken twice."""
    leads: list[int]
    """Lines in which a user's text begins."""


class Scanner:
    """Holds one matcher for each daemon, compiled when first needed. For one thread at a time."""

    def __init__(self, signatures: Iterable[Signature]) -> None:
        self.signatures = tuple(dict.fromkeys(signatures))
        self._matcher = cache(lambda daemon: _Matcher(self.signatures, daemon))
        self._second_stamps = cache(_compiled)

    @cached_property
    def version(self) -> str:
        """Equal for equal sets of signatures."""
        return hashlib.sha256("".join(sorted(map(repr, self.signatures))).encode()).hexdigest()[:12]

    def is_urgent(self, data: bytes, daemon: str) -> bool:
        """Whether it may hold a line that a rule must see at once, or a user's text, which is judged by its arrival."""
        matcher = self._matcher(daemon)
        return not matcher.urgent.isdisjoint(_scan(matcher.for_lines, data))

    def candidates(self, block: Block, daemon: str) -> Candidates:
        """Redacts the block first, so that nothing taken from it later can hold a secret."""
        matcher = self._matcher(daemon)
        by_shape = _storm_hits(block, matcher)
        if by_shape is None:
            starts = {number: block.lines_at(ends) for number, ends in _scan(matcher.for_lines, block.data).items()}
        else:
            starts = {number: lines.starts for number, lines in by_shape.items()}
        if secrets := starts.pop(_SECRET, []):
            block.redact(secrets)
        errors, leads = starts.pop(_ERROR, []), starts.pop(_LEAD, [])
        anchored, by_anchor = [], []
        for number, found in starts.items():
            lines = by_shape[number] if by_shape and block.is_plain else block.lines(found)
            anchor, signatures = matcher.anchored[number - _FIRST_ANCHOR]
            if lines.longest > MAX_LINE or not block.is_plain or (by_shape and any(map(str.isdigit, anchor))):
                # It may have been cut off or redacted, or have other digits.
                lines = lines.where(list(map(contains, lines.texts, repeat(anchor))))
            by_anchor.append(lines)
            quoted = self._after_quotes(lines, anchor) if daemon not in NO_USERS_TEXT else []
            for place, signature in signatures:
                pattern = matcher.pattern_of(signature)
                false = {
                    row for row in quoted if not user_text.is_daemons(signature, pattern, readable(lines.texts[row]))
                }
                own = lines.where([row not in false for row in range(len(lines.starts))]) if false else lines
                anchored.append((place, signature, pattern, own))
        return Candidates([item[1:] for item in sorted(anchored, key=itemgetter(0))], by_anchor, errors, leads)

    def maybe_run_together(self, block: Block, groups: list[Lines]) -> list[int]:
        """Lines that may be two. Looking at the whole block would take three times the scan's time."""
        database = self._second_stamps(SECOND_CLOCK if block.all_clocks else SECOND_STAMP)
        found: set[int] = set()
        for lines in groups:
            if not (lines.shapes and block.all_clocks) or _rows_with(database, list(set(lines.shapes))):
                found.update(map(lines.starts.__getitem__, _rows_with(database, lines.texts).get(0, ())))
        return sorted(found)

    def _after_quotes(self, lines: Lines, anchor: str) -> list[int]:
        """The rows in which the anchor may stand among a user's words."""

        def rows(texts: Iterable[str], anchor: str) -> list[int]:
            openings = list(map(itemgetter(0), map(str.rpartition, texts, repeat(anchor))))
            return _rows_with(self._quotes, openings, anchor[:1]).get(0, [])

        if lines.shapes and not rows(set(lines.shapes), _zeroed(anchor)):
            return []
        return rows(lines.texts, anchor)

    @cached_property
    def _quotes(self) -> hyperscan.Database:
        return _literals((text, 0, 0) for text in (*user_text.LEADS, *user_text.QUOTES))


class _Matcher:
    """Literals only, which compile in a millisecond or two."""

    def __init__(self, signatures: Sequence[Signature], daemon: str) -> None:
        by_anchor: dict[str, list[tuple[int, Signature]]] = defaultdict(list)
        for place, signature in enumerate(signatures):
            if not signature.daemons or daemon in signature.daemons:
                by_anchor[signature.anchor.encode().decode("latin-1")].append((place, signature))  # as in a block
        self.anchored = list(by_anchor.items())
        self.urgent = {_LEAD} | {
            number
            for number, (_, own) in enumerate(self.anchored, _FIRST_ANCHOR)
            if not all(signature.routine for _, signature in own)
        }
        self._patterns: dict[str, re.Pattern[str] | None] = {"": None}
        self._entries = [
            *((hint, _SECRET, hyperscan.HS_FLAG_CASELESS) for hint in redaction.HINTS),
            *((word, _ERROR, hyperscan.HS_FLAG_CASELESS) for word in templates.ERROR_WORDS),
            *((lead, _LEAD, 0) for lead in user_text.LEADS if daemon not in NO_USERS_TEXT),
            *((anchor, number, 0) for number, anchor in enumerate(by_anchor, _FIRST_ANCHOR)),
        ]
        self.for_lines = _literals(self._entries)

    @cached_property
    def for_shapes(self) -> hyperscan.Database:
        return _literals((_zeroed(text), number, flags) for text, number, flags in self._entries)

    def pattern_of(self, signature: Signature) -> re.Pattern[str] | None:
        if signature.pattern not in self._patterns:
            self._patterns[signature.pattern] = re.compile(signature.pattern)
        return self._patterns[signature.pattern]


def _storm_hits(block: Block, matcher: _Matcher) -> dict[int, Lines] | None:
    """None unless the block is a storm. An anchor with digits gets the lines that have any digits there."""
    if block.size < 4 * STORM_SAMPLE:
        return None
    sample = block.data[block.size // 2 :][:STORM_SAMPLE]
    if sum(map(len, _scan(matcher.for_lines, sample).values())) < sample.count(b"\n"):
        return None
    shapes = Shapes(block)
    if shapes.repeats < STORM_REPEATS:
        return None
    shapes.sort()
    hits = _rows_with(matcher.for_shapes, shapes.distinct)
    return {number: shapes.lines([shapes.distinct[row] for row in rows]) for number, rows in hits.items()}


def _zeroed(text: str) -> str:
    return text.encode("latin-1").translate(ZEROS).decode("latin-1")


def _literals(entries: Iterable[tuple[str, int, int]]) -> hyperscan.Database:
    texts, ids, flags = map(list, zip(*entries, strict=True))
    database = hyperscan.Database()
    database.compile(expressions=[text.encode("latin-1") for text in texts], ids=ids, flags=flags, literal=True)
    return database


def _compiled(expression: str) -> hyperscan.Database:
    database = hyperscan.Database()
    database.compile(expressions=[expression.encode()], ids=[0], flags=[0])
    return database


def _scan(database: hyperscan.Database, data: bytes) -> dict[int, list[int]]:
    """Where the matches of each expression end."""
    ends: dict[int, list[int]] = defaultdict(list)

    def note(number: int, _start: int, end: int, _flags: int, _context: object) -> None:
        ends[number].append(end)

    database.scan(data, note)
    return ends


def _rows_with(database: hyperscan.Database, texts: list[str], ending: str = "") -> dict[int, list[int]]:
    """Which of some lines each expression matches, once `ending` is added to each."""
    joined = f"{ending}\n".join([*texts, ""]).encode("latin-1", "replace")
    found = {}
    for number, ends in _scan(database, joined).items():
        rows, row, counted = {}, 0, 0
        for end in ends:
            row, counted = row + joined.count(b"\n", counted, end), end
            rows[row] = row
        found[number] = list(rows)
    return found
