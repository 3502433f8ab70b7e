"""Jobs, nodes and DAGs that the queue's verdicts show to be stuck. The judging was done where the ads were read."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache

from condor_triage.diagnosis import queue_runbooks
from condor_triage.diagnosis.causes import ALL_NODES, Component, Layer, jobs_of
from condor_triage.diagnosis.evidence import plural
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins.listings import has_forgotten_nodes
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.signatures.daemons import STARTING_UP
from condor_triage.diagnosis.spans.span import group_by_gaps
from condor_triage.diagnosis.timeline.queues import QUEUE, QueueHistory, QueueTrouble
from condor_triage.diagnosis.timers import AD_DELAY
from condor_triage.diagnosis.view import View
from condor_triage.logs.signature import Signature
from condor_triage.messages.queue import NO_NODE_WANTED, Answer

STALE = 3600
"""A queue that has not been looked at for this long says nothing."""
FAILED_DAG_SHOWN = 1800
MAX_EVIDENCE = 8
FLOCKS = Signature(
    "flock_level_raised",
    "Increasing flock level for ",
    "Increasing flock level for alice to 1 from 0.",
    daemons=("schedd",),
    routine=True,
    quoted=False,
    lasting=True,
)
"""The ads do not always show that a schedd offers its jobs to other pools."""
OF_THE_NODES = ("jobs_never_match", "nodes_refuse_jobs", "resources_wasted")
"""Kinds that are judged against the whole pool, of which a restarted collector at first lists only a part."""
LAYERS = {
    "jobs_never_match": Layer.JOB_NEEDS,
    "nodes_refuse_jobs": Layer.NODES,
    "limit_starves_jobs": Layer.JOB_NEEDS,
    "resources_wasted": Layer.JOBS,
    "dag_stalled": Layer.WORKFLOWS,
    "dag_failed": Layer.WORKFLOWS,
}


def kind_of(answer: Answer) -> str:
    if answer.dag:
        if answer.in_dag or not answer.whose:  # an outer DAG speaks for its sub-DAGs
            return ""
        return "dag_failed" if answer.verdict == "failed" else "dag_stalled"
    kinds = {
        "never_matches": "jobs_never_match",
        "refused_by_nodes": "nodes_refuse_jobs",
        "running": "resources_wasted",
    }
    if answer.verdict == "limited":
        return "" if answer.cause == "MAX_JOBS_RUNNING" else "limit_starves_jobs"  # that has a kind of its own
    if answer.job and answer.whose == "node":
        return ""  # the nodes have an answer of their own
    return kinds.get(answer.verdict, "")


def find(view: View) -> Iterator[Finding]:
    saw_all_nodes = cache(lambda look: not has_forgotten_nodes(view, look))
    for queue in view.timeline.queues.values():
        stuck_dags = [trouble for trouble in queue.troubles if trouble.latest.dag and trouble.latest.whose]
        by_cause: dict[tuple[str, str], list[tuple[Finding, QueueTrouble]]] = defaultdict(list)
        for trouble in queue.troubles:
            kind = kind_of(trouble.latest)
            if kind == "jobs_never_match" and _meant_for_elsewhere(view, queue.host, trouble.latest):
                continue
            recent = (trouble.ended or view.timeline.now) >= view.since
            if (
                kind
                and recent
                and not _told_by_dag(trouble, stuck_dags)
                and (finding := _finding(view, queue, trouble, kind, saw_all_nodes))
            ):
                if trouble.latest.job:
                    by_cause[kind, trouble.latest.cause].append((finding, trouble))
                else:
                    yield finding
        for (kind, cause), found in by_cause.items():
            yield from _by_user_or_cause(view, kind, cause, found)


def _meant_for_elsewhere(view: View, host: str, answer: Answer) -> bool:
    routed = answer.cause == NO_NODE_WANTED and view.logs("job_router", host=host)
    return bool(routed) or any(log[FLOCKS] for log in view.logs("schedd", host=host))


def _told_by_dag(trouble: QueueTrouble, dags: list[QueueTrouble]) -> bool:
    answer = trouble.latest
    return not answer.dag and any(
        dag.latest.job == answer.in_dag and dag.last_seen >= trouble.last_seen for dag in dags
    )


def _finding(
    view: View, queue: QueueHistory, trouble: QueueTrouble, kind: str, saw_all_nodes: Callable[[int], bool]
) -> Finding | None:
    answer, now = trouble.latest, view.timeline.now
    wait = 0 if kind == "dag_failed" else view.thresholds["seconds"]
    telling = [at for at, jobs in trouble.seen if jobs and (kind not in OF_THE_NODES or saw_all_nodes(at))]
    detected = next((at for at in telling if at - trouble.started >= wait), None)
    if detected is None:
        return None
    lapse = FAILED_DAG_SHOWN if kind == "dag_failed" else STALE
    ended = trouble.ended or (trouble.last_seen if now - trouble.last_seen > lapse else None)
    finding = Finding(
        kind=kind,
        host=queue.host,
        subject=f"jobs of {answer.user}" if answer.user else f"DAG {answer.dag}" if answer.dag else "jobs",
        started=trouble.started,
        started_within=AD_DELAY,
        detected=detected,
        last_seen=trouble.last_seen,
        ended=ended,
        severity="warning" if _idles_the_pool(view, queue, answer, telling[-1]) else "info",
        confidence="medium" if answer.verdict in ("running", "restarting") else "high",
        summary=answer.summary,
        layer=LAYERS[kind],
        culprits={"user": [answer.user]} if answer.user else {},
        evidence=answer.evidence[:MAX_EVIDENCE],
        advice=answer.advice,
    )
    if not answer.job:
        finding.host, finding.subject = answer.nodes[0] if len(answer.nodes) == 1 else "", f"START {answer.cause}"
        finding.culprits = {"node": answer.nodes}
        finding.needs = [Component(node, "startd") for node in answer.nodes]
        finding.breaks = [ALL_NODES] if finding.severity != "info" else []
    elif answer.dag:
        finding.needs = [jobs_of(answer.user)] if answer.user and answer.verdict in ("held", "restarting") else []
    elif kind != "resources_wasted":
        finding.breaks = [jobs_of(answer.user)] if finding.severity != "info" else []
        if kind == "jobs_never_match" and trouble.started > trouble.first.since + AD_DELAY:
            finding.needs = [ALL_NODES]  # they used to match
        finding.alternatives = ["jobs_never_match"] if kind == "nodes_refuse_jobs" else []
    return finding


def _idles_the_pool(view: View, queue: QueueHistory, answer: Answer, at: int) -> bool:
    limits = view.thresholds
    looks = [look for look in queue.looks if look.cpus and 0 <= at - look.at < limits["seconds"]]
    if not looks or answer.dag or answer.cause == "draining":
        return False
    if not answer.job:
        return answer.cpus >= limits["refusing_share"] * looks[-1].cpus
    if answer.verdict == "running":
        return answer.cpus >= limits["wasted_share"] * looks[-1].cpus
    # A few forgotten jobs are not why a quiet pool is quiet.
    stuck = looks[-1].totals.get(answer.verdict, 0)
    idle = all(look.free_cpus >= limits["idle_share"] * look.cpus for look in looks)
    return idle and stuck >= max(limits["many_jobs"], looks[-1].free_cpus)


def _by_user_or_cause(
    view: View, kind: str, cause: str, found: list[tuple[Finding, QueueTrouble]]
) -> Iterator[Finding]:
    """When one cause hits many users at once, it is the site's, and one incident."""
    for together in group_by_gaps(found, 0, lambda item: item[0].started, lambda item: item[0].until):
        together = sorted(together, key=lambda item: -item[1].latest.jobs)
        users = list(dict.fromkeys(trouble.latest.user for _, trouble in together))
        findings = [finding for finding, _ in together]
        if len(users) < view.thresholds["many_users"] or together[0][1].latest.dag or kind == "resources_wasted":
            yield from findings
            continue
        jobs = sum(trouble.latest.jobs for _, trouble in together)
        ends = [finding.ended for finding in findings]
        harmless = kind == "limit_starves_jobs" and all(finding.severity == "info" for finding in findings)
        yield replace(
            findings[0],
            subject=cause,
            started=min(finding.started for finding in findings),
            detected=sorted(finding.detected for finding in findings)[int(view.thresholds["many_users"]) - 1],
            last_seen=max(finding.last_seen for finding in findings),
            ended=None if None in ends else max(filter(None, ends)),
            severity="info" if harmless else "warning",
            summary=f"{plural(jobs, 'job')} of {len(users):,} users are stuck for one reason. {findings[0].summary}",
            culprits={"user": users},
            breaks=[] if harmless else [jobs_of(user) for user in users],
        )


def blind_spots(view: View) -> dict[str, str]:
    latest = [look for queue in view.timeline.queues.values() for look in queue.looks[-1:]]
    if any(look.cpus or "unknown" not in look.totals for look in latest):
        return {}
    kinds = [kind for kind in LAYERS if not (view.timeline.queues and kind.startswith("dag_"))]
    return dict.fromkeys(kinds, "Needs the jobs' ads (`condor_q -allusers -json`) beside those of the slots.")


RULE = Rule(
    name="queue_troubles",
    find=find,
    runbooks=queue_runbooks.RUNBOOKS,
    triggers=(QUEUE,),
    consults=(FLOCKS, STARTING_UP),
    attributes={"Scheduler": ("RecentDaemonCoreDutyCycle", "TotalJobAds")},  # by which the collector paces itself
    thresholds={
        "seconds": 270,
        "many_users": 4,
        "many_jobs": 30,
        "idle_share": 0.75,
        "refusing_share": 0.25,
        "wasted_share": 0.5,
    },
    blind_spots=blind_spots,
)
