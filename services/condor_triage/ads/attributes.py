"""Picks the wanted attributes out of a ClassAd, wherever it came from."""

import math
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import filter as matching
from heapq import nlargest
from typing import Protocol

from condor_triage.logs.redaction import redact
from condor_triage.messages.snapshot import Ad, Value

Wanted = Mapping[str, Iterable[str]]
"""Attribute names by ad type. One with a `*` stands for the largest numbers of such names, in lower case."""

AD_TYPES = ("Collector", "DaemonMaster", "Negotiator", "Scheduler", "Submitter")
IDENTITY = ("MyType", "Name", "Machine", "LastHeardFrom", "MyCurrentTime")
MAX_TEXT = 2000
MAX_ALIKE = 20
_SECRET_NAMES = ("claimid", "capability", "token", "password", "secret", "sessionkey")


class RawAd(Protocol):
    def get(self, key: str, /) -> object:
        """The literal value of an attribute, by its name in lower case. None for an expression."""

    def __iter__(self) -> Iterator[str]:
        """The names, in lower case."""


def clean(text: str) -> str:
    """Text from a pool, made fit to be stored."""
    return redact(text[: 2 * MAX_TEXT].encode(errors="replace").decode())[:MAX_TEXT]


def whole(raw: RawAd, name: str) -> int | None:
    value = raw.get(name)
    return int(value) if isinstance(value, int | float) and _in_range(value) else None


def text(raw: RawAd, name: str) -> str:
    value = raw.get(name)
    return value if isinstance(value, str) else ""


def host_of(raw: RawAd) -> str:
    return text(raw, "machine") or (text(raw, "scheddname") or text(raw, "name")).rpartition("@")[2]


class Projection:
    def __init__(self, wanted: Wanted) -> None:
        self._types = {ad_type.lower(): ad_type for ad_type in (*AD_TYPES, *wanted)}
        self.names = {
            ad_type: sorted(name for name in {"LastHeardFrom", *wanted.get(ad_type, ())} if not _is_secret(name))
            for ad_type in self._types.values()
        }
        self._spellings = {ad_type: [(name.lower(), name) for name in names] for ad_type, names in self.names.items()}

    def reads(self, ad_type: str) -> bool:
        return self.names[ad_type] != ["LastHeardFrom"]

    def ad(self, raw: RawAd) -> Ad | None:
        """None for a type that no rule reads."""
        ad_type = self._types.get(text(raw, "mytype").lower())
        if ad_type is None:
            return None
        attributes: dict[str, Value] = {}
        for key, name in self._spellings[ad_type]:
            if "*" in key:
                attributes.update(_largest(raw, key))
            value = raw.get(key)
            if isinstance(value, str):
                attributes[name] = clean(value)
            elif isinstance(value, int | float) and _in_range(value):
                attributes[name] = value
        host = clean(host_of(raw))
        return Ad(type=ad_type, name=clean(text(raw, "name")) or host, host=host, attributes=attributes)


def _largest(raw: RawAd, pattern: str) -> dict[str, Value]:
    values = ((raw.get(name), name) for name in matching(raw, pattern))
    numbers = [(value, clean(name)) for value, name in values if isinstance(value, int | float) and _in_range(value)]
    return {name: value for value, name in nlargest(MAX_ALIKE, numbers)}


def _in_range(number: float) -> bool:
    return abs(number) < 2**63 and math.isfinite(number)


def _is_secret(name: str) -> bool:
    return any(part in name.lower() for part in _SECRET_NAMES)
