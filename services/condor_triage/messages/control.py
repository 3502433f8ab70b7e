"""What people tell the monitor, on the compacted control topic."""

import fnmatch
import glob
import re
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import lru_cache
from typing import Annotated, Literal, Protocol

from pydantic import AwareDatetime, BeforeValidator, Field

from condor_triage.messages.base import Message, Model
from condor_triage.messages.incident import SEVERITY_RANK, CulpritType, Severity

SILENCE_PREFIX = "silence/"
ACKNOWLEDGEMENT_PREFIX = "ack/"
MARK_PREFIX = "mark/"
SIGNED_OUT_PREFIX = "signed-out/"
WATCHED_PREFIX = "watched/"
COVERAGE_PREFIX = "coverage/"
NOTIFIER_PREFIX = "notifier/"
OWN_INCIDENT_PREFIX = NOTIFIER_PREFIX + "incident/"
"""Incidents about the monitor itself, which the notifier raises. Their kinds begin with OWN_KIND_PREFIX."""
UNEXPLAINED = "unexplained_errors"
"""The kind whose incidents are leads, not diagnoses."""
OWN_KIND_PREFIX = "monitor_"
BUS_DOWN = OWN_KIND_PREFIX + "bus_down"
CORRELATOR_QUIET = OWN_KIND_PREFIX + "correlator_quiet"
DESTINATION_FAILING = OWN_KIND_PREFIX + "destination_failing"
OWN_KINDS = (BUS_DOWN, CORRELATOR_QUIET, DESTINATION_FAILING)
RULE_SETTINGS_KEY = "rules"

Patterns = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
Judgement = Literal["real", "false-alarm", "expected"]


class Matchable(Protocol):
    """What routes and silences look at of an incident."""

    pool: str
    host: str
    subject: str
    kind: str
    severity: Severity
    culprits: dict[CulpritType, list[str]]
    nodes: list[str]


class Match(Model):
    """Shell patterns, compared without case. Every field that has some must have one that fits."""

    pool: Patterns = Field(default_factory=list)
    host: Patterns = Field(default_factory=list)
    kind: Patterns = Field(default_factory=list)
    severity: Patterns = Field(default_factory=list)
    subject: Patterns = Field(default_factory=list)
    culprit: Patterns = Field(default_factory=list)

    def fits(self, incident: Matchable) -> bool:
        return self.fits_but_for_host(incident) and (not self.host or host_matcher(self.host)(incident.host))

    def fits_but_for_host(self, incident: Matchable) -> bool:
        tests: tuple[tuple[list[str], Iterable[str]], ...] = (
            (self.pool, [incident.pool]),
            (self.kind, [incident.kind]),
            (self.severity, [incident.severity]),
            (self.subject, [incident.subject]),
            (self.culprit, (name for names in incident.culprits.values() for name in names)),
        )
        return all(self.allows(patterns, values) for patterns, values in tests if patterns)

    def check(self) -> None:
        """Raises ValueError for a pattern that can never fit."""
        for pattern in self.severity:
            if not self.allows([pattern], list(SEVERITY_RANK)):
                raise ValueError(f"{pattern!r} is not a severity: use {', '.join(SEVERITY_RANK)}")

    @staticmethod
    def allows(patterns: Iterable[str], values: Iterable[str]) -> bool:
        return any(map(_matcher(tuple(patterns)), values))

    def __str__(self) -> str:
        return " ".join(f"{field}={','.join(patterns)}" for field, patterns in self if patterns)


class Silence(Message):
    """Stored under `silence/ID`."""

    id: str
    match: Match
    starts_at: AwareDatetime
    expires_at: AwareDatetime
    by: str = ""
    comment: str = ""

    def in_force(self, now: datetime) -> bool:
        return self.starts_at <= now < self.expires_at


class Acknowledgement(Message):
    """Someone is on it, so reminders stop. Stored under `ack/INCIDENT_ID`."""

    incident_id: str
    at: AwareDatetime
    by: str = ""
    lapsed: bool = False
    """The incident was called resolved since, so nobody is on it should it return."""
    first_at: AwareDatetime | None = None
    """Of an incident that was acknowledged before, the first time."""


class Mark(Message):
    """What somebody concluded of an incident. Stored under `mark/INCIDENT_ID`, and never deleted."""

    incident_id: str
    verdict: Judgement
    note: str = ""
    at: AwareDatetime
    by: str = ""
    pool: str
    host: str
    kind: str
    started_at: AwareDatetime
    """These four are the incident's, so that a note still makes sense once that is gone."""


class Watched(Message):
    """An unbroken time in which a pool's logs or ads were read. Stored under `watched/POOL/SINCE`."""

    pool: str
    since: int
    until: int


class SignedOut(Message):
    """A console session that was ended early. Stored under `signed-out/SESSION`."""

    expires: int


class Told(Message):
    """What a destination last heard of an incident. Stored under `notifier/told/DESTINATION/INCIDENT_ID`."""

    state: Literal["open", "ended", "passed_over"]
    """`passed_over`: it began and ended under a silence, and nothing was sent."""
    at: float
    """Epoch seconds."""
    thread: str
    """The id of the incident that began the thread."""
    handle: dict[str, str] = Field(default_factory=dict)
    """How the destination finds the thread's first message. Empty if there is none."""
    kind: str
    severity: Severity
    peak: Severity
    culprits: list[str] = Field(default_factory=list)
    """Those named first in any message so far."""
    symptoms: list[str] | None = None
    """The kinds of the serious symptoms told so far. Null in records of release 0.2."""
    occurrences: int | None = None
    updates: int = 0
    reopened: bool = False


class Horizon(Message):
    """A destination is owed nothing about what ended before `at`. Stored under `notifier/horizon/DESTINATION`."""

    at: float


def host_matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    """Either side may be the short name: `ap1` is `ap1.example.org`."""
    return _host_matcher(tuple(patterns))


@lru_cache(maxsize=1024)
def _host_matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    as_given = _matcher(patterns)
    shortened = _matcher(tuple(pattern.partition(".")[0] for pattern in patterns if pattern[:1].isalpha()))

    def fits(host: str) -> bool:
        short, dot, _ = host.partition(".")
        return as_given(host) or (as_given(short) and not short.isdecimal() if dot else shortened(host))

    return fits


@lru_cache(maxsize=1024)
def _matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    """Plain names are looked up, since a rack's may be thousands. A blank pattern fits nothing."""
    plain = {pattern.lower() for pattern in patterns if pattern and not glob.has_magic(pattern)}
    wild = re.compile("|".join(map(fnmatch.translate, filter(glob.has_magic, patterns))) or "(?!)", re.IGNORECASE)
    return lambda name: name.lower() in plain or wild.match(name) is not None
