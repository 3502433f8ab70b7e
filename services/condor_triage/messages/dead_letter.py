"""The dead-letters topic: what a stage could not read."""

from pydantic import ConfigDict

from condor_triage.messages.base import Message


class DeadLetter(Message):
    """Stored under `TOPIC/PARTITION/OFFSET`, so that a record which several stages refuse is listed once."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    topic: str
    key: str
    stage: str
    """Who refused it."""
    reason: str
    at: int
    size: int
    """Bytes in the original value."""
    value: bytes
    """The original under zstd, in URL-safe base64. Empty if it is too large even so."""
