"""Says which lines look like errors, and reduces them to what stays the same from one time to the next."""

import re
from functools import lru_cache

from condor_triage.logs.stamps import match_stamp

ERROR_WORDS = (
    *(f" error{after}" for after in " :,."),
    *(f" {word}" for word in ("failed", "fatal", "warning:", "cannot ", "can't ", "couldn't ", "could not ")),
    " unable to ",
    " denied",
    " panic ",
    " exception ",
    # Failures that have none of those words.
    "jobrouter failure (",
    " is now down",
    "token requested not yet approved",
    " exited unexpectedly",
    "graceful shutdown timed out",
    " was oom killed",
    "will avoid querying collector",
    "slotbrokencode=",
    "activate_claim refused:",
    "because system is out of memory",
    "skipping execution of job",
    "scratch execute directory disappeared",
    "too many retries",
    "timed out requesting claim",
    "shadow exceptions, relinquishing",
    "rejecting attempt by disabled user",
    " in cool down",
    "will not request matches",
    "skipped because of time limits",
    "detected broken lock",
)
"""Without regard to case. The blank in front keeps out names such as D_ERROR and RequestsFailed."""
MAX_TEMPLATE = 160

_SAME_DIGITS = bytes.maketrans(b"123456789", b"0" * 9)
_HEADER = re.compile(
    r"""(?:\ *\.\d{3}\b)?[\]"]?:?\s*(?:\S+\ [\w.-]+\[\d+\]:\ )?
        (?:\((?:fd|pid|tid|cid|bt):[\w:]+\)\s+|\(D_[\w:|]+\)\s+)*(?:\([\d?]+\.[\d?]+\)\ \([\d>]+\):\s*)?""",
    re.VERBOSE,
)
_VARIABLE = re.compile(
    r"""(?P<address><[^<>\s]+>|\b\d{1,3}(?:\.\d{1,3}){3}\b(?::\d+)?)
      | (?P<slot>\bslot\d[\w@.-]*)
      | (?P<path>(?<![\w/])(?:\w+:/|\.{1,2})?/[^\s,;:'")]+|\b[A-Z]:\\[^\s,;'")]+)
      | (?P<name>(?<![\w.-])[\w.-]++@[\w.@-]+|(?<![\w.-])[A-Za-z][\w-]*+(?:\.[\w-]++){2,})
      | (?P<n>\b(?:0x)?[a-f]*+\d[\da-f]*+\b(?:\.\d+)*|\d+)""",
    re.VERBOSE | re.ASCII,
)


def looks_like_error(line: str) -> bool:
    return any(map(line.lower().__contains__, ERROR_WORDS))


def message_of(line: str) -> str:
    """The line without its header."""
    stamp = match_stamp(line)
    header = stamp and _HEADER.match(line, stamp.end())
    return line[header.end() :] if header else line


def template_of(line: str) -> str:
    return _masked(message_of(line)[: 4 * MAX_TEMPLATE].encode().translate(_SAME_DIGITS).decode())


@lru_cache(maxsize=1024)
def _masked(message: str) -> str:
    return " ".join(_VARIABLE.sub(lambda match: f"<{match.lastgroup}>", message).split())[:MAX_TEMPLATE]
