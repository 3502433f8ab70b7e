"""What people tell the monitor, on the compacted control topic."""

from datetime import datetime
from fnmatch import fnmatchcase
from typing import Annotated, Literal

from pydantic import AwareDatetime, BeforeValidator, Field

from condor_triage.messages.base import Message, Model
from condor_triage.messages.incident import SEVERITY_RANK, Incident, Severity

SILENCE_PREFIX = "silence/"
ACKNOWLEDGEMENT_PREFIX = "ack/"
COVERAGE_PREFIX = "coverage/"
NOTIFIER_PREFIX = "notifier/"
OWN_INCIDENT_PREFIX = NOTIFIER_PREFIX + "incident/"
"""Incidents about the monitor itself, which the notifier raises. Their kinds begin with OWN_KIND_PREFIX."""
OWN_KIND_PREFIX = "monitor_"
RULE_SETTINGS_KEY = "rules"

Patterns = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class Match(Model):
    """Shell patterns, compared without case. Every field that has some must have one that fits."""

    pool: Patterns = Field(default_factory=list)
    host: Patterns = Field(default_factory=list)
    kind: Patterns = Field(default_factory=list)
    severity: Patterns = Field(default_factory=list)
    culprit: Patterns = Field(default_factory=list)

    def fits(self, incident: Incident) -> bool:
        tests: tuple[tuple[list[str], list[str]], ...] = (
            (self.pool, [incident.pool]),
            (self.host, [incident.host]),
            (self.kind, [incident.kind]),
            (self.severity, [incident.severity]),
            (self.culprit, [name for names in incident.culprits.values() for name in names]),
        )
        return all(self.allows(patterns, values) for patterns, values in tests if patterns)

    def check(self) -> None:
        """Raises ValueError for a pattern that can never fit."""
        for pattern in self.severity:
            if not self.allows([pattern], list(SEVERITY_RANK)):
                raise ValueError(f"{pattern!r} is not a severity: use {', '.join(SEVERITY_RANK)}")

    @staticmethod
    def allows(patterns: list[str], values: list[str]) -> bool:
        return any(fnmatchcase(value.lower(), pattern.lower()) for pattern in patterns for value in values)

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

    def covers(self, incident: Incident, now: datetime) -> bool:
        return self.in_force(now) and self.match.fits(incident)


class Acknowledgement(Message):
    """Someone is on it, so reminders stop. Stored under `ack/INCIDENT_ID`."""

    incident_id: str
    at: AwareDatetime
    by: str = ""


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
    updates: int = 0
    reopened: bool = False


class Horizon(Message):
    """A destination is owed nothing about what ended before `at`. Stored under `notifier/horizon/DESTINATION`."""

    at: float
