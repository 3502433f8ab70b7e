"""The work that waits in a pool right now, as a part of Coverage."""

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
