"""What a rule concludes, before causes and consequences are folded into incidents."""

from dataclasses import dataclass, field

from condor_triage.diagnosis.timeline.series import END_OF_TIME
from condor_triage.messages.incident import Confidence, CulpritType, Evidence, Severity


@dataclass(kw_only=True)
class Finding:
    """Its times come from the evidence, never from when the rule ran, so that batching changes nothing."""

    kind: str
    host: str
    subject: str
    """With `host`, what tells two findings of a kind apart. For a daemon, its log's `subject`."""
    started: int
    detected: int
    """When the evidence first sufficed."""
    last_seen: int
    """The newest evidence that the fault was still there."""
    ended: int | None
    severity: Severity
    confidence: Confidence
    summary: str
    culprits: dict[CulpritType, list[str]] = field(default_factory=dict)
    evidence: list[Evidence] = field(default_factory=list)
    ruled_out: dict[str, str] = field(default_factory=dict)
    """The reason, by kind."""
    alternatives: list[str] = field(default_factory=list)
    """A more confident finding of one of these kinds, about the same subject and time, replaces this one."""
    advice: list[str] = field(default_factory=list)
    """What only this case calls for. The runbook's advice follows it."""
    external_cause: str = ""
    facts: dict[str, str] = field(default_factory=dict)
    """For a Consequence's test, such as the schedd that a slow negotiation waited for."""

    @property
    def until(self) -> int:
        return END_OF_TIME if self.ended is None else max(self.ended, self.last_seen)

    def overlaps(self, other: "Finding", slack: int = 0) -> bool:
        return self.started <= other.until + slack and other.started <= self.until + slack

    def same_subject(self, other: "Finding") -> bool:
        return self.host == other.host and self.subject == other.subject
