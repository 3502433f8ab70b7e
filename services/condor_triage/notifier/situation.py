"""What the notifier knows when it decides."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from condor_triage.messages.control import Silence
from condor_triage.messages.incident import Incident

EVIDENCE_SHOWN = 3


@dataclass(frozen=True)
class Seen:
    """An incident's newest revision."""

    incident: Incident
    destinations: frozenset[str]
    since: float
    """When it last opened or ended, by the notifier's clock."""


@dataclass
class Situation:
    incidents: dict[str, Seen] = field(default_factory=dict)
    silences: dict[str, Silence] = field(default_factory=dict)
    acknowledged: dict[str, datetime] = field(default_factory=dict)
    pools: set[str] = field(default_factory=set)

    def add(self, incident: Incident, destinations: frozenset[str], now: float) -> None:
        old = self.incidents.get(incident.id)
        if old and old.incident.revision > incident.revision:
            return
        since = old.since if old and (old.incident.ended_at is None) == (incident.ended_at is None) else now
        evidence = [item.model_copy(update={"before": [], "after": []}) for item in incident.evidence[:EVIDENCE_SHOWN]]
        slim = incident.model_copy(update={"charts": [], "evidence": evidence})
        self.incidents[incident.id] = Seen(slim, destinations, since)

    def silenced(self, incident: Incident, now: float) -> bool:
        """One that is over also counts if a silence covered all of it, however long ago."""
        moment = datetime.fromtimestamp(now, UTC)
        return any(
            silence.covers(incident, moment)
            or (
                incident.ended_at
                and silence.in_force(incident.detected_at)
                and silence.covers(incident, incident.ended_at)
            )
            for silence in self.silences.values()
        )

    def copy(self) -> "Situation":
        return Situation(dict(self.incidents), dict(self.silences), dict(self.acknowledged), set(self.pools))
