"""What `condor-triage check` finds out about Kafka."""

from collections.abc import Iterator

from kafka import KafkaAdminClient

from condor_triage.bus.interface import BusError, Topic
from condor_triage.bus.kafka.acls import ROLES
from condor_triage.bus.kafka.layout import BY_POOL, PLACEMENTS, partition_counts, topic_configs
from condor_triage.bus.kafka.topics import admin_of, configs_of, shapes
from condor_triage.config.bus import KafkaSettings
from condor_triage.messages.base import MAX_RECORD_BYTES
from condor_triage.runtime.checks import Check

MAKE_TOPICS = "Run `condor-triage topics` as a user who may create topics; `--acls` prints what services need."
REMEDIES = {
    "CERTIFICATE_VERIFY": "Set kafka.ca_file to the brokers' authority, and name servers as their certificates do.",
    "SaslAuthentication": "Check kafka.username, kafka.password and kafka.mechanism.",
    "socket disconnected": "Check kafka.tls, kafka.username and kafka.password against that listener.",
    "SaslMechanism": "Set kafka.mechanism to one that the brokers have enabled.",
}
READABLE_COMPRESSION = ("producer", "uncompressed", "zstd", "gzip", "lz4")
UNREACHABLE = "Check kafka.servers, the firewall, and whether that listener wants TLS (kafka.tls) or SASL."


def checks(settings: KafkaSettings) -> list[Check]:
    try:
        with admin_of(settings) as (clients, admin):
            found = clients.bounded(lambda: list(_cluster(admin, settings)))
    except BusError as error:
        remedy = next((remedy for sign, remedy in REMEDIES.items() if sign in str(error)), UNREACHABLE)
        found = [Check("kafka", "failed", str(error), remedy)]
    if settings.username and not settings.uses_tls:
        found.append(Check("kafka", "warning", "log text and the sign-in travel unencrypted", "Remove kafka.tls."))
    return found


def _cluster(admin: KafkaAdminClient, settings: KafkaSettings) -> Iterator[Check]:
    brokers = len(admin.describe_cluster()["brokers"])
    how = ("over TLS" if settings.uses_tls else "without TLS") + (f", as {settings.username}" * bool(settings.username))
    yield Check("kafka", "ok", f"{brokers} broker(s), {how}")
    found, wanted = shapes(admin, settings), partition_counts(settings)
    if missing := ", ".join(settings.prefix + name for name in wanted if name not in found):
        # Kafka hides from a user the topics that it has no right to.
        able = [name for name, role in ROLES.items() if found.keys() >= {*role.reads, *role.writes, *role.describes}]
        if settings.uses_tls and able:
            yield Check("topics", "ok", f"this user sees the topics of: {', '.join(able)}")
        else:
            yield Check("topics", "failed", f"missing, or hidden from this user: {missing}", MAKE_TOPICS)
    else:
        yield Check(
            "topics", "ok", f"all {len(found)}, with {found[Topic.OBSERVATIONS].partitions} partitions for pools"
        )
    if len({found[name].partitions for name in BY_POOL if name in found}) > 1:
        yield Check("topics", "warning", "observations and state differ in their partitions", MAKE_TOPICS)
    if Topic.CONTROL in found and found[Topic.CONTROL].partitions < wanted[Topic.CONTROL]:
        yield Check("topics", "failed", f"control needs {wanted[Topic.CONTROL]} partitions", MAKE_TOPICS)
    if behind := ", ".join(name for name, shape in found.items() if shape.in_sync < shape.replicas):
        yield Check("topics", "warning", f"replicas are out of sync: {behind}", "See whether every broker is up.")
    if brokers > 1 and (single := ", ".join(name for name, shape in found.items() if shape.replicas == 1)):
        yield Check("topics", "warning", f"only one replica: {single}", "Add replicas: kafka-reassign-partitions.sh.")
    yield from _harmful_settings(admin, settings, list(found))


def _harmful_settings(admin: KafkaAdminClient, settings: KafkaSettings, names: list[str]) -> Iterator[Check]:
    """Topics made by hand have the broker's defaults, under which state and placements expire after a week."""
    for name, actual in configs_of(admin, settings, names).items():
        for key, needed in topic_configs(settings)[name].items():
            if key in actual and (harm := _harm(name, key, actual[key].value, needed)):
                remedy = MAKE_TOPICS if actual[key].inherited else f"Set {key}={needed} with kafka-configs.sh."
                yield Check(
                    "topics", "failed", f"{settings.prefix}{name} has {key}={actual[key].value}, {harm}", remedy
                )


def _harm(topic: str, key: str, value: str, needed: str) -> str:
    if key == "compression.type":
        return "" if value in READABLE_COMPRESSION else "which makes its records unreadable"
    if key == "max.message.bytes":
        return "which refuses our larger records" if int(value) < MAX_RECORD_BYTES else ""
    vital = key == "cleanup.policy" or (topic == PLACEMENTS and key.startswith("retention."))
    return "and will lose data" if vital and sorted(value.split(",")) != needed.split(",") else ""
