"""The words that may stay in text that a user wrote. Any other could be a name."""

import errno
import os
import re

from condor_triage.report.name_patterns import GENERIC_NAMES, NOT_NAMES

_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]")
# Add no word that is also somebody's name, such as "will", "mark", "max" or "page".
_IN_STOCK_REASONS = """
    access action allowed attempt available cannot cgroup code cpus daemon data details directory disk download
    duration environment errno evaluated exceeded exec executable execution exit expired expression failure failures
    false files first gb gone held hold idle image initial initiated input kb local macro mb measured megabytes open
    output over peak periodic plugin point python queue read reading reason receive receiving release released remove
    removed request resubmitting running scratch send sending signal spool spooling standard start status submitted
    system time token total transfer true undefined upload url usage used via wall working write writing zero
"""
_GRAMMAR = """
    after all an any are be because been before being but could each had have if into it its last more need needs no
    now only other our out please so some still than their them then there these they this times too until up were
    when where which while
"""
_VOCABULARY = frozenset(f"{_IN_STOCK_REASONS} {_GRAMMAR}".split()) | GENERIC_NAMES | NOT_NAMES
SYSTEM_ERROR = re.compile("|".join(re.escape(os.strerror(number)) for number in errno.errorcode))
"""These stay as whole phrases only: "File name too long" does not make "Long" safe."""


def is_ordinary(word: str) -> bool:
    """`RequestMemory` is if both its parts are. A single letter is alone, but not as the initial in `JSmith`."""
    return len(word) == 1 or all(part.lower() in _VOCABULARY for part in _PART.findall(word))
