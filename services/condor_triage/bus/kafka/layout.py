"""The topics' names and settings, and which partition a key belongs in."""

from condor_triage.bus.interface import Topic
from condor_triage.config.bus import KafkaSettings
from condor_triage.messages.control import COVERAGE_PREFIX, RULE_SETTINGS_KEY

PLACEMENTS = "placements"
BY_POOL = (Topic.STATE, Topic.OBSERVATIONS)
"""They have as many partitions as each other, and a pool has the same one in both."""
RAW_PARTITIONS = 6
CONTROL_PARTITIONS = {RULE_SETTINGS_KEY: 1, COVERAGE_PREFIX: 2}
"""All other keys are in partition 0. Thus hundreds of shippers find the rules without reading the rest."""
DAY = 86_400_000
EVERY_TOPIC: dict[str, str | int] = {
    "compression.type": "producer",  # or the broker packs records again, in a way that a reader may not know
    "message.timestamp.type": "LogAppendTime",  # or it refuses the records of a host whose clock is ahead
    "max.message.bytes": 2**20 + 12,  # Kafka's own default, which MAX_RECORD_BYTES fits
    "retention.bytes": -1,
    "unclean.leader.election.enable": "false",
}
"""Set on each topic, so that none takes from the broker a setting that loses or hides records."""


def partition_counts(settings: KafkaSettings) -> dict[str, int]:
    counts = dict.fromkeys([*Topic, PLACEMENTS], 1) | dict.fromkeys(BY_POOL, settings.partitions)
    return counts | {Topic.RAW: RAW_PARTITIONS, Topic.CONTROL: len(CONTROL_PARTITIONS) + 1}


def topic_configs(settings: KafkaSettings) -> dict[str, dict[str, str]]:
    kept = settings.retention_days * DAY
    stream: dict[str, str | int] = {"cleanup.policy": "delete", "retention.ms": kept, "segment.ms": DAY // 4}
    # Only closed segments are compacted, and recovery reads all that is left.
    table: dict[str, str | int] = {
        "cleanup.policy": "compact",
        "segment.ms": 600_000,
        "segment.bytes": 16 * 2**20,
        "min.cleanable.dirty.ratio": "0.2",
        "min.compaction.lag.ms": 0,
        "delete.retention.ms": DAY,
    }
    own: dict[str, dict[str, str | int]] = {
        Topic.OBSERVATIONS: stream,
        Topic.RAW: stream,
        Topic.INCIDENTS: {"cleanup.policy": "compact", "min.compaction.lag.ms": kept, "segment.ms": DAY},
        Topic.STATE: table,
        Topic.CONTROL: table,
        Topic.DEAD_LETTERS: {"cleanup.policy": "compact,delete", "retention.ms": 30 * DAY, "segment.ms": DAY},
        PLACEMENTS: {"cleanup.policy": "delete", "retention.ms": -1},
    }
    return {name: {key: str(value) for key, value in (EVERY_TOPIC | configs).items()} for name, configs in own.items()}


def fixed_partition(topic: Topic, key: str) -> int | None:
    """None where Kafka's hash of the key decides. Observations go by their pool's placement."""
    if topic is Topic.RAW:
        return None
    if topic is Topic.CONTROL:
        return next((number for start, number in CONTROL_PARTITIONS.items() if key.startswith(start)), 0)
    number, slash, _ = key.partition("/")
    return int(number) if topic is Topic.STATE and slash and number.isdecimal() else 0


def partitions_holding(topic: Topic, prefixes: tuple[str, ...]) -> set[int] | None:
    """Where keys with these prefixes can be; None for anywhere."""
    if topic is Topic.CONTROL:
        if any(start != prefix and start.startswith(prefix) for start in CONTROL_PARTITIONS for prefix in prefixes):
            return None
    elif topic is not Topic.STATE or not all("/" in prefix for prefix in prefixes):
        return None
    return {fixed_partition(topic, prefix) or 0 for prefix in prefixes}
