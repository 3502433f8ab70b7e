"""From all that is known of some jobs to their answers."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from condor_triage.messages.queue import WAITING, Answer, Queue, Verdict
from condor_triage.queue import nodes, runs
from condor_triage.queue.ads import Ad, job_id, time_of, whole
from condor_triage.queue.dagman_out import DagLog
from condor_triage.queue.dags import Dags, ExplainedGroup, ads_from_logs, log_of
from condor_triage.queue.event_log import LoggedJob
from condor_triage.queue.groups import COMPLETED, HELD, IDLE, REMOVED, Group, grouped, is_dagman, safe
from condor_triage.queue.held import held
from condor_triage.queue.idle import IdleJobs
from condor_triage.queue.limits import Limits, not_yet_made
from condor_triage.queue.pool import Pool

ORDER: tuple[Verdict, ...] = (*WAITING[:4], "failed", *WAITING[4:], "running", "removed", "finished")
MANY_GROUPS = 20
MAX_QUEUE_BYTES = 300_000
"""A queue's share of a record on the bus."""


@dataclass
class ScheddJobs:
    """One schedd's jobs."""

    pool: Pool
    queued: list[Ad] = field(default_factory=list)
    path: str = ""
    past: list[Ad] = field(default_factory=list)
    """From history."""
    logged: dict[str, LoggedJob] = field(default_factory=dict)
    dag_logs: list[DagLog] = field(default_factory=list)

    def unqueued(self) -> list[Ad]:
        """Jobs that only history, event logs or dagman.out tell of, and those that history knows to have ended."""
        jobs = {name: job.ad for name, job in self.logged.items() if "jobstatus" in job.ad}
        jobs |= {job_id(job): job for job in self.past}
        queued = {job_id(job): job for job in self.queued} if jobs or self.dag_logs else {}
        dagmen = [job for job in (*queued.values(), *jobs.values()) if is_dagman(job)]
        used = {id(log_of(job, self.dag_logs)) for job in dagmen}
        from_logs = list(ads_from_logs([log for log in self.dag_logs if id(log) not in used]))
        for ad in from_logs:
            jobs.pop(job_id(ad), None)
        return [job for name, job in jobs.items() if name not in queued] + from_logs


class Explanation:
    def __init__(self, known: ScheddJobs, jobs: Iterable[Ad], context: Iterable[Ad] = ()) -> None:
        """`context` holds other jobs of the same schedd, which may be what keeps these waiting."""
        self._known, self.pool = known, known.pool
        jobs = list(jobs)
        groups = grouped(jobs, self.pool, known.path)
        self._idle = IdleJobs(self.pool, Limits(context or jobs, self.pool), brief=len(groups) > MANY_GROUPS)
        self._explained = [ExplainedGroup(group, self._answer(group)) for group in groups]

    def _answer(self, group: Group) -> Answer:
        if group.status in (REMOVED, COMPLETED):
            answer = runs.over(group)
        elif group.status == HELD:
            answer = held(group)
        else:
            answer = self._idle.answer(group) if group.status == IDLE else runs.running(group)
            if runs.is_restarting(group) and answer.verdict in ("running", "waiting_turn", "unknown", "not_offered"):
                answer = runs.restarting(group, answer.slots_now)
        if group.status != IDLE or answer.attempts or answer.starts:
            answer.evidence += runs.timeline(group, self._known.logged)
        return answer

    @cached_property
    def _dags(self) -> Dags:
        dagmen = [item for item in self._explained if is_dagman(item.group.job)]
        others = [item for item in self._explained if item.answer.in_dag and not is_dagman(item.group.job)]
        return Dags(dagmen, others, self._known.dag_logs)

    def answers(self) -> list[Answer]:
        """The most in need of attention first."""
        answers = [
            self._dags.answer(answer.job)[0] if is_dagman(group.job) else answer for group, answer in self._explained
        ]
        answers += not_yet_made((group for group, _ in self._explained if group.status not in (REMOVED, COMPLETED)))
        return sorted(answers, key=lambda answer: (ORDER.index(answer.verdict), not answer.dag, -answer.jobs))

    def about_dag(self, job: str) -> list[Answer]:
        return list(filter(None, self._dags.answer(job)))

    def about_node(self, host: str) -> Answer:
        return nodes.about_node(host, self.pool, self._idle)

    def closed_nodes(self) -> list[Answer]:
        return list(nodes.closed_nodes(self.pool, self._idle))

    def wasted(self) -> list[Answer]:
        waiting = ((group, match) for group, match, answer in self._idle.matches if answer.verdict == "waiting_turn")
        return list(self._idle.usage.wasted((group, match) for group, match in waiting if not match.now))


def queue_of(known: ScheddJobs, schedd: str, jobs: list[Ad], whole_queue: bool = True) -> Queue:
    """The record that rules and the console read."""
    explanation = Explanation(known, jobs)
    answers, totals = explanation.answers(), Counter[Verdict]()
    for answer in answers:
        if answer.verdict not in ("finished", "failed", "removed") or not whole_queue:
            totals[answer.verdict] += answer.jobs
    closed = explanation.closed_nodes()
    room = MAX_QUEUE_BYTES
    candidates = [*closed, *explanation.wasted(), *answers]
    kept = [answer for answer in candidates if (room := room - len(answer.model_dump_json())) > 0]
    return Queue(
        schedd=safe(schedd),
        origin="queue" if whole_queue else "record",
        totals=dict(totals),
        groups=sorted((answer for answer in kept if answer.job), key=lambda answer: ORDER.index(answer.verdict)),
        left_out=len(candidates) - len(kept),
        nodes=[answer for answer in kept if not answer.job],
        cpus=known.pool.cpus,
        free_cpus=known.pool.free_cpus,
    )


def schedd_of(job: Ad) -> str:
    return job.get("globaljobid", "").partition("#")[0].strip('"')


def descendants(cluster: int, jobs: Iterable[Ad]) -> list[Ad]:
    """The nodes of a DAG and of its sub-DAGs."""
    by_dag: dict[int, list[Ad]] = {}
    for job in jobs:
        if "dagmanjobid" in job:
            by_dag.setdefault(whole(job, "dagmanjobid"), []).append(job)
    found = by_dag.pop(cluster, [])
    for job in found:
        found += by_dag.pop(whole(job, "clusterid"), [])
    return found


def failed_dags(jobs: list[Ad]) -> Iterable[tuple[int, list[Ad]]]:
    """When each outermost DAG among these ended badly, with its job and those of its nodes."""
    clusters = {whole(job, "clusterid") for job in jobs}
    for job in jobs:
        failed = is_dagman(job) and whole(job, "jobstatus") == COMPLETED and whole(job, "exitcode", 1)
        if failed and whole(job, "dagmanjobid", -1) not in clusters:
            ended = time_of(job, "completiondate", "enteredcurrentstatus")
            yield ended, [job, *descendants(whole(job, "clusterid"), jobs)]
