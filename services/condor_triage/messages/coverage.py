"""What the engine has seen of a pool, and what it therefore cannot tell."""

from pydantic import Field

from condor_triage.messages.base import Message, Model


class LogCoverage(Model):
    host: str
    name: str
    daemon: str
    lines: int
    first: int | None
    through: int


class SourceCoverage(Model):
    name: str
    host: str
    heard: int
    interval: int


class BlindSpot(Model):
    kind: str
    reason: str
    """What is missing, and the setting or input that would show it."""


class Coverage(Message):
    """Correlators publish one for each pool now and then, on the control topic under `coverage/POOL`."""

    pool: str
    at: int
    sources: list[SourceCoverage] = Field(default_factory=list)
    logs: list[LogCoverage] = Field(default_factory=list)
    polls: int = 0
    failed_polls: int = 0
    first_poll: int | None = None
    last_poll: int | None = None
    ad_types: list[str] = Field(default_factory=list)
    blind_spots: list[BlindSpot] = Field(default_factory=list)
    failed_rules: dict[str, str] = Field(default_factory=dict)
    """Rules that raised and are switched off, with the error. Each is tried again after an hour."""
    dropped: dict[str, int] = Field(default_factory=dict)
    """Counts of what was left out, by reason."""
