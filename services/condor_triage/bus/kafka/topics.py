"""Creates the topics, adds partitions, and compares what exists with what is needed."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from kafka import KafkaAdminClient
from kafka.errors import TopicAlreadyExistsError

from condor_triage.bus.interface import Topic
from condor_triage.bus.kafka.clients import Clients
from condor_triage.bus.kafka.layout import BY_POOL, partition_counts, topic_configs
from condor_triage.config.bus import KafkaSettings
from condor_triage.errors import UserError

MAX_DEFAULT_REPLICAS = 3


class Shape(NamedTuple):
    partitions: int
    replicas: int
    in_sync: int
    """Of the partition that has the fewest."""


def ensure_topics(settings: KafkaSettings, grow: bool = False) -> list[str]:
    """Creates those that are missing; with `grow`, also adds partitions. Returns what it did.

    A crash half-way leaves some topics made, and running it again makes the rest.
    """
    with admin_of(settings) as (clients, admin):
        return clients.bounded(lambda: list(_ensure(admin, settings, grow)), 60)


@contextlib.contextmanager
def admin_of(settings: KafkaSettings) -> Iterator[tuple[Clients, KafkaAdminClient]]:
    clients = Clients(settings)
    admin = clients.admin()
    try:
        yield clients, admin
    finally:
        clients.discard(admin)


def shapes(admin: KafkaAdminClient, settings: KafkaSettings) -> dict[str, Shape]:
    """Of the topics that exist and this user may see, without their prefix."""
    return {
        topic["name"].removeprefix(settings.prefix): Shape(
            len(topic["partitions"]),
            min(len(partition["replica_nodes"]) for partition in topic["partitions"]),
            min(len(partition["isr_nodes"]) for partition in topic["partitions"]),
        )
        for topic in admin.describe_topics([settings.prefix + name for name in partition_counts(settings)])
        if topic["partitions"]
    }


def _ensure(admin: KafkaAdminClient, settings: KafkaSettings, grow: bool) -> Iterator[str]:
    found, counts = shapes(admin, settings), partition_counts(settings)
    if missing := [name for name in counts if name not in found]:
        brokers = len(admin.describe_cluster()["brokers"])
        replicas = settings.replication or min(brokers, MAX_DEFAULT_REPLICAS)
        if replicas > brokers:
            raise UserError(f"kafka.replication is {replicas}, but only {brokers} broker(s) are up")
        # The broker's clock stamps records, or it would refuse those of a host whose clock is ahead.
        common = {"min.insync.replicas": max(replicas - 1, 1), "message.timestamp.type": "LogAppendTime"}
        for name in missing:
            configs = {key: str(value) for key, value in (topic_configs(settings)[name] | common).items()}
            wanted = {"num_partitions": counts[name], "replication_factor": replicas, "configs": configs}
            with contextlib.suppress(TopicAlreadyExistsError):
                admin.create_topics({settings.prefix + name: wanted})
                yield f"created {settings.prefix}{name}: {counts[name]} partition(s), {replicas} replica(s)"
        admin.wait_for_topics([settings.prefix + name for name in missing], timeout_ms=30_000)
    if grow:
        sizes = [found[name].partitions if name in found else counts[name] for name in BY_POOL]
        target = max([*sizes, settings.partitions] if "partitions" in settings.model_fields_set else sizes)
        for name, count in (dict.fromkeys(BY_POOL, target) | {Topic.CONTROL: counts[Topic.CONTROL]}).items():
            if (before := found[name].partitions if name in found else counts[name]) < count:
                admin.create_partitions({settings.prefix + name: count})
                yield f"grew {settings.prefix}{name} from {before} to {count} partitions"
