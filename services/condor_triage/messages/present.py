"""What waits in a pool right now. These are parts of Coverage."""

from pydantic import Field

from condor_triage.messages.base import Model
from condor_triage.messages.queue import Verdict


class WaitingJobs(Model):
    """One schedd's jobs with one verdict, at the last look at its queue."""

    schedd: str
    at: int
    verdict: Verdict
    jobs: int
    reasons: list[str] = Field(default_factory=list)
    """The summaries of its largest groups."""


class BlockedProcesses(Model):
    """Those of one daemon that wait for one mount."""

    host: str
    daemon: str
    mount: str
    """Empty if it is not known."""
    server: str = ""
    processes: int
    since: int
    users: list[str] = Field(default_factory=list)
