"""The raw topic: redacted log text for the archive."""

from typing import Literal

from condor_triage.messages.base import Observed
from condor_triage.messages.log_batch import LogName


class RawLines(Observed):
    """Whole lines of one file. A chunk that is sent again has the same `file_id`, `start` and `end`."""

    type: Literal["raw"] = "raw"
    host: str
    log: LogName
    path: str
    file_id: str
    start: int
    end: int
    first: int
    through: int
    timezone: str
    """The IANA zone of the stamps, which logs do not carry."""
    text: str
