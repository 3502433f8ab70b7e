"""All that the console shows. It is rebuilt from the topics at each start, and stores nothing."""

import logging
import zlib
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import get_args

from pydantic import ValidationError

from condor_triage.bus.interface import Record, Topic
from condor_triage.console.incident_index import IncidentIndex
from condor_triage.console.pool_status import Health, Hearing, PoolStatus, judge
from condor_triage.messages.control import (
    ACKNOWLEDGEMENT_PREFIX,
    COVERAGE_PREFIX,
    OWN_INCIDENT_PREFIX,
    SILENCE_PREFIX,
    Acknowledgement,
    Silence,
)
from condor_triage.messages.coverage import Coverage
from condor_triage.messages.incident import Incident

log = logging.getLogger(__name__)


class View:
    """Other threads change the tables, so readers loop over copies."""

    def __init__(self) -> None:
        self.incidents = IncidentIndex()
        self.acknowledgements: dict[str, Acknowledgement] = {}
        self.silences: dict[str, Silence] = {}
        self._coverage: dict[str, tuple[Hearing, bytes]] = {}
        self.caught_up = False
        self.bus_failing = False
        self.unreadable = 0

    def apply(self, records: Sequence[Record]) -> int:
        """Returns how many could not be read."""
        unreadable = 0
        for record in records:
            try:
                if record.partition.topic != Topic.INCIDENTS and not record.key.startswith(OWN_INCIDENT_PREFIX):
                    self._apply_control(record.key, record.value)
                elif record.value is None:
                    self.incidents.remove(record.key.removeprefix(OWN_INCIDENT_PREFIX))
                else:
                    self.incidents.add(Incident.model_validate_json(record.value), record.value)
            except (ValidationError, OverflowError):
                unreadable += 1
                log.warning("the %s record %r is unreadable; left out", record.partition.topic, record.key)
        self.unreadable += unreadable
        return unreadable

    def _apply_control(self, key: str, value: bytes | None) -> None:
        name = key.partition("/")[2]
        if key.startswith(SILENCE_PREFIX):
            if value is None:
                self.silences.pop(name, None)
            else:
                self.silences[name] = Silence.model_validate_json(value)
        elif key.startswith(ACKNOWLEDGEMENT_PREFIX):
            if value is None:
                self.acknowledgements.pop(name, None)
            else:
                self.acknowledgements[name] = Acknowledgement.model_validate_json(value)
        elif key.startswith(COVERAGE_PREFIX):
            if value is None:
                self._coverage.pop(name, None)
            else:
                self._coverage[name] = Hearing.of(Coverage.model_validate_json(value)), zlib.compress(value, 1)

    def coverage(self, pool: str) -> Coverage | None:
        stored = self._coverage.get(pool)
        return Coverage.model_validate_json(zlib.decompress(stored[1])) if stored else None

    def pools(self) -> list[PoolStatus]:
        """Those that need attention first."""
        now = datetime.now(UTC).timestamp()
        hearings = {pool: hearing for pool, (hearing, _) in self._coverage.copy().items()}
        still_open = self.incidents.open_by_pool()
        pools = [
            judge(pool, hearings.get(pool), still_open.get(pool), now) for pool in hearings.keys() | still_open.keys()
        ]
        for status in pools:
            if status.health == "healthy" and not self.caught_up:
                status.health, status.detail = "unheard", "Its incidents have not all been read."
        return sorted(pools, key=lambda status: (get_args(Health).index(status.health), status.pool))

    def current_silences(self) -> list[Silence]:
        """Those in force or still to come."""
        now = datetime.now(UTC)
        current = [silence for silence in self.silences.copy().values() if silence.expires_at > now]
        return sorted(current, key=lambda silence: (silence.expires_at, silence.id))

    def silences_over(self, incidents: Iterable[Incident]) -> dict[str, list[Silence]]:
        """By incident id. Only open incidents count as silenced."""
        now, silences = datetime.now(UTC), self.current_silences()
        return {
            incident.id: [] if incident.ended_at else [item for item in silences if item.covers(incident, now)]
            for incident in incidents
        }

    def notices(self) -> list[str]:
        """What readers must know before they trust a page."""
        notices = {
            "The bus cannot be read, so this may be out of date.": self.bus_failing,
            "Still reading past incidents: lists are incomplete.": not (self.caught_up or self.bus_failing),
            f"Unreadable records left out: {self.unreadable:,}. The console's log names them.": self.unreadable,
        }
        own = [f"{incident.title}: see Incidents." for incident in self.incidents.open_about_monitor()]
        return [text for text, applies in notices.items() if applies] + own
