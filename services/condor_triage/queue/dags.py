"""A DAG: the node that it waits for or failed on, through sub-DAGs."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import Any, NamedTuple

from condor_triage.diagnosis.evidence import duration, plural
from condor_triage.messages.incident import Evidence
from condor_triage.messages.queue import Answer, Verdict
from condor_triage.queue.ads import Ad, job_id, quote, text, time_of, whole
from condor_triage.queue.dagman_out import DagLine, DagLog
from condor_triage.queue.groups import COMPLETED, HELD, IDLE, REMOVED, RUNNING, SCHEDULER_UNIVERSE, Group, safe
from condor_triage.queue.wording import short, times

STUCK = ("held", "never_matches", "refused_by_nodes")
OVER = ("finished", "failed", "removed")
SLOW_SCRIPT = 240
MANY_RETRIES = 3
MAX_DEPTH = 20
HALTED, REMOVED_STATUS = 6, 4
"""Values of DAG_Status."""


class ExplainedGroup(NamedTuple):
    group: Group
    answer: Answer


class DagOutcome(NamedTuple):
    verdict: Verdict
    words: str
    """Follows the DAG's name."""
    advice: list[str]
    evidence: list[Evidence]
    since: int = 0
    stuck: bool = False
    node: Answer | None = None
    """The job at the bottom of it."""


def ads_from_logs(logs: list[DagLog]) -> Iterator[Ad]:
    """For DAGs whose jobs are not otherwise known. One that does not give its id gets cluster 0."""
    parents = {node.job: (log, node) for log in logs for node in log.nodes.values() if log.job and node.job}
    for number, log in enumerate(logs):
        cluster, _, proc = (log.job or f"0.{number}").partition(".")
        status = RUNNING if not (log.exit or log.failed) else REMOVED if log.status == "RM" else COMPLETED
        ad = {"clusterid": cluster, "procid": proc, "jobuniverse": str(SCHEDULER_UNIVERSE), "jobstatus": str(status)}
        ad |= {"dag_nodestotal": str(log.total), "enteredcurrentstatus": str(log.last), "dagmanlog": quote(log.path)}
        if status == COMPLETED:
            ad["exitcode"] = str(log.exit_code or int(bool(log.failed)))
        if log.job in parents:
            parent, node = parents[log.job]
            ad |= {"dagmanjobid": parent.job.partition(".")[0], "dagnodename": quote(node.name)}
        yield ad


def name_of(job: Ad) -> str:
    """A sub-DAG has the batch name of the outermost."""
    for key, suffix in (("jobsubmitfile", ".condor.sub"), ("userlog", ".dagman.log"), ("err", ".lib.err")):
        if text(job, key).endswith(suffix):
            return PurePath(text(job, key)).name.removesuffix(suffix)
    return "" if "dagmanjobid" in job else text(job, "jobbatchname").rpartition("+")[0]


def log_of(job: Ad, logs: list[DagLog]) -> DagLog | None:
    own = (log for log in logs if log.job == job_id(job) or log.path == text(job, "dagmanlog"))
    batch = text(job, "jobbatchid")
    by_name = (log for log in logs if not log.job and log.name == name_of(job) and log.batch in ("", batch))
    return next(own, None) or next(by_name, None)


