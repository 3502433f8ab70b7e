"""One message, before it is put into words."""

from dataclasses import dataclass, field
from typing import Literal

from condor_triage.messages.control import Told
from condor_triage.messages.incident import SEVERITY_RANK, Incident

Event = Literal["opened", "updated", "reopened", "reminder", "resolved", "withdrawn", "missed", "summary", "test"]
"""`missed`: it was over before anyone was told."""
CLOSING = ("resolved", "withdrawn", "missed")


@dataclass(frozen=True)
class Notice:
    event: Event
    incidents: list[Incident]
    """The gravest first. Several if one outside cause hurts them all, and in a summary."""
    thread: str = ""
    told: Told | None = None
    """What the destination last heard of the first of them that it knows."""
    changes: list[str] = field(default_factory=list)
    """What is new, in sentences."""
    parts: list["Notice"] = field(default_factory=list)
    """The notices that a summary stands for."""

    @property
    def handle(self) -> dict[str, str]:
        """What the destination returned for the thread's first message."""
        return self.told.handle if self.told else {}

    def each(self) -> list["Notice"]:
        return self.parts or [self]


def gravity(incident: Incident) -> tuple[bool, int, float, str]:
    """Sorts open before ended, then by severity, then the oldest first."""
    return (
        incident.ended_at is not None,
        -SEVERITY_RANK[incident.severity],
        incident.started_at.timestamp(),
        incident.id,
    )
