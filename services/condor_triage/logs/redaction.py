"""Takes secrets out of text."""

import re
from typing import NamedTuple

REDACTED = "[redacted]"


class Secret(NamedTuple):
    hints: tuple[str, ...]
    """Lower-case text, one of which is in every match. Text without any is not searched."""
    pattern: re.Pattern[str]
    """Its first group is kept, and the rest of the match replaced."""


def _secret(hints: str, pattern: str) -> Secret:
    return Secret(tuple(hints.split("|")), re.compile(pattern, re.ASCII | re.IGNORECASE))


_NAMES = "token|password|passwd|secret|secret_key|secretkey|access_key|api_key|apikey|signature|credential|authz"
_KEYS = "claimid|claimids|claimidlist|capability|transferkey|transkey"

SECRETS = (
    # A claim id is <address>#birth#sequence#[session info]key. HTCondor's own public form ends in "#...".
    _secret(">#", r"(>#\d{1,20}#\d{1,20}#)(?!\.\.\.|\[redacted\])(?:\[[^\[\]\n]{0,1000}\])?[\w+/=#]+"),
    _secret("#[", r"(#)\[(?!redacted\])[^\[\]\n]{0,1000}\][\w+/=]+"),
    _secret(
        "|".join(f"{name}{equals}" for name in _KEYS.split("|") for equals in (" = ", "=")),
        rf'((?:{_KEYS}) ?= ?\{{? ?"?)(?![<"{{ ]|\[redacted\])[^\s",]+',
    ),
    _secret("eyj", r"()(?<![\w-])(?-i:eyJ)[\w-]{8,}(?:\.[\w-]*){0,4}"),
    _secret("bearer ", r"(\bbearer )(?=[\w.~+/-]{16})[\w.~+/=-]+"),
    _secret("hooks.slack.com/", r"(hooks\.slack\.com/)[\w/-]+"),
    _secret("xoxb-|xoxp-", r"()\bxox[bp]-[\w-]+"),
    _secret("://", r"(://[^\s/:@]{0,100}:)(?!\[redacted\])[^\s/@]{1,200}(?=@)"),
    _secret(
        "|".join(f"{name}{equals}" for name in _NAMES.split("|") for equals in ("=", ' = "')),
        rf"""((?:{_NAMES})(?:=["']?| = "))(?!\[redacted\])[^\s"'&;,]+""",
    ),
)
HINTS = tuple(hint for secret in SECRETS for hint in secret.hints)


def redact(text: str) -> str:
    """Replaces the keys of claim ids, tokens, passwords and webhook paths. Line breaks stay where they are."""
    lowered = text.lower()
    for hints, pattern in SECRETS:
        if any(map(lowered.__contains__, hints)):
            text = pattern.sub(rf"\1{REDACTED}", text)
    return text
