"""What people change, through pages or the API. The view is updated at once, so that the next page shows it."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from fastapi import HTTPException

from condor_triage.bus import silences
from condor_triage.bus.interface import Bus
from condor_triage.console.view import View
from condor_triage.messages.control import Acknowledgement, Match, Silence

LONGEST_HOURS = silences.LONGEST_SILENCE / timedelta(hours=1)


@dataclass(frozen=True)
class Actions:
    bus: Bus
    view: View

    def acknowledge(self, incident_id: str, by: str) -> Acknowledgement:
        if self.view.incidents.get(incident_id) is None:
            raise HTTPException(404, "There is no such incident.")
        acknowledgement = silences.acknowledge(self.bus, incident_id, datetime.now(UTC), by)
        self.view.acknowledgements[incident_id] = acknowledgement
        return acknowledgement

    def unacknowledge(self, incident_id: str) -> None:
        if incident_id in self.view.acknowledgements:
            silences.unacknowledge(self.bus, incident_id)
            self.view.acknowledgements.pop(incident_id, None)

    def silence(self, match: Match, hours: float, by: str, comment: str, starts_at: datetime | None = None) -> Silence:
        start = starts_at or datetime.now(UTC)
        silence = silences.add_silence(self.bus, match, start, start + timedelta(hours=hours), by, comment)
        self.view.silences[silence.id] = silence
        return silence

    def end_silence(self, silence_id: str) -> None:
        if silence_id not in self.view.silences:
            raise HTTPException(404, "There is no such silence; it may have ended already.")
        silences.end_silence(self.bus, silence_id)
        self.view.silences.pop(silence_id, None)
