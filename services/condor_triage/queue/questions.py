"""What `why` is asked about: a job, a cluster, a DAG, a user, a node, or everything."""

import difflib
import re
from typing import NamedTuple

from condor_triage.errors import UserError
from condor_triage.messages.queue import Answer
from condor_triage.queue.ads import Ad, job_id, text, whole
from condor_triage.queue.explain import ORDER, Explanation, ScheddJobs, descendants, failed_dags
from condor_triage.queue.groups import is_dagman, owner_of
from condor_triage.queue.wording import listed


class JobNumber(NamedTuple):
    cluster: int
    proc: int | None


def job_number(subject: str) -> JobNumber | None:
    found = re.fullmatch(r"([0-9]{1,10})(?:\.([0-9]{1,10})(?:\.0+)?)?\.?", subject)
    return JobNumber(int(found[1]), int(found[2]) if found[2] else None) if found else None


def answers_about(subject: str, schedds: list[ScheddJobs]) -> list[Answer]:
    """Raises UserError if the subject is none that is known."""
    if number := job_number(subject):
        answers = [answer for known in schedds for answer in _about_job(number, known)]
        if not answers:
            raise UserError(f"job {subject} is neither in the queue nor in the history or logs that were read")
        return answers
    if not subject:
        return _by_need([answer for known in schedds for answer in _about_all(known)])
    user = subject.partition("@")[0]
    if answers := [answer for known in schedds for answer in _about_user(user, known)]:
        return _by_need(answers)
    for known in schedds:
        if host := node_named(subject, list(known.pool.node_slots)):
            return [Explanation(known, [job for one in schedds for job in one.queued]).about_node(host)]
    names = {name for known in schedds for name in (*known.pool.hosts, *map(owner_of, known.queued))}
    close = listed(difflib.get_close_matches(subject, sorted(names), 2))
    raise UserError(f"{subject} is no node, and no user with jobs" + (f"; did you mean {close}?" if close else ""))


def node_named(name: str, hosts: list[str]) -> str:
    name = name.rpartition("@")[2].lower()
    return next((host for host in hosts if name in (host.lower(), host.lower().partition(".")[0])), "")


def _by_need(answers: list[Answer]) -> list[Answer]:
    return sorted(answers, key=lambda answer: ORDER.index(answer.verdict))


def _about_job(number: JobNumber, known: ScheddJobs) -> list[Answer]:
    everything = [*known.queued, *known.unqueued()]
    cluster = [job for job in everything if whole(job, "clusterid") == number.cluster]
    jobs = [job for job in cluster if number.proc in (None, whole(job, "procid"))]
    if jobs and is_dagman(jobs[0]):
        family = [jobs[0], *descendants(number.cluster, everything)]
        return Explanation(known, family, known.queued).about_dag(job_id(jobs[0]))
    answers = Explanation(known, jobs or cluster[:1], known.queued).answers()
    if number.proc is None:
        return answers
    unmade = [answer for answer in answers if answer.cause == "late materialization"]
    if jobs:
        return [answer for answer in answers if answer not in unmade]
    return [answer for answer in unmade if 0 <= number.proc - int(answer.job.partition(".")[2]) < answer.jobs]


def _about_all(known: ScheddJobs) -> list[Answer]:
    if not known.queued:
        return Explanation(known, known.unqueued()).answers()
    return Explanation(known, known.queued).answers() + _failed_dags(known, known.unqueued() if known.dag_logs else [])


def _about_user(user: str, known: ScheddJobs) -> list[Answer]:
    def own(jobs: list[Ad]) -> list[Ad]:
        return [job for job in jobs if user in (owner_of(job), text(job, "accountinggroup"))]

    past = own(known.unqueued())
    if queued := own(known.queued):
        return Explanation(known, queued, known.queued).answers() + _failed_dags(known, past)
    return Explanation(known, past).answers()


def _failed_dags(known: ScheddJobs, past: list[Ad]) -> list[Answer]:
    return [Explanation(known, family).about_dag(job_id(family[0]))[0] for _, family in failed_dags(past)]
