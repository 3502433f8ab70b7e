"""The words that may stay in text that a user wrote. Any other could be a name."""

import errno
import os
import re
from functools import cache

from condor_triage.diagnosis.catalogue import built_in
from condor_triage.report.name_patterns import GENERIC_NAMES, NOT_NAMES

_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]")
_IN_STOCK_REASONS = (
    "action allowed available cgroup details evaluated exceeded executable execution expired expression failure false "
    "gb gone initiated kb macro mb measured megabytes over peak periodic plugin python receiving resubmitting sending "
    "signal spooling submitted system true undefined usage via reading writing"
)


def is_ordinary(word: str) -> bool:
    """`RequestMemory` is if both its parts are. A single letter is alone, but not as the initial in `JSmith`."""
    return len(word) == 1 or all(part.lower() in _vocabulary() for part in _PART.findall(word))


@cache
def _vocabulary() -> frozenset[str]:
    """Of the runbooks and the C library's errors. Not of the signatures' examples, which have names in them."""
    texts = [_IN_STOCK_REASONS, *map(os.strerror, errno.errorcode)]
    for runbook in built_in().runbooks.values():
        texts += [runbook.title, runbook.meaning, runbook.signs, runbook.look_alikes, *runbook.advice_for(None)]
    parts = {part.lower() for text in texts for part in _PART.findall(text)}
    return frozenset(part for part in parts if len(part) > 1) | GENERIC_NAMES | NOT_NAMES
