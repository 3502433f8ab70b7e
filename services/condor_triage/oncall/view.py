"""What the bus says of incidents and pools, and what people have said of them. It stores nothing."""

import logging
import time
import zlib
from collections.abc import Iterable, Sequence
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from typing import Any, Self, get_args

from pydantic import ValidationError

from condor_triage.bus.interface import Bus, Partition, Record, Topic
from condor_triage.messages.base import Message
from condor_triage.messages.control import (
    ACKNOWLEDGEMENT_PREFIX,
    COVERAGE_PREFIX,
    MARK_PREFIX,
    OWN_INCIDENT_PREFIX,
    OWN_KIND_PREFIX,
    SIGNED_OUT_PREFIX,
    SILENCE_PREFIX,
    WATCHED_PREFIX,
    Acknowledgement,
    Mark,
    SignedOut,
    Silence,
    Watched,
)
from condor_triage.messages.coverage import Coverage
from condor_triage.messages.incident import Incident
from condor_triage.oncall.incident_index import IncidentIndex, Outline
from condor_triage.oncall.pool_status import BriefCoverage, Health, PoolStatus, judge
from condor_triage.oncall.silencing import covers, touches

log = logging.getLogger(__name__)


class View:
    """Other threads change the tables, so readers loop over copies."""

    def __init__(self, bus: Bus, outlines_only: bool = False) -> None:
        self.incidents = IncidentIndex(partial(bus.values_at, Partition(Topic.INCIDENTS, 0)), outlines_only)
        self.acknowledgements: dict[str, Acknowledgement] = {}
        self.marks: dict[str, Mark] = {}
        self.silences: dict[str, Silence] = {}
        self.watched: dict[str, Watched] = {}
        self.signed_out: dict[str, SignedOut] = {}
        self.brief_coverage: dict[str, BriefCoverage] = {}
        self._packed_coverage: dict[str, bytes] = {}
        self._tables: dict[str, tuple[dict[str, Any], type[Message]]] = {
            ACKNOWLEDGEMENT_PREFIX: (self.acknowledgements, Acknowledgement),
            MARK_PREFIX: (self.marks, Mark),
            SILENCE_PREFIX: (self.silences, Silence),
            WATCHED_PREFIX: (self.watched, Watched),
            SIGNED_OUT_PREFIX: (self.signed_out, SignedOut),
        }
        self.caught_up = False
        self.bus_failing = False
        self.unreadable = 0

    @classmethod
    def of(cls, bus: Bus, outlines_only: bool = False) -> Self:
        """As the bus stands now."""
        view = cls(bus, outlines_only)
        with closing(bus.reader([Topic.CONTROL, Topic.INCIDENTS])) as reader:
            while not reader.caught_up():
                view.apply(reader.poll(0.05))
        view.caught_up = True
        return view

    def apply(self, records: Sequence[Record]) -> int:
        """Returns how many could not be read."""
        incidents: list[tuple[str, bytes | None, int | None]] = []
        unreadable = []
        for partition, offset, key, value in records:
            if partition.topic == Topic.INCIDENTS:
                incidents.append((key, value, offset))
            elif key.startswith(OWN_INCIDENT_PREFIX):
                incidents.append((key.removeprefix(OWN_INCIDENT_PREFIX), value, None))
            else:
                try:
                    self.apply_control(key, value)
                except ValidationError:
                    unreadable.append(key)
        unreadable += self.incidents.add(incidents)
        for key in unreadable:
            log.warning("the record %r is unreadable; left out", key)
        self.unreadable += len(unreadable)
        return len(unreadable)

    def apply_control(self, key: str, value: bytes | None) -> None:
        start, slash, name = key.partition("/")
        if start + slash in self._tables:
            table, model = self._tables[start + slash]
            if value is None:
                table.pop(name, None)
            else:
                table[name] = model.model_validate_json(value)
        elif key.startswith(COVERAGE_PREFIX):
            if value is None:
                self.brief_coverage.pop(name, None)
                self._packed_coverage.pop(name, None)
            else:
                self.brief_coverage[name] = BriefCoverage.of(Coverage.model_validate_json(value))
                self._packed_coverage[name] = zlib.compress(value, 1)

    def coverage(self, pool: str) -> Coverage | None:
        packed = self._packed_coverage.get(pool)
        return Coverage.model_validate_json(zlib.decompress(packed)) if packed else None

    def coverages(self) -> list[Coverage]:
        return list(filter(None, map(self.coverage, sorted(self._packed_coverage))))

    def pool_names(self) -> list[str]:
        """Those that are watched, or have incidents on record."""
        return sorted({*self.brief_coverage.copy(), *self.incidents.distinct("pool")})

    def pools(self) -> list[PoolStatus]:
        """Those that need attention first. A fault of the monitor is none of its host's pool."""
        now, briefs = time.time(), self.brief_coverage.copy()
        still_open: dict[str, list[Outline]] = {pool: [] for pool in briefs}
        for outline in self.incidents.outlines(only_open=True):
            if not outline.kind.startswith(OWN_KIND_PREFIX):
                still_open.setdefault(outline.pool, []).append(outline)
        pools = [judge(pool, briefs.get(pool), outlines, now) for pool, outlines in still_open.items()]
        for status in pools:
            if status.health == "healthy" and not self.caught_up:
                status.health, status.detail = "unheard", "Its incidents have not all been read."
        return sorted(pools, key=lambda status: (get_args(Health).index(status.health), status.pool))

    def acknowledgement_of(self, incident: Incident | Outline) -> Acknowledgement | None:
        """None of an incident that has returned since."""
        acknowledgement = self.acknowledgements.get(incident.id)
        return None if acknowledgement and acknowledgement.lapsed and not incident.ended_at else acknowledgement

    def current_silences(self) -> list[Silence]:
        """Those in force or still to come, the first to expire first."""
        now = datetime.now(UTC)
        current = [silence for silence in self.silences.copy().values() if silence.expires_at > now]
        return sorted(current, key=lambda silence: (silence.expires_at, silence.id))

    def silences_over(self, incidents: Iterable[Incident]) -> dict[str, list[Silence]]:
        """By incident id. Only open incidents count as silenced."""
        now = datetime.now(UTC)
        in_force = [silence for silence in self.current_silences() if silence.in_force(now)]
        return {
            incident.id: [silence for silence in in_force if touches(silence, incident)]
            if not incident.ended_at and covers(in_force, incident)
            else []
            for incident in incidents
        }

    def notices(self) -> list[str]:
        """What readers must know before they trust a page."""
        notices = {
            "The bus cannot be read, so this may be out of date.": self.bus_failing,
            "Still reading past incidents: lists are incomplete.": not (self.caught_up or self.bus_failing),
            f"Unreadable records left out: {self.unreadable:,}. The log names them.": self.unreadable,
        }
        own = [item for item in self.incidents.outlines(only_open=True) if item.kind.startswith(OWN_KIND_PREFIX)]
        return [text for text, applies in notices.items() if applies] + [f"{it.title}: see Incidents." for it in own]
