"""What `condor-triage check` finds out about Kafka."""

from collections.abc import Iterator

from kafka import KafkaAdminClient
from kafka.admin import ConfigResource
from kafka.errors import AuthorizationError

from condor_triage.bus.interface import BusError, Topic
from condor_triage.bus.kafka.acls import ROLES
from condor_triage.bus.kafka.layout import BY_POOL, PLACEMENTS, partition_counts, topic_configs
from condor_triage.bus.kafka.topics import admin_of, shapes
from condor_triage.config.bus import KafkaSettings
from condor_triage.runtime.checks import Check

MAKE_TOPICS = "Run `condor-triage topics` as a user who may create topics; `--acls` prints what services need."
REMEDIES = {
    "CERTIFICATE_VERIFY": "Set kafka.ca_file to the brokers' authority, and name servers as their certificates do.",
    "SaslAuthentication": "Check kafka.username, kafka.password and kafka.mechanism.",
    "socket disconnected": "Check kafka.tls, kafka.username and kafka.password against that listener.",
    "SaslMechanism": "Set kafka.mechanism to one that the brokers have enabled.",
}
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
    yield from _retention(admin, settings, list(found))


def _retention(admin: KafkaAdminClient, settings: KafkaSettings, names: list[str]) -> Iterator[Check]:
    """Topics made by hand have the broker's defaults, under which state and placements expire after a week."""
    try:
        resources = [ConfigResource("TOPIC", settings.prefix + name) for name in names]
        described = admin.describe_configs(resources, config_filter="all").get("topic", {}) if names else {}
    except AuthorizationError:
        return
    for name in names:
        actual = described.get(settings.prefix + name, {})
        for key in ("cleanup.policy", "retention.ms") if name == PLACEMENTS else ("cleanup.policy",):
            needed = str(topic_configs(settings)[name][key])
            if key in actual and sorted(actual[key]["value"].split(",")) != needed.split(","):
                detail = f"{settings.prefix}{name} has {key}={actual[key]['value']}, and will lose data"
                yield Check("topics", "failed", detail, f"Set {key}={needed} with kafka-configs.sh.")
