"""A member of a Kafka consumer group, which commits offsets and records in one transaction."""

import contextlib
import logging
import uuid
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from kafka import ConsumerRebalanceListener, KafkaProducer, OffsetAndMetadata, TopicPartition
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor

from condor_triage.bus.interface import BusError, Delivery, Outgoing, Partition, Topic
from condor_triage.bus.kafka.clients import Clients
from condor_triage.bus.kafka.reading import STALLED_AFTER, lag_of, our_partition, partitions_of, records_in
from condor_triage.bus.kafka.sending import AddressedRecord, KafkaSender, send_confirmed

SESSION_SECONDS = 10
TRANSACTION_SECONDS = 12
"""A killed member's partitions wait for the longer of its session and its transaction, which is swept every 10 s."""
FETCH_BYTES = 128 * 1024
"""From one partition at a time, compressed. It is how far one pool's storm can get ahead of the other pools."""
log = logging.getLogger(__name__)


class _Ownership(ConsumerRebalanceListener):  # type: ignore[misc]
    """The library calls it on its network thread, but only while the consumer's own thread waits in poll."""

    def __init__(self) -> None:
        self.owned: set[TopicPartition] = set()
        self.assigned: set[TopicPartition] = set()
        self.revoked: set[TopicPartition] = set()

    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        self.assigned.update(assigned)
        self.owned.update(assigned)

    def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        self.revoked.update(set(revoked) - self.assigned)
        self.assigned.difference_update(revoked)
        self.owned.difference_update(revoked)

    on_partitions_lost = on_partitions_revoked


class KafkaGroupConsumer:
    def __init__(
        self,
        clients: Clients,
        sender: KafkaSender,
        group: str,
        topics: Sequence[Topic],
        dropped: Counter[tuple[Topic, str]],
    ) -> None:
        self._clients, self._sender, self._group, self._dropped = clients, sender, group, dropped
        self._prefix = clients.settings.prefix
        self._ownership = _Ownership()
        self._member_id = ""
        self._producer: KafkaProducer | None = None
        self._consumer = clients.consumer(
            group_id=self._prefix + group,
            partition_assignment_strategy=[CooperativeStickyAssignor],
            session_timeout_ms=SESSION_SECONDS * 1000,
            heartbeat_interval_ms=1000,
            max_poll_interval_ms=120_000,
            max_partition_fetch_bytes=FETCH_BYTES,
            fetch_max_bytes=8 * 2**20,
        )
        try:
            clients.bounded(lambda: [partitions_of(clients, self._consumer, topic) for topic in topics])
        except BusError:
            self.close()
            raise
        self._consumer.subscribe([self._prefix + topic for topic in topics], listener=self._ownership)

    def poll(self, timeout: float) -> Delivery:
        ownership = self._ownership
        with self._clients.failures():
            fetched = self._consumer.poll(timeout_ms=timeout * 1000)
            assigned, revoked = sorted(ownership.assigned), sorted(ownership.revoked)
            ownership.assigned, ownership.revoked = set(), set()
            # Expelled in the middle of a rebalance, the library joins again and says nothing of what it lost.
            member_id = self._consumer.group_metadata().member_id
            if member_id != self._member_id and ownership.owned.difference(assigned):
                raise BusError(f"Kafka expelled this member from the group {self._group}")
            self._member_id = member_id
            if assigned:
                self._count_expired(assigned)
        return Delivery(
            records_in({theirs: fetched[theirs] for theirs in fetched if theirs in ownership.owned}, self._prefix),
            [our_partition(theirs, self._prefix) for theirs in assigned],
            [our_partition(theirs, self._prefix) for theirs in revoked],
        )

    def commit(self, next_offsets: Mapping[Partition, int], publish: Sequence[Outgoing] = ()) -> None:
        offsets = {
            TopicPartition(self._prefix + topic, number): OffsetAndMetadata(offset, "", -1)
            for (topic, number), offset in next_offsets.items()
        }
        # Kafka checks only that the member is in the group, not that these partitions are its own.
        if not self._ownership.owned.issuperset(offsets):
            raise BusError(f"this member of {self._group} does not have all of those partitions")
        if not publish:
            self._clients.bounded(lambda: self._consumer.commit(offsets))
            return
        records = self._sender.address(publish)
        producer = self._producer = self._producer or self._transactional_producer()
        try:
            self._clients.bounded(lambda: self._transact(producer, records, offsets))
        except BusError:
            # An open transaction would hold readers back. The producer goes: it leaks aborted offsets into the next.
            self._producer = None
            with contextlib.suppress(BusError):
                self._clients.bounded(producer.abort_transaction, 3)
            self._clients.discard(producer)
            raise

    def lag(self) -> int:
        with self._clients.failures():
            return lag_of(self._consumer, self._ownership.owned)

    def close(self) -> None:
        self._clients.discard(self._consumer)
        if self._producer:
            self._clients.discard(self._producer)

    def _transactional_producer(self) -> KafkaProducer:
        producer = self._clients.producer(
            transactional_id=f"{self._prefix}{self._group}.{uuid.uuid4().hex}",
            transaction_timeout_ms=TRANSACTION_SECONDS * 1000,
        )
        try:
            self._clients.bounded(producer.init_transactions)
        except BusError:
            self._clients.discard(producer)
            raise
        return producer

    def _transact(
        self,
        producer: KafkaProducer,
        records: Sequence[AddressedRecord],
        offsets: Mapping[TopicPartition, OffsetAndMetadata],
    ) -> None:
        """A crash before the last step leaves a transaction that the broker aborts, and nobody sees any of it.

        The records go first. Once Kafka has accepted the offsets from this member, a successor therefore finds
        the records in its way, and waits for the outcome.
        """
        membership = self._consumer.group_metadata()
        if offsets and membership.member_id != self._member_id:
            raise BusError(f"Kafka expelled this member from the group {self._group}")
        producer.begin_transaction()
        send_confirmed(producer, records)
        if offsets:
            producer.send_offsets_to_transaction(offsets, membership)
        producer.commit_transaction()

    def _count_expired(self, assigned: list[TopicPartition]) -> None:
        for theirs, oldest in self._consumer.beginning_offsets(assigned).items():
            committed = self._consumer.committed(theirs, timeout_ms=STALLED_AFTER * 1000) if oldest else None
            if committed is not None and committed < oldest:
                self._dropped[our_partition(theirs, self._prefix).topic, self._group] += oldest - committed
                log.warning(
                    "%d records of %s expired before %s read them", oldest - committed, theirs.topic, self._group
                )
