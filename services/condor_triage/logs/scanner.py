"""Finds, in one pass over a block, the lines that hold any signature's anchor."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import compress
from operator import itemgetter, not_

from condor_triage.logs import redaction, templates, user_text
from condor_triage.logs.block import MAX_LINE, Block
from condor_triage.logs.lines import ZEROS, Lines, Shapes, as_data, is_blind_to_digits, picked
from condor_triage.logs.matcher import Matcher, Wanted
from condor_triage.logs.run_together import SECOND_CLOCK, SECOND_STAMP
from condor_triage.logs.signature import Signature

STORM_SAMPLE = 32768
"""A block counts as a storm if so many bytes from its middle have five lines a shape, and a hit for every three."""
OWN_MATCHER = ("shadow", "starter")
"""Each matcher takes time to compile, so one serves all others. Here it would hit the banner of every process."""
NO_USERS_TEXT = ("master", "failure_note")

_HOLD = user_text.SHADOW_HOLD.encode()

# The numbers of hits.
_SECRETS = dict(enumerate(redaction.SECRETS))
_ERROR, _LEAD, _FIRST_ANCHOR = range(len(_SECRETS), len(_SECRETS) + 3)
Meanings = dict[int, list[tuple[int, Signature]]]
"""The numbers that count in one daemon's log, each with its signatures and their places among all."""


@dataclass
class Candidates:
    anchored: list[tuple[Signature, re.Pattern[str] | None, Lines]]
    by_anchor: list[Lines]
    """Also those where the anchor is a user's."""
    errors: Lines
    """Lines that look like errors."""
    leads: Lines
    """Lines in which a user's text begins."""


