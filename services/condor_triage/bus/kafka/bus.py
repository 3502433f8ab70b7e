"""The Bus interface on Kafka. Nothing connects before it is needed."""

import contextlib
from collections import Counter
from collections.abc import Collection, Sequence

from condor_triage.bus.interface import Consumer, Outgoing, Partition, Reader, Topic
from condor_triage.bus.kafka.clients import Clients
from condor_triage.bus.kafka.group import KafkaGroupConsumer
from condor_triage.bus.kafka.layout import partitions_holding
from condor_triage.bus.kafka.reading import KafkaReader, KafkaRereader, TopicScan, key_of
from condor_triage.bus.kafka.sending import KafkaSender
from condor_triage.config.bus import KafkaSettings


class KafkaBus:
    def __init__(self, settings: KafkaSettings) -> None:
        self._clients = Clients(settings)
        self._sender = KafkaSender(self._clients)
        self._rereader = KafkaRereader(self._clients)
        self._dropped: Counter[tuple[Topic, str]] = Counter()

    def publish(self, records: Sequence[Outgoing]) -> None:
        if records:
            self._sender.send(self._sender.address(records))

    def consumer(self, group: str, topics: Sequence[Topic]) -> Consumer:
        return KafkaGroupConsumer(self._clients, self._sender, group, topics, self._dropped)

    def reader(self, topics: Sequence[Topic], prefix: str = "") -> Reader:
        return KafkaReader(
            self._clients, topics, partitions_holding(topics[0], (prefix,)) if len(topics) == 1 else None
        )

    def latest(self, topic: Topic, prefix: str | tuple[str, ...] = "") -> dict[str, bytes]:
        prefixes = (prefix,) if isinstance(prefix, str) else prefix
        with contextlib.closing(
            TopicScan(self._clients, [topic], partitions_holding(topic, prefixes), wait_ms=10)
        ) as scan:
            values = {key: record.value for record in scan.to_the_end() if (key := key_of(record)).startswith(prefixes)}
        return {key: value for key, value in values.items() if value is not None}

    def values_at(self, partition: Partition, offsets: Collection[int]) -> dict[int, bytes]:
        return self._rereader.values_at(partition, offsets)

    def partition_of(self, pool: str) -> Partition:
        return Partition(Topic.OBSERVATIONS, self._sender.placement(pool))

    def dropped(self) -> dict[tuple[Topic, str], int]:
        """Those that this process's consumers have met."""
        return dict(self._dropped)

    def close(self) -> None:
        self._sender.close()
        self._rereader.close()
