"""The state that the notifier's threads share."""

import logging
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from pydantic import ValidationError

from condor_triage.messages.base import Message
from condor_triage.messages.control import (
    ACKNOWLEDGEMENT_PREFIX,
    BUS_DOWN,
    DESTINATION_FAILING,
    NOTIFIER_PREFIX,
    OWN_INCIDENT_PREFIX,
    Horizon,
    Told,
)
from condor_triage.messages.incident import Incident
from condor_triage.notifier.routing import Router
from condor_triage.notifier.situation import Situation

TOLD_PREFIX = NOTIFIER_PREFIX + "told/"
HORIZON_PREFIX = NOTIFIER_PREFIX + "horizon/"
PAUSED_AFTER = 5
"""Seconds for which the process may stand still. Kafka gives its turn to another notifier after twice as long."""
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Failure:
    """Why a destination is not getting its messages."""

    reason: str
    since: float
    """By the monotonic clock."""
    refused: bool


@dataclass
class SharedState:
    """Hold `changed` to touch a field. The methods take it themselves."""

    router: Router
    turn_expires: bool = True
    """On Kafka. On the embedded bus a process keeps its turn for as long as it lives."""
    changed: threading.Condition = field(default_factory=threading.Condition)
    version: int = 0
    situation: Situation = field(default_factory=Situation)
    told: dict[str, dict[str, Told]] = field(default_factory=dict)
    """By destination, then by incident."""
    horizons: dict[str, float] = field(default_factory=dict)
    unsaved: dict[str, bytes | None] = field(default_factory=dict)
    """Control records that the bus has yet to confirm."""
    failures: dict[str, Failure] = field(default_factory=dict)
    untried: set[str] = field(default_factory=set)
    """Destinations of which this process does not know yet whether they work."""
    caught_up: bool = False
    has_turn: bool = False
    """Of several notifiers on one bus, this is the one that sends, and it has read the delivery records."""
    pauses: int = 0
    """How often the process has stood still. What it knew before is then out of date."""
    another_leads: bool = False
    """The last probe that came over the bus was another notifier's."""
    reports_bus_down: bool = False
    bus_error: str = ""
    bus_worked: float = 0
    correlator_heard: float = 0
    """These two by the monotonic clock; 0 if not yet."""
    awake_at: float = field(default_factory=time.monotonic)

    @property
    def in_charge(self) -> bool:
        may_be_replaced = self.turn_expires and time.monotonic() - self.awake_at >= PAUSED_AFTER
        return self.caught_up and self.has_turn and not may_be_replaced

    def wake(self, clock: float) -> bool:
        """Called twice a second. True after a pause. A turn that may have expired is given up, and won anew."""
        with self.changed:
            paused = clock - self.awake_at >= PAUSED_AFTER
            if paused and self.turn_expires:
                self.pauses += 1
                self.caught_up = self.has_turn = False
            self.awake_at = clock
            return paused

    def announce(self) -> None:
        with self.changed:
            self.version += 1
            self.changed.notify_all()

    def wait(self, version: int, timeout: float) -> None:
        with self.changed:
            self.changed.wait_for(lambda: self.version != version, timeout)

    def view(self, destination: str) -> Situation:
        """A notifier that is not in charge speaks only of losing the bus. No destination hears of its own failure."""
        with self.changed:
            situation, in_charge = self.situation.copy(), self.in_charge
            situation.incidents = {
                key: routed
                for key, routed in situation.incidents.items()
                if (in_charge or (self.reports_bus_down and routed.incident.kind == BUS_DOWN))
                and not (routed.incident.kind == DESTINATION_FAILING and routed.incident.subject == destination)
            }
            return situation

    def add(self, incident: Incident, now: float) -> None:
        with self.changed:
            self.situation.add(incident, self.router.route(incident), now)

    def add_own(self, incident: Incident, now: float) -> None:
        self.add(incident, now)
        self.store(OWN_INCIDENT_PREFIX + incident.id, incident)
        self.announce()

    def record(self, destination: str, records: Mapping[str, Told | None]) -> None:
        with self.changed:
            told = self.told.setdefault(destination, {})
            for incident_id, record in records.items():
                if record:
                    told[incident_id] = record
                else:
                    told.pop(incident_id, None)
                self.store(f"{TOLD_PREFIX}{destination}/{incident_id}", record)

    def let_acknowledgement_lapse(self, incident_id: str) -> None:
        with self.changed:
            if standing := self.situation.acknowledged.pop(incident_id, None):
                self.store(ACKNOWLEDGEMENT_PREFIX + incident_id, standing.model_copy(update={"lapsed": True}))

    def set_horizon(self, destination: str, at: float) -> None:
        with self.changed:
            self.horizons[destination] = at
            self.store(HORIZON_PREFIX + destination, Horizon(at=at))

    def store(self, key: str, message: Message | None) -> None:
        with self.changed:
            self.unsaved[key] = message.encode() if message else None
            self.changed.notify_all()

    def wait_until_saved(self, timeout: float) -> None:
        """Does not wait for a bus that is known to be failing."""
        with self.changed:
            self.changed.wait_for(lambda: not self.unsaved or self.bus_error, timeout)

    def load(self, stored: Mapping[str, bytes], now: float) -> None:
        """Takes in what other notifiers recorded. Of two records the newer holds."""
        with self.changed:
            for key, value in stored.items():
                try:
                    self._load(key, value, now)
                except ValidationError:
                    log.warning("the control record %r is unreadable; a message may be repeated", key)

    def _load(self, key: str, value: bytes, now: float) -> None:
        if key.startswith(TOLD_PREFIX):
            destination, _, incident_id = key.removeprefix(TOLD_PREFIX).rpartition("/")
            told, record = self.told.setdefault(destination, {}), Told.model_validate_json(value)
            if incident_id not in told or told[incident_id].at < record.at:
                told[incident_id] = record
                if key in self.unsaved:
                    self.store(key, record)
        elif key.startswith(HORIZON_PREFIX):
            self.horizons[key.removeprefix(HORIZON_PREFIX)] = Horizon.model_validate_json(value).at
        elif key.startswith(OWN_INCIDENT_PREFIX):
            self.add(Incident.model_validate_json(value), now)