class Dags:
    def __init__(self, dagmen: Iterable[ExplainedGroup], others: Iterable[ExplainedGroup], logs: list[DagLog]) -> None:
        """Each DAGMan job comes with the answer that it would have as an ordinary job."""
        self._logs = logs
        self._dagmen = {item.answer.job: item for item in dagmen}
        self._nodes: dict[str, list[ExplainedGroup]] = defaultdict(list)
        for item in (*others, *self._dagmen.values()):
            self._nodes[item.answer.in_dag].append(item)

    def answer(self, job: str) -> tuple[Answer, Answer | None]:
        """And that of the job that is to blame, if one is."""
        group, own = self._dagmen[job]
        outcome, log = self._outcome(job, 0), log_of(group.job, self._logs)
        name = short(self._name(job))
        whose = f" of {group.user}" if group.user else ""
        total = whole(group.job, "dag_nodestotal") or (log.total if log else 0)
        done = whole(group.job, "dag_nodesdone", log.done if log else 0)
        progress = [group.fact(f"Nodes done: {done:,} of {total:,}")] if total else []
        answer = group.answer(
            outcome.verdict,
            f"The DAG {name}{whose}{f' (job {job})' if whole(group.job, 'clusterid') else ''} {outcome.words}",
            evidence=outcome.evidence + progress,
            advice=outcome.advice,
            cause="DAG",
            whose="user" if outcome.stuck or outcome.verdict == "failed" else "",
            since=outcome.since or own.since,
            dag=safe(name),
            starts=0,
            attempts=0,
            exits=0,
        )
        return answer, outcome.node

    def _name(self, job: str) -> str:
        ad = self._dagmen[job].group.job
        log = log_of(ad, self._logs)
        return name_of(ad) or (log.name if log else job)

    def _outcome(self, job: str, depth: int) -> DagOutcome:
        group, own = self._dagmen[job]
        log = log_of(group.job, self._logs)
        if group.status == REMOVED or whole(group.job, "dag_status") == REMOVED_STATUS or (log and log.status == "RM"):
            return DagOutcome("removed", "was removed.", [], [])
        if group.status == COMPLETED:
            return (
                DagOutcome("finished", "finished.", [], [])
                if own.verdict == "finished"
                else self._failure(job, log, depth)
            )
        if group.status in (HELD, IDLE):
            stuck = bool(own.whose)
            return DagOutcome(
                own.verdict, f"is not being run. {own.summary}", own.advice, own.evidence, own.since, stuck
            )
        nodes = [
            self._node(item, depth)
            for item in self._nodes[job]
            if item.answer.verdict not in OVER and depth < MAX_DEPTH
        ]
        stuck_nodes = sorted((node for node in nodes if node.stuck), key=lambda node: node.since)
        if stuck_nodes and len(stuck_nodes) == len(nodes):
            first = stuck_nodes[0]
            return first._replace(words=f"is stuck at {first.words}", since=stuck_nodes[-1].since)
        retried = max(log.nodes.values(), key=lambda node: node.retries, default=None) if log else None
        if (
            log
            and retried
            and retried.retries >= MANY_RETRIES
            and len(nodes) <= 1
            and log.last <= group.now + SLOW_SCRIPT
        ):
            words = f"is stuck at node {retried.name}, retried {times(retried.retries)}: {retried.reason}."
            advice = [f"Mend that node, or end the DAG with a rescue file: {group.command('condor_rm')}."]
            return DagOutcome("restarting", words, advice, _lines(group, log, retried.line), log.first, True)
        if nodes:
            node = (stuck_nodes or nodes)[0]
            lead = "goes on, but will get stuck at" if stuck_nodes else "is waiting for"
            return DagOutcome("running", f"{lead} {node.words}", node.advice, node.evidence, node=node.node)
        return self._without_jobs(group, log)

    def _node(self, item: ExplainedGroup, depth: int) -> DagOutcome:
        group, answer = item
        name = short(text(group.job, "dagnodename") or answer.job)
        if answer.job in self._dagmen:
            inner = self._outcome(answer.job, depth + 1)
            return inner._replace(
                words=f"node {name}, the sub-DAG {short(self._name(answer.job))}, which {inner.words}"
            )
        stuck = answer.verdict in STUCK and (answer.verdict == "held" or bool(answer.whose))
        return DagOutcome(
            answer.verdict,
            f"node {name}. {answer.summary}",
            answer.advice,
            answer.evidence,
            answer.since,
            stuck,
            answer,
        )

    def _without_jobs(self, group: Group, log: DagLog | None) -> DagOutcome:
        job, now = group.job, group.now
        active = (
            [node for node in log.nodes.values() if node.state and node.line and node.line.at <= now] if log else []
        )
        if whole(job, "dag_status") == HALTED or (log and log.halted and log.halted.at <= now):
            advice = ["To go on, delete the DAG's .halt file, or run `htcondor dag resume` if it was halted that way."]
            lines = _lines(group, log, log and log.halted)
            return DagOutcome("held", "has been halted, and submits nothing.", advice, lines, stuck=True)
        if active and all(node.state == "held" for node in active):
            node = active[0]
            words = f'is stuck at node {node.name}, whose job {node.job} is held: "{short(node.reason, 400)}"'
            advice = [f"Mend what the reason names; then release: `condor_release {shlex.quote(node.job)}`."]
            since = max(node.line.at for node in active if node.line)
            return DagOutcome("held", words, advice, _lines(group, log, node.line), since, True)
        scripts = [node for node in active if node.state in ("PRE", "POST")]
        kind = next((kind for kind in ("PRE", "POST") if whole(job, f"dag_nodes{kind.lower()}run")), "")
        if (scripts and len(scripts) == len(active)) or (kind and not whole(job, "dag_nodesqueued")):
            line = max((node.line for node in scripts if node.line), default=None)
            since = line.at if line else time_of(job, "dag_adupdatetime")
            script = f"the {scripts[0].state} script of node {scripts[0].name}" if scripts else f"a {kind} script"
            words = f"has waited {duration(max(now - since, 0))} for {script}." if since else f"waits for {script}."
            advice = [f"See what it is doing: `ps -f --forest -u {shlex.quote(group.user or 'USER')}`."]
            return DagOutcome(
                "running", words, advice, _lines(group, log, line), since, stuck=0 < since <= now - SLOW_SCRIPT
            )
        return DagOutcome("running", "is running.", [], [])

    def _failure(self, job: str, log: DagLog | None, depth: int) -> DagOutcome:
        group = self._dagmen[job].group
        rescue = short(log.rescue) if log and log.rescue else "its rescue file"
        again = f"Then submit the DAG again; it goes on from {rescue}."
        failed = [
            item for item in self._nodes[job] if item.answer.verdict in ("failed", "removed") and depth < MAX_DEPTH
        ]
        if log and log.failed:
            failed = [
                item for item in failed if any(text(ad, "dagnodename") == log.failed[0].name for ad in item.group.ads)
            ]
        count = whole(group.job, "dag_nodesfailed", len(log.failed) if log else 0)
        others = f" and {plural(count - 1, 'other')}" if count > 1 else ""
        last = max(failed, key=lambda item: item.answer.since, default=None)
        if last and (last.answer.job in self._dagmen or not (log and log.failed)):
            node = self._node(last, depth)
            advice = node.advice if last.answer.job in self._dagmen else [*node.advice, again]
            return node._replace(verdict="failed", words=f"failed at {node.words}", advice=advice, since=group.since)
        if log and log.failed:
            first = log.failed[0]
            cause = f" ({short(first.complaint.text)})" if first.complaint else ""
            words = f"failed at node {short(first.name)}{others}: {short(first.reason, 300) or 'see its log'}{cause}."
            advice = [*(last.answer.advice if last else [f"Mend node {short(first.name)}."]), again]
            evidence = _lines(group, log, first.line, first.complaint, log.exit)
            return DagOutcome("failed", words, advice, evidence, group.since, node=last and last.answer)
        if log and log.errors:
            words = (
                f"failed{' before it ran a node' * (not log.nodes and not log.done)}: {short(log.errors[0].text, 300)}"
            )
            return DagOutcome(
                "failed", words, ["Correct that, and submit the DAG again."], _lines(group, log, *log.errors, log.exit)
            )
        words = f"failed, with {plural(count, 'failed node')}." if count else "failed."
        look = f"See why near the end of {shlex.quote(self._name(job) + '.dagman.out')}."
        return DagOutcome("failed", words, [look, again], group.shown("exitcode", "dag_status", "dag_nodesfailed"))


def _lines(group: Group, log: DagLog | None, *lines: Any) -> list[Evidence]:
    found: list[DagLine] = list(filter(None, lines))
    path = log.path if log else ""
    return [group.fact(line.text, "line", line.at, path).model_copy(update={"line": line.number}) for line in found]
