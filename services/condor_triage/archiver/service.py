"""Writes what passes over the bus to the archive."""

import gc
import time
from contextlib import closing

from condor_triage.archiver import checkpoints
from condor_triage.archiver.layout import Stream, TimeRange, folder_name
from condor_triage.archiver.opening import open_for_writing, size_limit
from condor_triage.archiver.partition_writer import PartitionWriter
from condor_triage.archiver.pending import FULL
from condor_triage.archiver.upkeep import Upkeep
from condor_triage.bus import checkpoints as live_checkpoints
from condor_triage.bus.dead_letters import dead_letter
from condor_triage.bus.interface import Bus, Consumer, Delivery, Partition, Record, Topic
from condor_triage.config.settings import Settings
from condor_triage.diagnosis.state import time_of
from condor_triage.errors import UserError
from condor_triage.runtime.stage import Stage

GROUP = "archiver"
TOPICS = (Topic.OBSERVATIONS, Topic.RAW, Topic.INCIDENTS)
UPKEEP_EVERY = 900
ASK_FOR_CHECKPOINT_EVERY = 60
DRAIN_FOR = 2


def run(settings: Settings, bus: Bus, stage: Stage) -> None:
    """Raises StoreError, with all that it has not written still on the bus, if the archive takes no more."""
    archiver = Archiver(settings, bus, stage)
    with closing(bus.consumer(GROUP, TOPICS)) as consumer:
        archiver.follow(consumer)


class Archiver:
    def __init__(self, settings: Settings, bus: Bus, stage: Stage) -> None:
        self._bus, self._stage, self._flush_every = bus, stage, settings.archive.flush_seconds
        self._archive = open_for_writing(settings)
        self._upkeep = Upkeep(self._archive, settings.archive.keep_days, size_limit(settings), stage.beat)
        self._writers: dict[Partition, PartitionWriter] = {}
        self._periods: dict[tuple[str, str], int] = {}
        """Of the last checkpoint, by run and pool."""
        self._flush_due = self._upkeep_due = self._checkpoints_due = 0.0

    def follow(self, consumer: Consumer) -> None:
        self._flush_due = time.monotonic() + self._flush_every
        while not self._stage.stopping.is_set():
            if time.monotonic() >= self._upkeep_due:
                self._keep_up()
            self._take(consumer, consumer.poll(0.5))
            if time.monotonic() >= self._flush_due:
                self._flush_all(consumer)
                self._stage.gauge("lag", consumer.lag())
            self._stage.beat()
        end = time.monotonic() + DRAIN_FOR
        while time.monotonic() < end and self._take(consumer, consumer.poll(0.2)):
            pass
        self._checkpoints_due = 0
        self._flush_all(consumer)

    def _take(self, consumer: Consumer, delivery: Delivery) -> bool:
        for partition in (*delivery.revoked, *delivery.assigned):
            self._writers.pop(partition, None)  # its next owner starts from the committed offset
        for record in delivery.records:
            writer = self._writers.get(record.partition)
            if writer is None:
                writer = self._writers[record.partition] = PartitionWriter(self._archive, record.partition, record)
            self._add(writer, record)
            if writer.is_due(anyway=writer.pending.size >= FULL):
                self._flush(consumer, record.partition, writer)
        if sum(writer.pending.size for writer in self._writers.values()) >= 2 * FULL:
            self._flush_all(consumer)
        return bool(delivery.records)

    def _add(self, writer: PartitionWriter, record: Record) -> None:
        writer.note(record)
        try:
            writer.add(record, self._bus.partition_of)
        except ValueError as error:
            self._stage.count("dropped", reason="unreadable record")
            if record.partition.topic != Topic.OBSERVATIONS:  # the correlator sets those aside
                writer.dead_letters.append(dead_letter(record, error, self._stage.name))

    def _flush_all(self, consumer: Consumer) -> None:
        for partition, writer in self._writers.items():
            if writer.is_due(anyway=True):
                self._flush(consumer, partition, writer)
        self._flush_due = time.monotonic() + self._flush_every
        if time.monotonic() >= self._checkpoints_due:
            self._copy_checkpoints()

    def _flush(self, consumer: Consumer, partition: Partition, writer: PartitionWriter) -> None:
        next_offset, segments = writer.flush()
        self._upkeep.added(segments, time.time())
        letters, writer.dead_letters = writer.dead_letters, []
        consumer.commit({partition: next_offset}, letters)
        self._stage.count("archived_bytes", sum(segment.size for segment in segments))
        self._stage.beat()
        if self._upkeep.is_too_large():
            self._keep_up()

    def _copy_checkpoints(self) -> None:
        """The correlator's first of each period."""
        for writer in self._writers.values():
            for pool, now in writer.ticks.items():
                if self._last_period(writer.run, pool, now) == now // checkpoints.EVERY:
                    continue
                self._checkpoints_due = time.monotonic() + ASK_FOR_CHECKPOINT_EVERY
                found = live_checkpoints.load(self._bus, pool)
                gc.collect()  # each load leaves a Kafka client and its buffers behind, in cycles
                if not found:
                    continue
                try:
                    at = time_of(found.engine)
                except UserError:
                    self._stage.count("dropped", reason="unreadable checkpoint")
                    continue
                if at // checkpoints.EVERY == now // checkpoints.EVERY:
                    saved = checkpoints.save(self._archive, pool, writer.run, found.next_offset, at, found.engine)
                    self._upkeep.added([saved], time.time())
                    self._periods[writer.run, pool] = at // checkpoints.EVERY

    def _last_period(self, run: str, pool: str, now: int) -> int:
        if (run, pool) not in self._periods:
            start = now - now % checkpoints.EVERY
            stored = self._archive.segments_in(
                Stream.CHECKPOINTS, folder_name(pool), TimeRange(start, start + checkpoints.EVERY - 1)
            )
            periods = (segment.since // checkpoints.EVERY for segment in stored if segment.run == run)
            self._periods[run, pool] = max(periods, default=-1)
        return self._periods[run, pool]

    def _keep_up(self) -> None:
        upkeep, now, deleted = self._upkeep, time.time(), self._upkeep.deleted
        self._archive.store.tidy()
        upkeep.survey(now)
        upkeep.expire(now)
        finished = upkeep.compact({writer.run for writer in self._writers.values()}, now)
        self._upkeep_due = time.monotonic() + (UPKEEP_EVERY if finished else 10)
        self._stage.gauge("archive_bytes", upkeep.size)
        if upkeep.deleted > deleted:
            self._stage.count("expired_files", upkeep.deleted - deleted)
            self._periods.clear()  # the last may have gone
