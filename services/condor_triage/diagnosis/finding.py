"""What a rule concludes, before causes and consequences are folded into incidents."""

from dataclasses import dataclass, field

from condor_triage.diagnosis.causes import Component, Layer
from condor_triage.diagnosis.timeline.series import END_OF_TIME
from condor_triage.messages.incident import Confidence, CulpritType, Evidence, Severity


@dataclass(kw_only=True)
class Finding:
    """Its times come from the evidence, never from when the rule ran, so that batching changes nothing."""

    kind: str
    host: str
    subject: str
    """With `host`, what tells two findings of a kind apart. For a daemon, its log's `subject`."""
    origin: str = ""
    """What tells apart two faults of one subject, such as the mount. Empty if unknown, which goes with any."""
    started: int
    started_within: int = 30
    """How far off `started` can be: AD_DELAY if it is dated by ads, a cycle if by the last sign of health."""
    noticed_after: int = 0
    """How long after its cause is over it can first show, by one of HTCondor's timers."""
    instants: list[int] = field(default_factory=list)
    """For a cause that does its harm only at these moments, and not in the time between."""
    detected: int
    """When the evidence first sufficed."""
    last_seen: int
    """The newest evidence that the fault was still there."""
    ended: int | None
    severity: Severity
    confidence: Confidence
    summary: str
    layer: Layer | None = None
    """Without one it is neither a cause nor a symptom."""
    breaks: list[Component] = field(default_factory=list)
    """What the evidence shows to be out of order because of it. Nothing, as long as it does no harm."""
    needs: list[Component] = field(default_factory=list)
    """What, if broken, would account for all of it."""
    culprits: dict[CulpritType, list[str]] = field(default_factory=dict)
    """Whom or what to act on, the worst first."""
    affected: dict[CulpritType, list[str]] = field(default_factory=dict)
    """Mere victims."""
    evidence: list[Evidence] = field(default_factory=list)
    ruled_out: dict[str, str] = field(default_factory=dict)
    """The reason, by kind."""
    alternatives: list[str] = field(default_factory=list)
    """Kinds that the evidence does not rule out. A surer finding of one, on the same subject, replaces this guess."""
    advice: list[str] = field(default_factory=list)
    """The steps that this evidence calls for, with the real names. They take the place of the runbook's list."""
    jobs_lost: int | None = None
    """Jobs whose run it cut short, where the rule can count them."""
    core_hours_lost: float | None = None
    external_cause: str = ""
    facts: dict[str, str] = field(default_factory=dict)
    """What its rule wants back in `view.previous`, such as a baseline whose evidence will have expired."""

    @property
    def until(self) -> int:
        return END_OF_TIME if self.ended is None else max(self.ended, self.last_seen)

    def overlaps(self, other: "Finding", slack: int = 0) -> bool:
        return self.started <= other.until + slack and other.started <= self.until + slack

    def same_subject(self, other: "Finding") -> bool:
        return self.host == other.host and self.subject == other.subject and self.may_come_from(other.origin)

    def may_come_from(self, origin: str) -> bool:
        return self.origin == origin or not (self.origin and origin)