class Scanner:
    """Compiles what it needs when it first needs it. For one thread at a time."""

    def __init__(self, signatures: Iterable[Signature]) -> None:
        self.signatures = tuple(dict.fromkeys(signatures))
        by_anchor: dict[str, list[tuple[int, Signature]]] = defaultdict(list)
        for place, signature in enumerate(self.signatures):
            by_anchor[signature.anchor].append((place, signature))
        self._anchors = dict(enumerate(by_anchor, _FIRST_ANCHOR))
        self._signatures_of = dict(enumerate(by_anchor.values(), _FIRST_ANCHOR))
        self._meanings = cache(self._meanings_in)
        self._matcher = cache(self._matcher_for)
        self._pattern = cache(lambda pattern: re.compile(pattern) if pattern else None)
        self._openings = cache(lambda texts: Matcher(map(Wanted, texts)))
        self._second_stamps = cache(lambda expression: Matcher([Wanted(expression)], literal=False))

    @cached_property
    def version(self) -> str:
        """Equal for equal sets of signatures."""
        return hashlib.sha256("".join(sorted(map(repr, self.signatures))).encode()).hexdigest()[:12]

    def is_urgent(self, data: bytes, daemon: str) -> bool:
        """Whether it may hold a line that a rule must see at once, or a user's text, which is judged by its arrival."""
        meanings = self._meanings(daemon)
        return any(
            number == _LEAD or not all(signature.routine for _, signature in meanings[number])
            for number in self._matcher(None).ends(data).keys() & meanings.keys()
        )

    def candidates(self, block: Block, daemon: str) -> Candidates:
        """Redacts the block first, so that nothing taken from it later can hold a secret."""
        meanings, matcher = self._meanings(daemon), self._matcher(daemon if daemon in OWN_MATCHER else None)
        hits = (self._hits_by_shape if _is_storm(block, matcher) else _hits)(block, matcher, meanings)
        errors, leads = hits.pop(_ERROR, Lines(block, [])), hits.pop(_LEAD, Lines(block, []))
        anchored, by_anchor, with_leads = [], [], set(leads.starts)
        for number, lines in hits.items():
            anchor = self._anchors[number].encode()
            if lines.longest > MAX_LINE or block.has_secrets(lines.starts):
                lines = lines.holding(anchor)
            by_anchor.append(lines)
            quoted = self._after_quotes(lines, anchor, with_leads) if _LEAD in meanings else []
            for place, signature in meanings[number]:
                pattern = self._pattern(signature.pattern)
                own = _daemons_own(lines, quoted, signature, pattern) if quoted else lines
                anchored.append((place, signature, pattern, own))
        return Candidates([item[1:] for item in sorted(anchored, key=itemgetter(0))], by_anchor, errors, leads)

    def maybe_run_together(self, block: Block, groups: list[Lines]) -> list[int]:
        """Lines that may be two. Looking at the whole block would take longer than the scan."""
        matcher = self._second_stamps(SECOND_CLOCK if block.all_clocks else SECOND_STAMP)
        found: set[int] = set()
        for lines in groups:
            if not block.all_clocks or matcher.occurs(lines.distinct_data):
                found.update(picked(lines.starts, matcher.rows(as_data(lines.raw)).get(0, ())))
        return sorted(found)

    def _meanings_in(self, daemon: str) -> Meanings:
        meanings: Meanings = {_ERROR: []} if daemon in NO_USERS_TEXT else {_ERROR: [], _LEAD: []}
        for number, signatures in self._signatures_of.items():
            if own := [(place, each) for place, each in signatures if daemon in (each.daemons or [daemon])]:
                meanings[number] = own
        return meanings

    def _hits_by_shape(self, block: Block, matcher: Matcher, meanings: Meanings) -> dict[int, Lines]:
        shapes = Shapes(block)
        data = as_data(shapes.distinct)
        vague = self._for_shapes.rows(data) if self._for_shapes else {}
        rows = matcher.rows(data) | vague
        for number in sorted(rows.keys() & _SECRETS.keys()):
            block.redact(shapes.lines(rows[number]).starts, _SECRETS[number])
        hits = {number: shapes.lines(rows[number]) for number in rows if number in meanings}
        for number in vague.keys() & hits.keys():
            hits[number] = hits[number].holding(self._anchors[number].encode())
        return hits

    def _after_quotes(self, lines: Lines, anchor: bytes, leads: set[int]) -> list[int]:
        """The rows in which the anchor may stand among a user's words."""

        def rows(among: list[bytes], anchor: bytes) -> list[int]:
            return matcher.rows(as_data([line.rpartition(anchor)[0] for line in among], anchor[:1])).get(0, [])

        matcher = self._openings(user_text.QUOTES + (() if leads.isdisjoint(lines.starts) else user_text.LEADS))
        if not matcher.occurs(lines.distinct_data):
            return []
        return [] if lines.shapes and not rows(lines.distinct, anchor.translate(ZEROS)) else rows(lines.raw, anchor)

    def _matcher_for(self, daemon: str | None) -> Matcher:
        numbers = self._anchors.keys() & self._meanings(daemon) if daemon else self._anchors
        return Matcher(
            [
                *(Wanted(hint, number, any_case=True) for number, secret in _SECRETS.items() for hint in secret.hints),
                *(Wanted(word, _ERROR, any_case=True) for word in templates.ERROR_WORDS),
                *(Wanted(lead, _LEAD) for lead in user_text.LEADS),
                *(Wanted(self._anchors[number], number) for number in numbers),
            ]
        )

    @cached_property
    def _for_shapes(self) -> Matcher | None:
        """Finds the anchors that have digits, and lines with other digits there."""
        zeroed = [Wanted(anchor.encode().translate(ZEROS).decode(), number) for number, anchor in self._anchors.items()]
        with_digits = [wanted for wanted in zeroed if "0" in wanted.text]
        return Matcher(with_digits) if with_digits else None


def _daemons_own(lines: Lines, quoted: list[int], signature: Signature, pattern: re.Pattern[str] | None) -> Lines:
    """Without those of the `quoted` rows in which the signature's words are a user's."""
    asked = lines.rows(quoted)
    # The code of a hold says whose its reason is.
    by_shape = is_blind_to_digits(signature.anchor + signature.pattern) and _HOLD not in asked.distinct_data
    answers = asked.each(partial(user_text.is_daemons, signature, pattern), by_shape)
    if all(answers):
        return lines
    users = set(compress(asked.starts, map(not_, answers)))
    return lines.where([line not in users for line in lines.starts])


def _is_storm(block: Block, matcher: Matcher) -> bool:
    if block.size < STORM_SAMPLE:
        return False
    sample = block.data[(block.size - STORM_SAMPLE) // 2 : (block.size + STORM_SAMPLE) // 2]
    if 3 * sum(map(len, matcher.ends(sample).values())) < sample.count(b"\n"):
        return False
    shapes = sample.translate(ZEROS).split(b"\n")
    return 5 * len(set(shapes)) <= len(shapes)


def _hits(block: Block, matcher: Matcher, meanings: Meanings) -> dict[int, Lines]:
    ends = matcher.ends(block.data)
    for number in sorted(ends.keys() & _SECRETS.keys()):
        block.redact(block.lines_at(ends[number]), _SECRETS[number])
    return {number: Lines(block, block.lines_at(ends[number])) for number in ends if number in meanings}
