"""The state that the notifier's threads share."""

import logging
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field

from pydantic import ValidationError

from condor_triage.messages.base import Message
from condor_triage.messages.control import NOTIFIER_PREFIX, OWN_INCIDENT_PREFIX, Horizon, Told
from condor_triage.messages.incident import Incident
from condor_triage.notifier.routing import BUS_DOWN, DESTINATION_FAILING, Router
from condor_triage.notifier.situation import Situation

TOLD_PREFIX = NOTIFIER_PREFIX + "told/"
HORIZON_PREFIX = NOTIFIER_PREFIX + "horizon/"
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Failure:
    """Why a destination is not getting its messages."""

    reason: str
    since: float
    refused: bool


@dataclass
class Board:
    """Hold `changed` to touch a field. The methods take it themselves."""

    router: Router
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
    bus_error: str = ""
    bus_worked: float = 0
    correlator_heard: float = 0
    """These two by the monotonic clock; 0 if not yet."""

    @property
    def in_charge(self) -> bool:
        return self.caught_up and self.has_turn

    def announce(self) -> None:
        with self.changed:
            self.version += 1
            self.changed.notify_all()

    def wait(self, version: int, timeout: float) -> None:
        with self.changed:
            self.changed.wait_for(lambda: self.version != version, timeout)

    def view(self, destination: str) -> Situation:
        """A notifier that is not in charge speaks only of the bus. No destination hears of its own failure."""
        with self.changed:
            situation = self.situation.copy()
            situation.incidents = {
                key: seen
                for key, seen in situation.incidents.items()
                if (self.in_charge or seen.incident.kind == BUS_DOWN)
                and not (seen.incident.kind == DESTINATION_FAILING and seen.incident.subject == destination)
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
        """Takes in what earlier notifiers recorded. Of two records the newer holds."""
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
            told[incident_id] = max(told.get(incident_id, record), record, key=lambda item: item.at)
        elif key.startswith(HORIZON_PREFIX):
            self.horizons[key.removeprefix(HORIZON_PREFIX)] = Horizon.model_validate_json(value).at
        elif key.startswith(OWN_INCIDENT_PREFIX):
            self.add(Incident.model_validate_json(value), now)
