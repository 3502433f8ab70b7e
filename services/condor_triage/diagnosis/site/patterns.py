"""Turns a site's wildcard text into a signature whose pattern takes linear time on any line."""

import re
from typing import get_args

from condor_triage.logs.signature import Signature
from condor_triage.messages.incident import CulpritType

ROLES: tuple[CulpritType, ...] = get_args(CulpritType)
MIN_ANCHOR = 4
_WILDCARD = re.compile(r"(\*+|\{\w+\})")
_REGULAR_EXPRESSION = re.compile(r"\.[*+]|\\[dsSw.(\[]|\(\?|\[\w-\w|^\^|\$$")


def signature_for(name: str, text: str, daemons: tuple[str, ...]) -> Signature:
    """Raises ValueError, in words for the site."""
    if found := _REGULAR_EXPRESSION.search(text):
        raise ValueError(
            f"'{found[0]}' looks like a regular expression; write the text as it is, with * for what varies"
        )
    if not text.isprintable():
        raise ValueError("it must be one line of printable text")
    parts = _WILDCARD.split(text.strip().strip("*"))
    literals, wildcards = parts[::2], parts[1::2]
    roles = [wildcard[1:-1] for wildcard in wildcards if wildcard.startswith("{")]
    for role in roles:
        if role not in ROLES or roles.count(role) > 1:
            raise ValueError(
                f"{{{role}}} cannot be used; each of {', '.join(f'{{{role}}}' for role in ROLES)} can, once"
            )
    if not all(literals[1:-1]):
        raise ValueError("two wildcards need some text between them")
    anchor = max(literals, key=len)
    if len(anchor.strip()) < MIN_ANCHOR:
        raise ValueError(f"it needs at least {MIN_ANCHOR} characters of plain text in a row")
    return Signature(name, anchor, "x".join(literals), _pattern(literals, wildcards) if wildcards else "", daemons)


def _pattern(literals: list[str], wildcards: list[str]) -> str:
    """Each step takes the first place where its text follows and never gives it back, which loses no match."""
    steps = [rf"\A(?>.*?{re.escape(literals[0])})"]
    for index, (wildcard, literal) in enumerate(zip(wildcards, literals[1:], strict=True)):
        group = "?:" if wildcard.startswith("*") else f"?P<{wildcard[1:-1]}>"
        if not literal:
            steps.append(rf"({group}\S+)")
        elif index == 0 and not literals[0]:
            steps.append(rf"(?>.*?(?<!\S)({group}\S+?){re.escape(literal)})")
        else:
            steps.append(rf"(?>({group}.*?){re.escape(literal)})")
    return "".join(steps)
