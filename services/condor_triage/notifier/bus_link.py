"""The notifier's three conversations with the bus. Each has a thread, so that a bus that hangs stops no message."""

import contextlib
import logging
import secrets
import threading
import time
from collections.abc import Callable

import msgspec
from pydantic import ValidationError

from condor_triage.bus.interface import Bus, Outgoing, Partition, Record, Topic
from condor_triage.errors import Outage
from condor_triage.messages.base import Message
from condor_triage.messages.control import (
    ACKNOWLEDGEMENT_PREFIX,
    COVERAGE_PREFIX,
    NOTIFIER_PREFIX,
    OWN_INCIDENT_PREFIX,
    SILENCE_PREFIX,
    Acknowledgement,
    Silence,
)
from condor_triage.messages.incident import Incident
from condor_triage.notifier.shared_state import TOLD_PREFIX, SharedState
from condor_triage.notifier.tidying import GIVE_UP_AFTER
from condor_triage.oncall.incident_index import Outline
from condor_triage.runtime.stage import Stage
from condor_triage.runtime.supervisor import outlast_outages

GROUP = "notifier"
TURN = Partition(Topic.INCIDENTS, 0)
PROBE_KEY = NOTIFIER_PREFIX + "probe"
POLL = 0.25
COMMIT_EVERY = 30
RECORDS_PER_PUBLISH = 500
log = logging.getLogger(__name__)


class BusPing(Message):
    """A bus that is down can look merely idle. It works if this comes back, to those who stand by too."""

    by: str = ""


OWN_PROBE = BusPing(by=secrets.token_hex(8))


class BusLink:
    def __init__(self, bus: Bus, shared: SharedState, stage: Stage, stopping: threading.Event) -> None:
        self._bus, self._shared, self._stage, self._stopping = bus, shared, stage, stopping

    def keep_up(self, conversation: Callable[[], None]) -> None:
        """One returns after a pause of the process, and is then begun anew."""
        while not self._stopping.is_set():
            outlast_outages(self._stage, conversation, self._stopping, self._note_outage)

    def follow(self) -> None:
        """Reads incidents, silences and acknowledgements, from the oldest that the bus holds."""
        shared, live = self._shared, False
        with shared.changed:
            shared.caught_up, pauses = False, shared.pauses
            shared.situation.silences.clear()
        with contextlib.closing(self._bus.reader([Topic.INCIDENTS, Topic.CONTROL])) as reader:
            while not self._stopping.is_set() and shared.pauses == pauses:
                records = reader.poll(POLL if live else 0.02)
                self._stage.gauge("lag", reader.lag() if records else 0)
                with shared.changed:
                    news = [self._take(record, live) for record in records]
                if records and not live and not shared.bus_error:
                    shared.bus_worked = time.monotonic()  # a long history is no failure
                if not live and reader.caught_up():
                    with shared.changed:
                        live = shared.caught_up = shared.pauses == pauses
                    news.append(True)
                if live and any(news):
                    shared.announce()

    def hold_turn(self) -> None:
        """The bus gives the first partition to one notifier of the group. The others stand by.

        After a pause it joins anew, since Kafka's client may take seconds to learn that it was expelled.
        """
        shared, committed, pauses = self._shared, time.monotonic(), self._shared.pauses
        offsets: dict[Partition, int] = {}
        with contextlib.closing(self._bus.consumer(GROUP, [Topic.INCIDENTS])) as consumer:
            shared.has_turn = False
            while not self._stopping.is_set() and shared.pauses == pauses:
                delivery = consumer.poll(POLL)
                if TURN in delivery.revoked:
                    shared.has_turn = False
                if TURN in delivery.assigned:
                    shared.load(self._bus.latest(Topic.CONTROL, NOTIFIER_PREFIX), time.time())
                    with shared.changed:
                        shared.has_turn = shared.pauses == pauses
                    shared.announce()
                offsets = {partition: at for partition, at in offsets.items() if partition not in delivery.revoked}
                offsets |= {record.partition: record.offset + 1 for record in delivery.records}
                # Nothing resumes from these offsets: they only let the embedded bus drop old revisions.
                if offsets and time.monotonic() - committed > COMMIT_EVERY and not shared.bus_error:
                    consumer.commit(offsets)
                    offsets, committed = {}, time.monotonic()

    def keep_saving(self) -> None:
        while not self._stopping.is_set():
            with self._shared.changed:
                self._shared.changed.wait_for(lambda: self._shared.unsaved, POLL)
            self.save()

    def save(self) -> None:
        """A crash between a delivery and this repeats that message; nothing is ever recorded before it is sent."""
        shared = self._shared
        while True:
            with shared.changed:
                # Deliveries first, or a notifier that has taken over would tell of this one's own incidents again.
                waiting = sorted(shared.unsaved.items(), key=lambda item: not item[0].startswith(TOLD_PREFIX))
                batch = waiting[:RECORDS_PER_PUBLISH]
            if not batch:
                return
            self._bus.publish([Outgoing(Topic.CONTROL, key, value) for key, value in batch])
            with shared.changed:
                for key, value in batch:
                    if shared.unsaved[key] is value:
                        del shared.unsaved[key]
                shared.bus_error = ""
                shared.changed.notify_all()

    def _note_outage(self, error: Outage) -> None:
        with self._shared.changed:
            self._shared.bus_error = str(error) or "no answer"
            self._shared.changed.notify_all()

    def _take(self, record: Record, live: bool) -> bool:
        """Whether it may change what is to be sent."""
        shared, situation, key, value = self._shared, self._shared.situation, record.key, record.value
        try:
            if record.partition.topic == Topic.INCIDENTS:
                if value and not live and _is_long_over(value):
                    situation.incidents.pop(key, None)
                elif value:
                    shared.add(Incident.model_validate_json(value), time.time())
            elif key.startswith(SILENCE_PREFIX):
                situation.silences.pop(key, None)
                if value:
                    situation.silences[key] = Silence.model_validate_json(value)
            elif key.startswith(ACKNOWLEDGEMENT_PREFIX):
                incident_id = key.removeprefix(ACKNOWLEDGEMENT_PREFIX)
                situation.acknowledged.pop(incident_id, None)
                if value and not (acknowledgement := Acknowledgement.model_validate_json(value)).lapsed:
                    situation.acknowledged[incident_id] = acknowledgement
            elif key.startswith((TOLD_PREFIX, OWN_INCIDENT_PREFIX)) and value and live:
                shared.load({key: value}, time.time())  # what another sent while the bus was down comes late
            else:
                if key.startswith(COVERAGE_PREFIX) and value:
                    situation.pools.add(key.removeprefix(COVERAGE_PREFIX))
                    shared.correlator_heard = time.monotonic() if live else shared.correlator_heard
                elif key == PROBE_KEY and value and live:
                    shared.another_leads = BusPing.model_validate_json(value) != OWN_PROBE
                    shared.bus_worked, shared.bus_error = time.monotonic(), ""
                return False
        except (ValidationError, msgspec.DecodeError, UnicodeDecodeError):
            self._stage.count("unreadable_records")
            log.warning("the record %r on %s is unreadable; ignored", key, record.partition.topic)
        return True


def _is_long_over(encoded: bytes) -> bool:
    """Nobody is owed word of it, and parsing a year of those whole would delay the first message by half a minute."""
    ended = msgspec.json.decode(encoded, type=Outline).ended_at
    return ended is not None and ended.timestamp() < time.time() - GIVE_UP_AFTER
