"""The incidents topic: each change of an incident, whole."""

from datetime import datetime
from typing import Literal

from pydantic import AwareDatetime, Field

from condor_triage.messages.base import Message, Model
from condor_triage.messages.host_report import Change

Severity = Literal["info", "warning", "critical"]
Confidence = Literal["low", "medium", "high"]
"""High: HTCondor or the kernel names the cause, or the evidence leaves no other. Medium: it is the best explanation,
but another could leave the same traces. Low: the harm is certain and the kind is a guess."""
CulpritType = Literal["user", "path", "daemon", "node", "peer"]

SEVERITY_RANK: dict[str, int] = {"info": 0, "warning": 1, "critical": 2}
CONFIDENCE_RANK: dict[str, int] = {"low": 0, "medium": 1, "high": 2}


class Evidence(Model):
    """A log line with its place, an attribute's value, or something measured, such as a silence."""

    type: Literal["line", "attribute", "measurement"]
    time: AwareDatetime
    text: str
    """Complete by itself: the line, `Name = value`, or a sentence."""
    host: str = ""
    file: str = ""
    line: int | None = None
    offset: int | None = None
    before: list[str] = Field(default_factory=list)
    after: list[str] = Field(default_factory=list)


class RuledOut(Model):
    kind: str
    reason: str


class Link(Model):
    """One step from the cause to a symptom."""

    cause: str
    kind: str
    host: str
    summary: str
    severity: Severity = "info"
    """The symptom's own."""


class Chart(Model):
    """Value i stands for the `step` seconds from `start + i * step`. Null means not observed."""

    title: str
    unit: str = ""
    start: int
    step: int
    values: list[float | None]


class Occurrence(Model):
    started_at: AwareDatetime
    ended_at: AwareDatetime | None = None
    summary: str = ""


class Incident(Message):
    id: str
    revision: int = 1
    """Rises with each change; the highest is current."""
    kind: str
    title: str = ""
    """The kind in words."""
    pool: str
    host: str
    """Empty for a fault of the whole pool."""
    subject: str = ""
    """The daemon instance or other thing on that host, such as `schedd`."""
    severity: Severity
    confidence: Confidence
    summary: str
    started_at: AwareDatetime
    detected_at: AwareDatetime
    ended_at: AwareDatetime | None = None
    last_seen_at: AwareDatetime | None = None
    """The newest evidence that the fault, or a symptom of it, was still there."""
    updated_at: AwareDatetime
    """The pool's time at this revision."""
    culprits: dict[CulpritType, list[str]] = Field(default_factory=dict)
    """The worst first."""
    affected: dict[CulpritType, list[str]] = Field(default_factory=dict)
    """Mere victims, the worst hit first."""
    nodes: list[str] = Field(default_factory=list)
    """Every execute node that it hits, where `culprits` and `affected` stop at ten. Empty beyond 5,000."""
    jobs_lost: int | None = None
    """Jobs whose run it cut short. Null where that cannot be counted."""
    core_hours_lost: float | None = None
    changes: list[Change] = Field(default_factory=list)
    """What was done just before it to the hosts that it concerns."""
    symptoms: list[str] = Field(default_factory=list)
    chain: list[Link] = Field(default_factory=list)
    alternatives: list[str] = Field(default_factory=list)
    ruled_out: list[RuledOut] = Field(default_factory=list)
    evidence: list[Evidence] = Field(default_factory=list)
    """The best first."""
    advice: list[str] = Field(default_factory=list)
    do_not: str = ""
    """The tempting step that would make it worse, as a sentence."""
    charts: list[Chart] = Field(default_factory=list)
    condor_version: str = ""
    condor_platform: str = ""
    external_cause: str = ""
    """Equal across pools that one outside cause hurts, such as `fileserver:nfs1.example.org`."""
    occurrences: int = 1
    """How often it began; a recurrence within half an hour reopens an incident."""
    occurrence_times: list[Occurrence] = Field(default_factory=list)
    """Oldest first; of very many, the first and the newest. Empty in records of release 0.2."""
    seconds_between: int = 0
    """The time between its occurrences, which is no part of its duration."""
    late: bool = False
    """It was over before we learned of it, or its log is still being read up to now. It pages nobody."""
    withdrawn: bool = False
    """Later evidence explained it otherwise. It has ended, and lists leave it out."""
    merged_into: str = ""
    """For a withdrawn incident, the one that it turned out to be part of."""

    def duration(self, now: datetime | None = None) -> float:
        """Seconds for which the fault was there. An open one counts up to `now`, or else to this revision."""
        until = self.ended_at or now or self.updated_at
        return max((until - self.started_at).total_seconds() - self.seconds_between, 0)
