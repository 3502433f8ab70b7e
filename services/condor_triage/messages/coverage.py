"""What the engine has seen of a pool, and what it therefore cannot tell."""

from pydantic import Field

from condor_triage.messages.base import Message, Model
from condor_triage.messages.host_report import Change, Forecast
from condor_triage.messages.probe import BlockedProcesses
from condor_triage.messages.waiting import WaitingJobs


class LogCoverage(Model):
    host: str
    name: str
    daemon: str
    lines: int
    first: int | None
    through: int
    last_line: int | None = None
    """Time of the newest line. `through` goes on while a log is silent."""


class SourceCoverage(Model):
    name: str
    host: str
    heard: int
    interval: int
    problem: str = ""
    """It is silent, cannot read its logs, or they have ended. Empty if all is well."""
    clock_offset: int = 0
    """Seconds by which its clock is ahead of the monitor's. Its times are corrected by this."""
    stamp_offset: int = 0
    """Seconds by which the stamps in its logs are ahead of its clock, as in another time zone. Corrected too."""
    stamp_zone: str = ""
    """The zone that it found its logs to be stamped in, if that is not the one it was told."""


class BlindSpot(Model):
    kind: str
    reason: str
    """What is missing, and the setting or input that would show it."""


class Coverage(Message):
    """Correlators publish one for each pool now and then, on the control topic under `coverage/POOL`."""

    pool: str
    at: int
    doubts: list[str] = Field(default_factory=list)
    """Why the pool cannot be called healthy even without an incident, as sentences."""
    stopped_by_order: list[str] = Field(default_factory=list)
    """The daemons that the pool needs and that were told to stop, as sentences."""
    sources: list[SourceCoverage] = Field(default_factory=list)
    logs: list[LogCoverage] = Field(default_factory=list)
    polls: int = 0
    failed_polls: int = 0
    first_poll: int | None = None
    last_poll: int | None = None
    ad_types: list[str] = Field(default_factory=list)
    blind_spots: list[BlindSpot] = Field(default_factory=list)
    changes: list[Change] = Field(default_factory=list)
    """The newest first."""
    forecasts: list[Forecast] = Field(default_factory=list)
    blocked: list[BlockedProcesses] = Field(default_factory=list)
    """What waits for a filesystem right now."""
    waiting: list[WaitingJobs] = Field(default_factory=list)
    failed_rules: dict[str, str] = Field(default_factory=dict)
    """Rules that raised and are switched off, with the error. Each is tried again after an hour."""
    dropped: dict[str, int] = Field(default_factory=dict)
    """Counts of what was left out, by reason."""
