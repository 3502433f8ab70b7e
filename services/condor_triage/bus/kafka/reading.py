"""Reads topics from their oldest record, outside any group."""

import threading
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from kafka import KafkaConsumer, TopicPartition

from condor_triage.bus.interface import BusError, Partition, Record, Topic
from condor_triage.bus.kafka.clients import CALL_SECONDS, CONNECT_SECONDS, Clients

STALLED_AFTER = 40
"""Seconds without progress. A dead writer's open transaction holds readers back until the broker aborts it."""
ALL_FETCHED = 10**6
"""Records for each poll. While some of a partition's are left over, the client asks only for the other partitions,
and if those are idle that question holds up the next for the broker's whole wait."""
REREAD_BYTES = 2**16
Fetched = Mapping[TopicPartition, list[Any]]


class TopicScan:
    """Some topics' partitions from the start, knowing where they ended when it began."""

    def __init__(self, clients: Clients, topics: Sequence[str], only: Collection[int] | None, wait_ms: int) -> None:
        self._clients = clients
        self._consumer = clients.consumer(fetch_max_wait_ms=wait_ms, max_poll_records=ALL_FETCHED)
        self._ends: dict[TopicPartition, int] = {}
        try:
            clients.bounded(lambda: self._start(topics, only))
        except BusError:
            self.close()
            raise
        self._unfetched = set(self._ends)

    def partition_count(self, topic: str) -> int:
        return len(self._clients.bounded(lambda: partitions_of(self._clients, self._consumer, topic)))

    def poll(self, timeout: float) -> Fetched:
        with self._clients.failures():
            fetched: Fetched = self._consumer.poll(timeout_ms=timeout * 1000)
            for partition in list(self._ends):
                # The end that a committed reader is told stops short of open transactions, which may yet commit.
                if partition in self._unfetched and (highwater := self._consumer.highwater(partition)) is not None:
                    self._unfetched.remove(partition)
                    self._ends[partition] = max(self._ends[partition], highwater)
                if partition not in self._unfetched and position_of(self._consumer, partition) >= self._ends[partition]:
                    del self._ends[partition]
        return fetched

    def caught_up(self) -> bool:
        return not self._ends

    def lag(self) -> int:
        with self._clients.failures():
            return lag_of(self._consumer, self._consumer.assignment())

    def to_the_end(self) -> Iterator[Any]:
        progressed = time.monotonic()
        while not self.caught_up():
            if fetched := self.poll(0.02):
                progressed = time.monotonic()
            elif time.monotonic() - progressed > STALLED_AFTER:
                raise BusError(f"Kafka: {next(iter(self._ends)).topic} could not be read to its end")
            for records in fetched.values():
                yield from records

    def close(self) -> None:
        self._clients.discard(self._consumer)

    def _start(self, topics: Sequence[str], only: Collection[int] | None) -> None:
        found = [partition for topic in topics for partition in partitions_of(self._clients, self._consumer, topic)]
        if partitions := [partition for partition in found if only is None or partition.partition in only]:
            self._consumer.assign(partitions)
            self._ends = self._consumer.end_offsets(partitions)


class KafkaReader:
    """It connects at its first poll."""

    def __init__(self, clients: Clients, topics: Sequence[Topic], only: Collection[int] | None) -> None:
        self._clients, self._topics, self._only = clients, topics, only
        self._scan: TopicScan | None = None

    def poll(self, timeout: float) -> list[Record]:
        self._scan = self._scan or TopicScan(self._clients, self._topics, self._only, wait_ms=2000)
        return records_in(self._scan.poll(timeout), self._clients.settings.prefix)

    def caught_up(self) -> bool:
        return self._scan is not None and self._scan.caught_up()

    def lag(self) -> int:
        return self._scan.lag() if self._scan else 0

    def close(self) -> None:
        if self._scan:
            self._scan.close()


class KafkaRereader:
    """Finds records by their offsets. Safe to share between threads."""

    def __init__(self, clients: Clients) -> None:
        self._clients, self._lock = clients, threading.Lock()
        self._consumer: KafkaConsumer | None = None

    def values_at(self, partition: Partition, offsets: Collection[int]) -> dict[int, bytes]:
        theirs = TopicPartition(self._clients.settings.prefix + partition.topic, partition.number)
        if not self._lock.acquire(timeout=CALL_SECONDS):
            raise BusError(f"Kafka: {theirs.topic} does not answer")
        try:
            consumer = self._consumer = self._consumer or self._clients.consumer(
                fetch_max_wait_ms=10, max_partition_fetch_bytes=REREAD_BYTES, max_poll_records=ALL_FETCHED
            )
            with self._clients.failures():
                return _values_at(consumer, theirs, set(offsets))
        except BusError:
            self.close()
            raise
        finally:
            self._lock.release()

    def close(self) -> None:
        if consumer := self._consumer:
            self._consumer = None
            self._clients.discard(consumer)


def _values_at(consumer: KafkaConsumer, partition: TopicPartition, offsets: set[int]) -> dict[int, bytes]:
    """Each fetch also brings the records that follow, so neighbours cost one."""
    consumer.assign([partition])
    end, passed = consumer.end_offsets([partition])[partition], 0
    values: dict[int, bytes] = {}
    for offset in sorted(offsets):
        if passed <= offset < end:
            consumer.seek(partition, offset)
            deadline = time.monotonic() + CONNECT_SECONDS
            while (passed := position_of(consumer, partition)) <= offset:
                if time.monotonic() > deadline:
                    raise TimeoutError(f"no record of {partition.topic} within {CONNECT_SECONDS} s")
                records = consumer.poll(timeout_ms=100).get(partition, ())
                values |= {it.offset: it.value for it in records if it.offset in offsets and it.value}
    return values


def partitions_of(clients: Clients, consumer: KafkaConsumer, topic: str) -> list[TopicPartition]:
    name = clients.settings.prefix + topic
    if numbers := consumer.partitions_for_topic(name):
        return [TopicPartition(name, number) for number in sorted(numbers)]
    raise BusError(f"Kafka has no topic {name} that this user may see; run `condor-triage topics`, or check the ACLs")


def position_of(consumer: KafkaConsumer, partition: TopicPartition) -> int:
    return consumer.position(partition, timeout_ms=0) or 0


def lag_of(consumer: KafkaConsumer, partitions: Iterable[TopicPartition]) -> int:
    """By what the last fetches said, so it asks no broker."""
    ends = {partition: consumer.highwater(partition) for partition in partitions}
    return sum(max(end - position_of(consumer, partition), 0) for partition, end in ends.items() if end)


def our_partition(partition: TopicPartition, prefix: str) -> Partition:
    return Partition(Topic(partition.topic.removeprefix(prefix)), partition.partition)


def key_of(record: Any) -> str:
    return bytes(record.key or b"").decode(errors="replace")


def records_in(fetched: Fetched, prefix: str) -> list[Record]:
    records: list[Record] = []
    for theirs, found in fetched.items():
        partition = our_partition(theirs, prefix)
        records += (Record(partition, record.offset, key_of(record), record.value) for record in found)
    return records
