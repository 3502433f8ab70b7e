"""Creates the topics, adds partitions, and compares what exists with what is needed."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from kafka import KafkaAdminClient
from kafka.admin import ConfigResource
from kafka.errors import AuthorizationError, TopicAlreadyExistsError

from condor_triage.bus.interface import Topic
from condor_triage.bus.kafka.clients import Clients
from condor_triage.bus.kafka.layout import BY_POOL, partition_counts, topic_configs
from condor_triage.config.bus import KafkaSettings
from condor_triage.errors import UserError

MAX_DEFAULT_REPLICAS = 3


class TopicSize(NamedTuple):
    partitions: int
    replicas: int
    in_sync: int
    """Of the partition that has the fewest."""


class TopicSetting(NamedTuple):
    value: str
    inherited: bool
    """From the broker, where it can change without our knowing."""


def ensure_topics(settings: KafkaSettings, grow: bool = False) -> list[str]:
    """Creates those that are missing and sets what others inherit; `grow` adds partitions. Returns what it did.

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


def shapes(admin: KafkaAdminClient, settings: KafkaSettings) -> dict[str, TopicSize]:
    """Of the topics that exist and this user may see, without their prefix."""
    return {
        topic["name"].removeprefix(settings.prefix): TopicSize(
            len(topic["partitions"]),
            min(len(partition["replica_nodes"]) for partition in topic["partitions"]),
            min(len(partition["isr_nodes"]) for partition in topic["partitions"]),
        )
        for topic in admin.describe_topics([settings.prefix + name for name in partition_counts(settings)])
        if topic["partitions"]
    }


def configs_of(
    admin: KafkaAdminClient, settings: KafkaSettings, names: list[str]
) -> dict[str, dict[str, TopicSetting]]:
    """By topic, without the prefix. Empty for a user who may not see them."""
    try:
        resources = [ConfigResource("TOPIC", settings.prefix + name) for name in names]
        described = admin.describe_configs(resources, config_filter="all").get("topic", {}) if names else {}
    except AuthorizationError:
        return {}
    return {
        topic.removeprefix(settings.prefix): {
            key: TopicSetting(config["value"], config["config_source"] != "DYNAMIC_TOPIC_CONFIG")
            for key, config in configs.items()
        }
        for topic, configs in described.items()
    }


def _set_inherited(admin: KafkaAdminClient, settings: KafkaSettings, names: list[str]) -> Iterator[str]:
    """What an administrator has set on a topic stays; `check` says if it does harm."""
    for name, actual in configs_of(admin, settings, names).items():
        wanted = topic_configs(settings)[name]
        if wanted.get("retention.ms") != "-1":
            wanted.pop("retention.ms", None)  # a shorter one than the broker's would delete records
        if unset := {key: value for key, value in wanted.items() if key in actual and actual[key].inherited}:
            answer = admin.alter_configs([ConfigResource("TOPIC", settings.prefix + name, unset)])
            outcome = answer["topic"][settings.prefix + name]
            yield f"set {', '.join(unset)} on {settings.prefix}{name}: {outcome}"


def _ensure(admin: KafkaAdminClient, settings: KafkaSettings, grow: bool) -> Iterator[str]:
    found, counts = shapes(admin, settings), partition_counts(settings)
    if missing := [name for name in counts if name not in found]:
        brokers = len(admin.describe_cluster()["brokers"])
        replicas = settings.replication or min(brokers, MAX_DEFAULT_REPLICAS)
        if replicas > brokers:
            raise UserError(f"kafka.replication is {replicas}, but only {brokers} broker(s) are up")
        for name in missing:
            configs = topic_configs(settings)[name] | {"min.insync.replicas": str(max(replicas - 1, 1))}
            wanted = {"num_partitions": counts[name], "replication_factor": replicas, "configs": configs}
            with contextlib.suppress(TopicAlreadyExistsError):
                admin.create_topics({settings.prefix + name: wanted})
                yield f"created {settings.prefix}{name}: {counts[name]} partition(s), {replicas} replica(s)"
        admin.wait_for_topics([settings.prefix + name for name in missing], timeout_ms=30_000)
    yield from _set_inherited(admin, settings, list(found))
    if grow:
        sizes = [found[name].partitions if name in found else counts[name] for name in BY_POOL]
        target = max([*sizes, settings.partitions] if "partitions" in settings.model_fields_set else sizes)
        for name, count in (dict.fromkeys(BY_POOL, target) | {Topic.CONTROL: counts[Topic.CONTROL]}).items():
            if (before := found[name].partitions if name in found else counts[name]) < count:
                admin.create_partitions({settings.prefix + name: count})
                yield f"grew {settings.prefix}{name} from {before} to {count} partitions"
