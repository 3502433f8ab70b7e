"""Finds, in one pass over a block, the lines that hold any signature's anchor."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from functools import cached_property

import hyperscan

from condor_triage.logs import redaction, templates
from condor_triage.logs.block import Block
from condor_triage.logs.signature import Signature

_SECRET, _ERROR, _FIRST_ANCHOR = range(3)


@dataclass(frozen=True)
class Wording:
    signature: Signature
    pattern: re.Pattern[str] | None


@dataclass
class Candidates:
    """Line numbers within a block, ascending."""

    anchored: list[tuple[Wording, list[int]]]
    errors: list[int]
    secrets: list[int]


class Scanner:
    """Holds one matcher for each daemon, compiled when first needed. For one thread at a time."""

    def __init__(self, signatures: Iterable[Signature]) -> None:
        self.signatures = tuple(dict.fromkeys(signatures))
        self._matchers: dict[str, Matcher] = {}

    @cached_property
    def version(self) -> str:
        """Equal for equal sets of signatures."""
        described = sorted(repr(astuple(signature)) for signature in self.signatures)
        return hashlib.sha256("".join(described).encode()).hexdigest()[:12]

    def matcher(self, daemon: str) -> "Matcher":
        if daemon not in self._matchers:
            self._matchers[daemon] = Matcher(
                signature for signature in self.signatures if not signature.daemons or daemon in signature.daemons
            )
        return self._matchers[daemon]


class Matcher:
    def __init__(self, signatures: Iterable[Signature]) -> None:
        by_anchor: dict[str, list[Wording]] = defaultdict(list)
        for signature in signatures:
            pattern = re.compile(signature.pattern) if signature.pattern else None
            by_anchor[signature.anchor].append(Wording(signature, pattern))
        self._wordings = list(by_anchor.values())
        entries = [
            *((_literal(hint), _SECRET, hyperscan.HS_FLAG_CASELESS) for hint in redaction.HINTS),
            (templates.ERROR_WORDS.encode(), _ERROR, hyperscan.HS_FLAG_CASELESS),
            *((_literal(anchor), number, 0) for number, anchor in enumerate(by_anchor, _FIRST_ANCHOR)),
        ]
        expressions, ids, flags = map(list, zip(*entries, strict=True))
        self._database = hyperscan.Database()
        self._database.compile(expressions=expressions, ids=ids, flags=flags)

    def candidates(self, block: Block) -> Candidates:
        ends: dict[int, list[int]] = defaultdict(list)

        def note(number: int, _start: int, end: int, _flags: int, _context: object) -> None:
            ends[number].append(end)

        self._database.scan(block.data, note)
        lines = {number: block.lines_at(found) for number, found in sorted(ends.items())}
        errors, secrets = lines.pop(_ERROR, []), lines.pop(_SECRET, [])
        anchored = [
            (wording, found) for number, found in lines.items() for wording in self._wordings[number - _FIRST_ANCHOR]
        ]
        return Candidates(anchored, errors, secrets)


def _literal(text: str) -> bytes:
    return "".join(f"\\x{byte:02x}" for byte in text.encode()).encode()
