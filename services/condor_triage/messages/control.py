"""What people tell the monitor, on the compacted control topic."""

from fnmatch import fnmatchcase

from pydantic import AwareDatetime, Field

from condor_triage.messages.base import Message, Model
from condor_triage.messages.incident import Incident

SILENCE_PREFIX = "silence/"
ACKNOWLEDGEMENT_PREFIX = "ack/"
COVERAGE_PREFIX = "coverage/"
RULE_SETTINGS_KEY = "rules"


class Match(Model):
    """Shell patterns, compared without case. Every field that has some must have one that fits."""

    pool: list[str] = Field(default_factory=list)
    host: list[str] = Field(default_factory=list)
    kind: list[str] = Field(default_factory=list)
    severity: list[str] = Field(default_factory=list)
    culprit: list[str] = Field(default_factory=list)

    def fits(self, incident: Incident) -> bool:
        tests = (
            (self.pool, [incident.pool]),
            (self.host, [incident.host]),
            (self.kind, [incident.kind]),
            (self.severity, [incident.severity]),
            (self.culprit, [name for names in incident.culprits.values() for name in names]),
        )
        return all(
            any(fnmatchcase(value.lower(), pattern.lower()) for pattern in patterns for value in values)
            for patterns, values in tests
            if patterns
        )


class Silence(Message):
    """Stored under `silence/ID`."""

    id: str
    match: Match
    starts_at: AwareDatetime
    expires_at: AwareDatetime
    by: str = ""
    comment: str = ""


class Acknowledgement(Message):
    """Someone is on it, so reminders stop. Stored under `ack/INCIDENT_ID`."""

    incident_id: str
    at: AwareDatetime
    by: str = ""
