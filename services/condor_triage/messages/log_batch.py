"""The events in one stretch of one log file."""

from dataclasses import dataclass, field
from typing import Literal

from pydantic import Field

from condor_triage.messages.base import Model, Observed

MAX_BATCH_SPAN = 1800
"""A batch covers at most this many seconds of log time, so that a sparse log cannot run far ahead of a busy one."""

LINE = "line"
"""Lines per second, for every log but those of shadows and starters. Samples: the last line before a silence."""
UNMATCHED_ERROR = "unmatched_error"
"""Lines that look like errors and match no signature, by their `template` (the text without its variable parts)."""
STEPPED_BACK = "stepped_back"
"""A stamp earlier than the one before it, daylight saving aside, by `seconds`. Its time is the new stamp."""
DOUBTED = "doubted:"
"""Before a signature's name: its lines came so soon after a user's text that the user may have written them."""


@dataclass(slots=True)  # a gigabyte of log has 100,000 of these, and a Model takes several times as long to make
class Sample:
    """One whole log line, redacted, kept as evidence."""

    time: int
    text: str
    offset: int
    """Bytes from the start of the (uncompressed) file."""
    line: int | None = None
    before: list[str] = field(default_factory=list)
    """The lines just above, for some samples."""
    after: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Events:
    """Matches of one signature, by column: row i happened `counts[i]` times in second `times[i]`."""

    times: list[int]
    counts: list[int]
    fields: dict[str, list[str]] = field(default_factory=dict)
    samples: list[Sample] = field(default_factory=list)

    def __post_init__(self) -> None:
        for length in (len(self.counts), *map(len, self.fields.values())):
            if length != len(self.times):
                raise ValueError("the columns differ in length")


class LogName(Model):
    name: str
    """The same across rotation, and unique on its host: `SchedLog`, `StarterLog.slot1_2`."""
    daemon: str
    """`master`, `collector`, `negotiator`, `schedd`, `shadow`, `startd`, `starter`, `shared_port`, ... or `unknown`."""
    instance: str = ""
    """Tells several daemons of one type on a host apart: the local name. Shadows have their schedd's."""


class LogBatch(Observed):
    """A batch that is sent again has the same `file_id`, `start` and `end`."""

    type: Literal["log_batch"] = "log_batch"
    host: str
    log: LogName
    path: str
    """The file as an administrator would find it."""
    file_id: str
    """Survives a rename; changes on truncation."""
    start: int
    end: int
    first: int
    """Time of the first line."""
    through: int
    """The log holds no unsent line older than this."""
    lines: int
    signature_set: str = ""
    events: dict[str, Events] = Field(default_factory=dict)
    """By signature name."""
    unordered: bool = False
    """Its sender may deliver out of order or leave parts out, so only `start` and `end` show what is complete."""
    overflow: int = 0
    """Events left out because the source passed its cap."""
