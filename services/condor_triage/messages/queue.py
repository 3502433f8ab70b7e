"""A schedd's queue as groups of like jobs, each with the reason why it is where it is."""

from typing import Literal

from pydantic import Field

from condor_triage.messages.base import Model
from condor_triage.messages.incident import Evidence

Verdict = Literal[
    "running",
    "waiting_turn",
    "never_matches",
    "refused_by_nodes",
    "limited",
    "not_offered",
    "held",
    "restarting",
    "finished",
    "failed",
    "removed",
    "unknown",
]
WAITING: tuple[Verdict, ...] = (
    "never_matches",
    "refused_by_nodes",
    "held",
    "restarting",
    "limited",
    "not_offered",
    "unknown",
    "waiting_turn",
)
"""The verdicts of work that is not getting done, the most in need of attention first."""
NO_NODE_WANTED = "no node wanted"
"""The cause of jobs whose Requirements are false by themselves, as those that wait for a job router are."""


class Answer(Model):
    """Why some jobs are where they are. One about nodes has no `job`, and `jobs` counts those that they turn away."""

    job: str = ""
    """The group's lowest job id."""
    jobs: int = 0
    user: str = ""
    verdict: Verdict
    slots_now: int | None = None
    """For idle jobs, the unclaimed slots that accept them and that they accept, as the slots stand."""
    summary: str
    evidence: list[Evidence] = Field(default_factory=list)
    advice: list[str] = Field(default_factory=list)
    cause: str = ""
    """A few words that are equal for equal causes, such as `Memory` or `concurrency limit matlab`."""
    whose: Literal["user", "node", "site", ""] = ""
    """Who can mend it. Empty if nothing needs mending."""
    since: int = 0
    """When the first of them came into this state; 0 if unknown."""
    cpus: int = 0
    """The cores that they ask for together, or that refusing nodes or unused reservations keep from work."""
    nodes: list[str] = Field(default_factory=list)
    """Some of the nodes on which they run or last ran, or that refuse them."""
    starts: int = 0
    """The most times that one of them has begun to execute."""
    attempts: int = 0
    """The most times that one of them was given a shadow, whether or not it came to execute."""
    exits: int = 0
    """The most times that one of them has exited by itself."""
    dag: str = ""
    """For a DAGMan job, the DAG's name. If the DAG is stuck, the verdict is that of the node that it waits for."""
    in_dag: str = ""
    """For a DAG's node, the id of its DAGMan job."""


class Queue(Model):
    schedd: str = ""
    """Empty if saved input does not tell."""
    origin: Literal["queue", "record"] = "queue"
    """`record` is what history, an event log or dagman.out says of some jobs, and is silent about the others."""
    totals: dict[Verdict, int] = Field(default_factory=dict)
    """Jobs by verdict, those of groups that were left out included."""
    groups: list[Answer] = Field(default_factory=list)
    """The most in need of attention first."""
    left_out: int = 0
    """Groups beyond the limit of one record."""
    nodes: list[Answer] = Field(default_factory=list)
    """Nodes that take none of the jobs, by cause."""
    cpus: int = 0
    """The pool's cores; 0 if its slots are unknown."""
    free_cpus: int = 0

    def in_trouble(self, limit: int = 20) -> list[Answer]:
        return [answer for answer in self.groups if answer.verdict not in ("running", "waiting_turn", "finished")][
            :limit
        ]


class Answers(Model):
    """What `why --format json` prints."""

    answers: list[Answer]
    warnings: list[str] = Field(default_factory=list)
