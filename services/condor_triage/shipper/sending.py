"""Takes records to the bus."""

import logging
import queue
import time

from condor_triage.bus.interface import Bus, BusError, Topic
from condor_triage.bus.log_records import outgoing
from condor_triage.messages.base import Observed
from condor_triage.runtime.stage import Stage
from condor_triage.shipper.spool import Spool

RETRY_AFTER = 3
MAKE_ROOM_AT = 0.8
MAX_QUEUED = 200
log = logging.getLogger(__name__)


class SpoolSender:
    """Empties the spool in order. Events go before raw text, and raw text gives way when the spool fills."""

    def __init__(self, spool: Spool, bus: Bus, stage: Stage) -> None:
        self._spool, self._bus, self._stage = spool, bus, stage
        self._failed_at: dict[Topic, float] = {}

    @property
    def connected(self) -> bool:
        return Topic.OBSERVATIONS not in self._failed_at

    def step(self) -> bool:
        """False if there was nothing that it could send."""
        self._stage.gauge("spool_bytes", self._spool.size)
        return self._send(Topic.OBSERVATIONS) or (self.connected and self._send(Topic.RAW)) or self._make_room()

    def _send(self, topic: Topic) -> bool:
        if topic in self._failed_at and time.monotonic() - self._failed_at[topic] < RETRY_AFTER:
            return False
        if not (bundles := self._spool.take(topic)):
            return False
        records = [record for bundle in bundles for record in bundle.unpack()]
        try:
            if records:
                self._bus.publish(records)
        except BusError as error:
            if topic not in self._failed_at:
                log.warning("spooling %s until the bus takes them: %s", topic, error)
            self._failed_at[topic] = time.monotonic()
            self._stage.count("publish_failures", topic=topic)
            return False
        if self._failed_at.pop(topic, None) is not None:
            log.info("the bus takes %s again; %d bytes are spooled", topic, self._spool.size)
        self._spool.release(bundles)
        self._stage.count("records_published", len(records), topic=topic)
        return True

    def _make_room(self) -> bool:
        dropped = 0
        while self._failed_at and self._spool.fullness() > MAKE_ROOM_AT and (oldest := self._spool.take(Topic.RAW)[:1]):
            dropped += len(oldest[0].unpack())
            self._spool.release(oldest)
        if dropped:
            self._stage.count("dropped", dropped, what="raw text over the spool's budget")
            log.warning("the spool is full: %d chunks of raw text will not reach the archive; events are kept", dropped)
        return False


class DirectSender:
    """For what must get out even if the state directory's disk stalls: it is spooled only if the bus refuses it."""

    def __init__(self, spool: Spool, bus: Bus, stage: Stage) -> None:
        self._spool, self._bus, self._stage = spool, bus, stage
        self._queue: queue.Queue[Observed] = queue.Queue(MAX_QUEUED)

    def send(self, message: Observed) -> None:
        try:
            self._queue.put_nowait(message)
        except queue.Full:
            self._stage.count("dropped", what="probe samples and heartbeats")

    def step(self, wait: float) -> None:
        try:
            records = [outgoing(self._queue.get(timeout=wait))]
        except queue.Empty:
            return
        records += [outgoing(self._queue.get()) for _ in range(self._queue.qsize())]
        try:
            self._bus.publish(records)
        except BusError:
            if self._spool.fullness() >= 1 or not self._spool.put(records):
                self._stage.count("dropped", len(records), what="probe samples and heartbeats")
