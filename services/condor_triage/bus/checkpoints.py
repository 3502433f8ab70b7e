"""Where engine checkpoints are on the state topic: `PARTITION/checkpoint/POOL/PART`."""

from collections.abc import Mapping
from typing import NamedTuple

from pydantic import ValidationError

from condor_triage.bus.interface import Bus, Outgoing, Partition, Topic
from condor_triage.messages.checkpoint import CheckpointPart, join_checkpoint, split_checkpoint


class Checkpoint(NamedTuple):
    engine: bytes
    partition: Partition
    next_offset: int
    """The engine has had every observation of its pool below this offset, and no other."""
    at: int


def records_of(pool: str, checkpoint: Checkpoint) -> list[Outgoing]:
    prefix = _prefix(checkpoint.partition)
    parts = split_checkpoint(pool, checkpoint.at, checkpoint.next_offset, checkpoint.engine)
    return [Outgoing(Topic.STATE, f"{prefix}{pool}/{part.part}", part.encode()) for part in parts]


def load(bus: Bus, pool: str) -> Checkpoint | None:
    """None if there is none yet, or it is being replaced just now."""
    partition = bus.partition_of(pool)
    return found_in(bus.latest(Topic.STATE, f"{_prefix(partition)}{pool}/"), partition).get(pool)


def found_in(state: Mapping[str, bytes], partition: Partition) -> dict[str, Checkpoint | None]:
    """By pool; None for one that is damaged."""
    prefix = _prefix(partition)
    values: dict[str, list[bytes]] = {}
    for key, value in state.items():
        if key.startswith(prefix):
            values.setdefault(key.removeprefix(prefix).rpartition("/")[0], []).append(value)
    return {pool: _joined(parts, partition) for pool, parts in values.items()}


def _joined(values: list[bytes], partition: Partition) -> Checkpoint | None:
    try:
        parts = [CheckpointPart.model_validate_json(value) for value in values]
    except ValidationError:
        return None
    newest = max(parts, key=lambda part: part.offset)
    engine = join_checkpoint(part for part in parts if part.offset == newest.offset)
    return None if engine is None else Checkpoint(engine, partition, newest.offset, newest.at)


def _prefix(partition: Partition) -> str:
    return f"{partition.number}/checkpoint/"
