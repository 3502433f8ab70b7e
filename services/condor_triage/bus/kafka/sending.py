"""Sends records to their partitions, and waits until Kafka has them."""

import contextlib
import threading
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kafka import KafkaProducer
from pydantic import ValidationError

from condor_triage.bus.interface import BusError, Outgoing, Topic, refuse_oversized
from condor_triage.bus.kafka.clients import CALL_SECONDS, Clients
from condor_triage.bus.kafka.layout import BY_POOL, PLACEMENTS, fixed_partition
from condor_triage.bus.kafka.reading import TopicScan
from condor_triage.messages.placement import Claim, placements

MAX_UNCONFIRMED = 500
"""The library's buffer has no bound of its own."""


class AddressedRecord(NamedTuple):
    topic: str
    partition: int | None
    key: bytes
    value: bytes | None


class KafkaSender:
    """Safe to share between threads."""

    def __init__(self, clients: Clients) -> None:
        self._clients = clients
        self._producer: KafkaProducer | None = None
        self._producer_lock = threading.Lock()
        self._placed: dict[str, int] = {}

    def address(self, records: Sequence[Outgoing]) -> list[AddressedRecord]:
        refuse_oversized(records)
        return [
            AddressedRecord(
                self._clients.settings.prefix + topic,
                self.placement(key) if topic is Topic.OBSERVATIONS else fixed_partition(topic, key),
                key.encode(),
                value,
            )
            for topic, key, value in records
        ]

    def send(self, records: Sequence[AddressedRecord]) -> None:
        producer = self._connected()
        try:
            with self._clients.failures():
                send_confirmed(producer, records)
        except BusError:
            # What it still holds must not arrive after the caller's retry.
            self._drop(producer)
            raise

    def placement(self, pool: str) -> int:
        """A crash after the claim leaves the pool placed, as it would have been anyway."""
        if pool not in self._placed:
            with contextlib.closing(TopicScan(self._clients, [PLACEMENTS], None, wait_ms=10)) as scan:
                self._placed |= placements(_claims(scan))
                count = min(map(scan.partition_count, BY_POOL)) if pool not in self._placed else 0
            if count:
                claim = Claim(pool=pool, partitions=count).encode()
                self.send([AddressedRecord(self._clients.settings.prefix + PLACEMENTS, 0, pool.encode(), claim)])
                with contextlib.closing(TopicScan(self._clients, [PLACEMENTS], None, wait_ms=10)) as scan:
                    self._placed |= placements(_claims(scan))
        if pool not in self._placed:
            raise BusError(f"Kafka did not keep the claim of pool {pool} to a partition")
        return self._placed[pool]

    def close(self) -> None:
        if producer := self._producer:
            self._drop(producer)

    def _connected(self) -> KafkaProducer:
        if producer := self._producer:
            return producer
        # Connecting outside the lock keeps threads from queueing up behind a dead broker.
        fresh = self._clients.producer()
        with self._producer_lock:
            producer = self._producer = self._producer or fresh
        if producer is not fresh:
            self._clients.discard(fresh)
        return producer

    def _drop(self, producer: KafkaProducer) -> None:
        with self._producer_lock:
            if self._producer is producer:
                self._producer = None
        self._clients.discard(producer)


def send_confirmed(producer: KafkaProducer, records: Sequence[AddressedRecord]) -> None:
    for start in range(0, len(records), MAX_UNCONFIRMED):
        deadline = time.monotonic() + CALL_SECONDS
        futures = []
        for topic, partition, key, value in records[start : start + MAX_UNCONFIRMED]:
            if partition is not None and partition not in producer.partitions_for(topic):
                _await_partition(producer, topic, partition, deadline)
            futures.append(producer.send(topic, value, key, partition=partition))
        for future in futures:
            future.get(max(deadline - time.monotonic(), 0.001))


def _await_partition(producer: KafkaProducer, topic: str, partition: int, deadline: float) -> None:
    """It may have been added since the producer last asked, which the library does only on a timer."""
    while partition not in producer.partitions_for(topic):
        if time.monotonic() > deadline:
            raise BusError(f"Kafka: {topic} has no partition {partition}; run `condor-triage topics`")
        producer._metadata.request_update()
        producer._sender.wakeup()
        time.sleep(0.1)


def _claims(scan: TopicScan) -> Iterator[Claim]:
    for record in scan.to_the_end():
        with contextlib.suppress(ValidationError):
            yield Claim.model_validate_json(record.value or b"")
