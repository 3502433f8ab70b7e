"""What each schedd's queue holds, and for how long its troubles have lasted."""

from dataclasses import dataclass, field
from typing import NamedTuple

from condor_triage.messages.queue import Answer, Queue, Verdict

QUEUE = "queue"
"""The trigger of rules that read queues."""
MAX_TROUBLES = 1000
FARTHEST_LOOKS = 2 * 120 + 90
"""No timer of HTCondor's: our own `queue_interval`, with one look missed and the next slow. What changed between two
looks that are further apart is dated by the later one."""


class QueueTotals(NamedTuple):
    at: int
    totals: dict[Verdict, int]
    cpus: int
    free_cpus: int


@dataclass
class QueueTrouble:
    """One user's jobs, one DAG or some nodes, with the same verdict and cause in consecutive looks."""

    started: int
    first: Answer
    latest: Answer
    """Of its largest group, with `jobs` and `cpus` summed over all."""
    seen: list[tuple[int, int]]
    """The time of each look, and how many jobs were hit."""
    ended: int | None = None

    @property
    def last_seen(self) -> int:
        return self.seen[-1][0]

    def goes_on(self, at: int, answer: Answer) -> bool:
        """A look can fall into the moment between two jobs, in which a limit has room."""
        return self.ended is None or (at - self.ended <= FARTHEST_LOOKS and 0 < answer.since <= self.last_seen)


@dataclass
class QueueHistory:
    host: str
    latest: Queue = field(default_factory=Queue)
    """The newest look at the whole queue."""
    looks: list[QueueTotals] = field(default_factory=list)
    troubles: list[QueueTrouble] = field(default_factory=list)

    def add(self, at: int, queue: Queue) -> None:
        before = self.looks[-1].at if self.looks else 0
        whole = queue.origin == "queue"
        if whole and at <= before:
            return
        found = _by_key([answer for answer in (*queue.groups, *queue.nodes) if _is_trouble(answer)])
        for trouble in self.troubles:
            answer = found.get(key := _key(trouble.latest))
            if at < trouble.last_seen:
                continue
            if answer and trouble.goes_on(at, answer):
                trouble.latest, trouble.ended = found.pop(key), None
                trouble.seen.append((at, answer.jobs))
            elif whole and trouble.ended is None and trouble.latest.verdict != "failed":
                trouble.ended = at
        for answer in found.values():
            # What is too slow or too large shows only after a while; all else would have shown in the last look.
            earliest = before if whole and answer.verdict != "running" else 0
            started = min(max(answer.since, earliest), at) if answer.since or at - earliest <= FARTHEST_LOOKS else at
            self.troubles.append(QueueTrouble(started, answer, answer, [(at, answer.jobs)]))
        if whole:
            self.latest = queue
            self.looks.append(QueueTotals(at, queue.totals, queue.cpus, queue.free_cpus))

    def trim(self, before: int) -> None:
        self.looks = [look for look in self.looks if look.at >= before]
        self.troubles = [trouble for trouble in self.troubles if trouble.last_seen >= before][-MAX_TROUBLES:]
        for trouble in self.troubles:
            trouble.seen = [seen for seen in trouble.seen if seen[0] >= before]


def _is_trouble(answer: Answer) -> bool:
    held_job = answer.verdict == "held" and not answer.dag  # the logs tell more of those
    return (bool(answer.whose) and not held_job) or answer.verdict == "restarting"


def _key(answer: Answer) -> tuple[str, ...]:
    return (answer.verdict, answer.user, answer.cause, answer.job if answer.dag else "")


def _by_key(answers: list[Answer]) -> dict[tuple[str, ...], Answer]:
    merged: dict[tuple[str, ...], Answer] = {}
    for answer in sorted(answers, key=lambda answer: -answer.jobs):
        if known := merged.get(key := _key(answer)):
            sums = {"jobs": known.jobs + answer.jobs, "cpus": known.cpus + answer.cpus}
            answer = known.model_copy(update={**sums, "since": min(known.since, answer.since)})
        merged[key] = answer
    return merged
