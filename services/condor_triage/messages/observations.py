"""The observations topic: every record type that the engine reads."""

from functools import cache
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from condor_triage.messages.base import Observed
from condor_triage.messages.host_report import HostReport
from condor_triage.messages.log_batch import LogBatch, LogName
from condor_triage.messages.probe import ProbeSample
from condor_triage.messages.rule_settings import RuleSettings
from condor_triage.messages.snapshot import Snapshot

# How two of a heartbeat's reasons for `unreadable` begin. The engine ties them to a stalled mount and a full disk.
STALLED = "it or the state directory does not answer"
SPOOL_REFUSES = "the spool cannot be written"


class Heartbeat(Observed):
    """A shipper is alive, and has sent all that these logs held at `through`."""

    type: Literal["heartbeat"] = "heartbeat"
    host: str
    logs: list[LogName] = Field(default_factory=list)
    through: int
    interval: int = 0
    """Seconds until the next one; 0 at the end of saved input."""
    stopping: bool = False
    """The shipper was told to stop."""
    unreadable: dict[str, str] = Field(default_factory=dict)
    """The log files and directories that it cannot read, each with the reason."""
    stamp_zone: str = ""
    """Set if the stamps in its logs turned out to be in another zone than the one it was told."""
    report: HostReport | None = None


class Gap(Observed):
    """Log content that was lost. The time that it covers is unknown, not silent."""

    type: Literal["gap"] = "gap"
    host: str
    log: LogName
    since: int
    until: int
    lost_bytes: int | None = None
    reason: str


class Tick(Observed):
    """Time passing, by the correlator's clock."""

    type: Literal["tick"] = "tick"


class Reconfigured(Observed):
    """The rule settings from here on. Being in the sequence makes a replay exact."""

    type: Literal["reconfigured"] = "reconfigured"
    settings: RuleSettings


class Forget(Observed):
    """A host is retired: its silence is no longer a fault."""

    type: Literal["forget"] = "forget"
    host: str


Observation = LogBatch | Snapshot | ProbeSample | Heartbeat | Gap | Tick | Reconfigured | Forget


@cache
def observation_adapter() -> TypeAdapter[Observation]:
    return TypeAdapter(Annotated[Observation, Field(discriminator="type")])


def decode_observation(data: bytes | str) -> Observation:
    """Raises pydantic's ValidationError for a malformed record or an unknown type."""
    return observation_adapter().validate_json(data)
