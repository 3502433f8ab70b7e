"""What the notifier knows when it decides."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from condor_triage.messages.control import Acknowledgement, Silence
from condor_triage.messages.incident import Incident
from condor_triage.oncall.silencing import holds_back, without_maintenance

EVIDENCE_SHOWN = 3


@dataclass(frozen=True)
class RoutedIncident:
    """An incident's newest revision."""

    incident: Incident
    destinations: frozenset[str]
    since: float
    """When it last opened or ended, by the notifier's clock."""


@dataclass
class Situation:
    incidents: dict[str, RoutedIncident] = field(default_factory=dict)
    silences: dict[str, Silence] = field(default_factory=dict)
    acknowledged: dict[str, Acknowledgement] = field(default_factory=dict)
    pools: set[str] = field(default_factory=set)

    def add(self, incident: Incident, destinations: frozenset[str], now: float) -> None:
        old = self.incidents.get(incident.id)
        if old and old.incident.revision > incident.revision:
            return
        since = old.since if old and (old.incident.ended_at is None) == (incident.ended_at is None) else now
        evidence = [item.model_copy(update={"before": [], "after": []}) for item in incident.evidence[:EVIDENCE_SHOWN]]
        slim = incident.model_copy(update={"charts": [], "evidence": evidence})
        self.incidents[incident.id] = RoutedIncident(slim, destinations, since)

    def silenced(self, incident: Incident, now: float) -> bool:
        return holds_back(self.silences.values(), incident, datetime.fromtimestamp(now, UTC))

    def as_told(self, routed: RoutedIncident, now: float) -> RoutedIncident:
        moment = datetime.fromtimestamp(now, UTC)
        return replace(routed, incident=without_maintenance(self.silences.values(), routed.incident, moment))

    def copy(self) -> "Situation":
        return Situation(dict(self.incidents), dict(self.silences), dict(self.acknowledged), set(self.pools))
