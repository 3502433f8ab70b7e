"""The state topic: engine checkpoints, in parts that fit a record, and the progress made since."""

from collections.abc import Iterable
from typing import Literal

from pydantic import ConfigDict, Field

from condor_triage.messages.base import Message, Observed

PART_BYTES = 600_000  # base64 adds a third


class CheckpointPart(Observed):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    type: Literal["checkpoint"] = "checkpoint"
    offset: int
    """The engine has had every observation of its pool below this offset of its partition, and no other."""
    part: int = Field(ge=0)
    parts: int = Field(ge=1)
    data: bytes
    """In URL-safe base64."""


class Progress(Message):
    """How far the correlator got in a partition. Stored on the state topic under `PARTITION/progress`."""

    published: int
    """All that the observations below this offset gave rise to has been published."""
    last_tick: int = 0
    """The highest tick below it. A higher one there means that the topic was made anew."""


def split_checkpoint(pool: str, at: int, offset: int, checkpoint: bytes) -> list[CheckpointPart]:
    pieces = [checkpoint[start : start + PART_BYTES] for start in range(0, len(checkpoint), PART_BYTES)]
    return [
        CheckpointPart(pool=pool, source="correlator", at=at, offset=offset, part=part, parts=len(pieces), data=data)
        for part, data in enumerate(pieces)
    ]


def join_checkpoint(parts: Iterable[CheckpointPart]) -> bytes | None:
    """From the parts with one pool and offset, in any order and with repeats. None if some are missing."""
    by_number = {part.part: part for part in parts}
    if not by_number or by_number.keys() != set(range(max(part.parts for part in by_number.values()))):
        return None
    return b"".join(by_number[number].data for number in sorted(by_number))
