"""What an administrator needs to know about one kind of incident."""

import re
from dataclasses import dataclass

Version = tuple[int, ...]


def parse_version(text: str) -> Version | None:
    """From `23.9.6` or a whole `$CondorVersion: ... $` string."""
    found = re.search(r"(\d{1,3})\.(\d{1,3})\.(\d{1,3})", text)
    return tuple(map(int, found.groups())) if found else None


@dataclass(frozen=True)
class Advice:
    text: str
    since: Version | None = None
    before: Version | None = None
    """The HTCondor releases to which it applies."""

    def fits(self, version: Version) -> bool:
        return (self.since or version) <= version and (self.before is None or version < self.before)

    def with_versions(self) -> str:
        bounds = [
            f"{word} {'.'.join(map(str, bound))}"
            for word, bound in (("from", self.since), ("before", self.before))
            if bound
        ]
        return f"HTCondor {' and '.join(bounds)}: {self.text}" if bounds else self.text


@dataclass(frozen=True)
class EventChart:
    """Events per minute in the logs of the incident's host, or of the pool if that host has none."""

    title: str
    signature: str
    daemon: str = ""


@dataclass(frozen=True)
class AdChart:
    title: str
    ad_type: str
    attribute: str
    unit: str = ""


@dataclass(frozen=True)
class Runbook:
    kind: str
    title: str
    meaning: str
    """What happens, and what users notice."""
    signs: str
    """The evidence that the rule needs."""
    look_alikes: str
    advice: tuple[Advice, ...]
    checked: str
    """The HTCondor versions that it was checked against, and whether on daemons or in the source."""
    do_not: str = ""
    """One short sentence on the tempting step that makes it worse. Every message about the incident carries it."""
    charts: tuple[EventChart | AdChart, ...] = ()

    def advice_for(self, version: Version | None) -> list[str]:
        if version is None:
            return [advice.with_versions() for advice in self.advice]
        return [advice.text for advice in self.advice if advice.fits(version)]
