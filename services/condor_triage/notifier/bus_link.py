"""The notifier's three conversations with the bus. Each has a thread, so that a bus that hangs stops no message."""

import contextlib
import logging
import time
from collections.abc import Callable

from pydantic import ValidationError

from condor_triage.bus.interface import Bus, BusError, Outgoing, Partition, Record, Topic
from condor_triage.messages.control import (
    ACKNOWLEDGEMENT_PREFIX,
    COVERAGE_PREFIX,
    NOTIFIER_PREFIX,
    SILENCE_PREFIX,
    Acknowledgement,
    Silence,
)
from condor_triage.messages.incident import Incident
from condor_triage.notifier.board import Board
from condor_triage.runtime.stage import Stage

GROUP = "notifier"
TURN = Partition(Topic.INCIDENTS, 0)
PROBE_KEY = NOTIFIER_PREFIX + "probe"
POLL = 0.25
RETRY_AFTER = 1
COMMIT_EVERY = 30
RECORDS_PER_PUBLISH = 500
log = logging.getLogger(__name__)


class BusLink:
    def __init__(self, bus: Bus, board: Board, stage: Stage, running: Callable[[], bool]) -> None:
        self._bus, self._board, self._stage, self._running = bus, board, stage, running

    def outlast_errors(self, work: Callable[[], None]) -> None:
        while self._running():
            try:
                work()
            except BusError as error:
                self._stage.count("bus_errors")
                with self._board.changed:
                    if not self._board.bus_error:
                        log.warning("the bus is failing, so what is sent is remembered in memory only: %s", error)
                    self._board.bus_error = str(error) or "no answer"
                    self._board.changed.notify_all()
                time.sleep(RETRY_AFTER)

    def follow(self) -> None:
        """Reads incidents, silences and acknowledgements, from the oldest that the bus holds."""
        board, live = self._board, False
        with board.changed:
            board.caught_up = False
            board.situation.silences.clear()
        with contextlib.closing(self._bus.reader([Topic.INCIDENTS, Topic.CONTROL])) as reader:
            while self._running():
                records = reader.poll(POLL if live else 0.02)
                self._stage.gauge("lag", reader.lag() if records else 0)
                with board.changed:
                    news = [self._take(record, live) for record in records]
                if records and not live and not board.bus_error:
                    board.bus_worked = time.monotonic()  # a long history is no failure
                if not live and reader.caught_up():
                    live = board.caught_up = True
                    news.append(True)
                if live and any(news):
                    board.announce()

    def hold_turn(self) -> None:
        """The bus gives the first partition to one notifier of the group. The others stand by."""
        board, committed = self._board, time.monotonic()
        offsets: dict[Partition, int] = {}
        with contextlib.closing(self._bus.consumer(GROUP, [Topic.INCIDENTS])) as consumer:
            board.has_turn = False
            while self._running():
                delivery = consumer.poll(POLL)
                if TURN in delivery.revoked:
                    board.has_turn = False
                if TURN in delivery.assigned:
                    board.load(self._bus.latest(Topic.CONTROL, NOTIFIER_PREFIX), time.time())
                    board.has_turn = True
                    board.announce()
                offsets = {partition: at for partition, at in offsets.items() if partition not in delivery.revoked}
                offsets |= {record.partition: record.offset + 1 for record in delivery.records}
                # Nothing resumes from these offsets: they only let the embedded bus drop old revisions.
                if offsets and time.monotonic() - committed > COMMIT_EVERY and not board.bus_error:
                    consumer.commit(offsets)
                    offsets, committed = {}, time.monotonic()

    def keep_saving(self) -> None:
        while self._running():
            with self._board.changed:
                self._board.changed.wait_for(lambda: self._board.unsaved, POLL)
            self.save()

    def save(self) -> None:
        """A crash between a delivery and this repeats that message; nothing is ever recorded before it is sent."""
        board = self._board
        while True:
            with board.changed:
                batch = list(board.unsaved.items())[:RECORDS_PER_PUBLISH]
            if not batch:
                return
            self._bus.publish([Outgoing(Topic.CONTROL, key, value) for key, value in batch])
            with board.changed:
                for key, value in batch:
                    if board.unsaved[key] is value:
                        del board.unsaved[key]
                board.bus_error = ""
                board.changed.notify_all()

    def _take(self, record: Record, live: bool) -> bool:
        """Whether it may change what is to be sent."""
        board, situation, key, value = self._board, self._board.situation, record.key, record.value
        try:
            if record.partition.topic == Topic.INCIDENTS:
                if value:
                    board.add(Incident.model_validate_json(value), time.time())
            elif key.startswith(SILENCE_PREFIX):
                situation.silences.pop(key, None)
                if value:
                    situation.silences[key] = Silence.model_validate_json(value)
            elif key.startswith(ACKNOWLEDGEMENT_PREFIX):
                incident_id = key.removeprefix(ACKNOWLEDGEMENT_PREFIX)
                situation.acknowledged.pop(incident_id, None)
                if value:
                    situation.acknowledged[incident_id] = Acknowledgement.model_validate_json(value).at
            else:
                if key.startswith(COVERAGE_PREFIX) and value:
                    situation.pools.add(key.removeprefix(COVERAGE_PREFIX))
                    board.correlator_heard = time.monotonic() if live else board.correlator_heard
                elif key == PROBE_KEY and live:
                    board.bus_worked, board.bus_error = time.monotonic(), ""
                return False
        except ValidationError:
            self._stage.count("unreadable_records")
            log.warning("the record %r on %s is unreadable; ignored", key, record.partition.topic)
        return True
