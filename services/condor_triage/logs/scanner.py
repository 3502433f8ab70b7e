"""Finds, in one pass over a block, the lines that hold any signature's anchor."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from functools import cache, cached_property
from itertools import chain

import hyperscan

from condor_triage.logs import redaction, templates
from condor_triage.logs.block import Block, Lines
from condor_triage.logs.run_together import SECOND_CLOCK, SECOND_STAMP
from condor_triage.logs.signature import Signature

_SECRET, _ERROR, _FIRST_ANCHOR = range(3)


@dataclass
class Candidates:
    anchored: list[tuple[Signature, re.Pattern[str] | None, Lines]]
    errors: list[int]
    """Lines that look like errors. In a storm most have a signature too, so their text is not taken twice."""


class Scanner:
    """Holds one matcher for each daemon, compiled when first needed. For one thread at a time."""

    def __init__(self, signatures: Iterable[Signature]) -> None:
        self.signatures = tuple(dict.fromkeys(signatures))
        self._matchers: dict[str, _Matcher] = {}
        self._second_stamps = cache(_compiled)

    @cached_property
    def version(self) -> str:
        """Equal for equal sets of signatures."""
        described = sorted(repr(astuple(signature)) for signature in self.signatures)
        return hashlib.sha256("".join(described).encode()).hexdigest()[:12]

    def candidates(self, block: Block, daemon: str) -> Candidates:
        """Redacts the block first, so that nothing taken from it later can hold a secret."""
        if daemon not in self._matchers:
            own = [signature for signature in self.signatures if not signature.daemons or daemon in signature.daemons]
            self._matchers[daemon] = _Matcher(own)
        matcher = self._matchers[daemon]
        starts = {number: block.lines_at(ends) for number, ends in _scan(matcher.database, block.data).items()}
        block.redact(starts.pop(_SECRET, []))
        errors = starts.pop(_ERROR, [])
        lines = {number: block.lines(found) for number, found in starts.items()}
        anchored = [
            (signature, matcher.pattern_of(signature), lines[number])
            for number, signature in matcher.numbered
            if number in lines
        ]
        return Candidates(anchored, errors)

    def doubtful(self, block: Block, groups: list[Lines]) -> list[int]:
        """Lines that may be two run together. Looking at the whole block would take three times the scan's time."""
        joined = "\n".join("\n".join(group.texts) for group in groups if group.texts).encode("latin-1")
        if not joined:
            return []
        ends = _scan(self._second_stamps(SECOND_CLOCK if block.all_clocks else SECOND_STAMP), joined).get(0, [])
        starts = list(chain.from_iterable(group.starts for group in groups)) if ends else []
        found, row, counted = set(), 0, 0
        for end in ends:
            row, counted = row + joined.count(b"\n", counted, end), end
            found.add(starts[row])
        return sorted(found)


class _Matcher:
    """Literals only, which compile in a millisecond or two."""

    def __init__(self, signatures: list[Signature]) -> None:
        anchors = dict.fromkeys(signature.anchor for signature in signatures)
        numbers = {anchor: number for number, anchor in enumerate(anchors, _FIRST_ANCHOR)}
        self.numbered = [(numbers[signature.anchor], signature) for signature in signatures]
        self._patterns: dict[str, re.Pattern[str] | None] = {"": None}
        entries = [
            *((hint.encode(), _SECRET, hyperscan.HS_FLAG_CASELESS) for hint in redaction.HINTS),
            *((word.encode(), _ERROR, hyperscan.HS_FLAG_CASELESS) for word in templates.ERROR_WORDS),
            *((anchor.encode(), number, 0) for anchor, number in numbers.items()),
        ]
        expressions, ids, flags = map(list, zip(*entries, strict=True))
        self.database = hyperscan.Database()
        self.database.compile(expressions=expressions, ids=ids, flags=flags, literal=True)

    def pattern_of(self, signature: Signature) -> re.Pattern[str] | None:
        if signature.pattern not in self._patterns:
            self._patterns[signature.pattern] = re.compile(signature.pattern)
        return self._patterns[signature.pattern]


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
