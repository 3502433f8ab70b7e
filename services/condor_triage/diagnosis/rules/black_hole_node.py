"""A node that keeps taking jobs and ruins them at once, while the same work runs well elsewhere."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from shlex import quote
from statistics import median_low

from condor_triage.diagnosis.evidence import duration, lines, measurement, plural, worst
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins.access_points import JOINS, AccessPoint, access_points, cluster_of
from condor_triage.diagnosis.joins.job_runs import ENDINGS, Run, Work
from condor_triage.diagnosis.rule import Consequence, Rule
from condor_triage.diagnosis.runbook import Advice, EventChart, Runbook
from condor_triage.diagnosis.signatures import outcomes
from condor_triage.diagnosis.spans.episodes import Episode
from condor_triage.diagnosis.spans.storms import HOUR, Bar, storms
from condor_triage.diagnosis.timeline.series import Series
from condor_triage.diagnosis.view import View

KIND = "black_hole_node"
TOGETHER = 600
"""Nodes that go bad within this time share an incident."""
RETRIAL = 120
"""How long a failure stays news, while runs elsewhere prove themselves."""


@dataclass
class Suspect:
    node: str
    episode: Episode
    runs: list[Run]
    good_nodes: int
    owners: Counter[str]


def find(view: View) -> Iterator[Finding]:
    work = [Work(point, view) for point in access_points(view)]
    # A node that was cleared before needs no second trial until something new is known of it.
    candidates = {
        node
        for item in work
        for node in item.nodes_in_trouble(view.since + HOUR - RETRIAL, view.thresholds["count"])
        if node
    }
    candidates.update(node for old in view.previous for node in old.facts["nodes"].split())
    if not candidates:
        return
    by_node: dict[str, list[tuple[Run, Work]]] = defaultdict(list)
    for item in work:
        for run in item.runs_on(candidates):
            by_node[run.node].append((run, item))
    through = max(item.point.through for item in work)
    suspects = [suspect for node, runs in by_node.items() for suspect in _suspects(node, runs, view, through)]
    groups: list[list[Suspect]] = []
    for suspect in sorted(suspects, key=lambda item: (item.episode.started, item.node)):
        if not groups or suspect.episode.started > groups[-1][0].episode.started + TOGETHER:
            groups.append([])
        groups[-1].append(suspect)
    for group in groups:
        yield _finding(group, [item.point for item in work], view)


def _suspects(node: str, runs: list[tuple[Run, Work]], view: View, through: int) -> Iterator[Suspect]:
    least = view.thresholds["count"]
    times = sorted(run.failed for run, _ in runs if run.failed)
    if len(times) < least:
        return
    for episode in storms(Series(times, [1] * len(times)), Bar(least, least), through):
        failed = [
            (run, work) for run, work in runs if run.failed and episode.started <= run.failed <= episode.last_seen
        ]
        # One wave is a node that was drained or lost. A black hole goes on taking jobs.
        last_start = max(run.started for run, _ in failed)
        later = [run for run, _ in runs if episode.started <= run.started <= last_start]
        again = sum(run.failed is not None for run in later)
        if (
            again < least / 2
            or again < view.thresholds["failing_share"] * len(later)
            or len(set(episode.events.times)) < 3
        ):
            continue
        clusters = {(id(work), cluster_of(run.job)): (run, work) for run, work in failed}
        takes = _typical_length([run for run, _ in failed])
        verdicts = {key: work.elsewhere(node, run.job, episode, takes) for key, (run, work) in clusters.items()}
        blamed = [(run, work) for run, work in failed if verdicts[id(work), cluster_of(run.job)][0]]
        owners = Counter(work.point.owner(run.job) for run, work in blamed)
        # One user's broken cluster can churn on a single claim while that user's other work runs well.
        proven = sum(verdicts[id(work), cluster_of(run.job)][1] for run, work in blamed)
        of_others = owners.total() - max(owners.values(), default=0)
        clusters_blamed = sum(good > 0 for good, _ in verdicts.values())
        loses_all = again == len(later)
        convincing = max(proven, of_others) >= 3 or (clusters_blamed >= least and loses_all)
        # A fast one swallows whole clusters, which then have no run elsewhere to speak against it.
        if len(blamed) < (least if loses_all else max(least, len(failed) / 2)) or not convincing:
            continue
        if not blamed[0][1].is_everywhere(node, worst(Counter(run.how for run, _ in blamed))[0], episode):
            yield Suspect(node, episode, [run for run, _ in failed], max(good for good, _ in verdicts.values()), owners)


def _typical_length(failed: list[Run]) -> int:
    return median_low((run.failed or 0) - run.started for run in failed)


def _finding(group: list[Suspect], points: list[AccessPoint], view: View) -> Finding:
    runs = [run for suspect in group for run in suspect.runs]
    nodes = worst(Counter(run.node for run in runs))
    top = next(suspect for suspect in group if suspect.node == nodes[0])
    started, last_seen = group[0].episode.started, max(suspect.episode.last_seen for suspect in group)
    how = worst(Counter(run.how for run in runs))[0]
    others = len({suspect.node for suspect in group}) - 1
    where = nodes[0] + (f" and {plural(others, 'other node')}" if others else "")
    jobs = {run.job for run in runs}
    evidence = [
        line
        for point in points
        for signature in reversed(ENDINGS)
        for line in lines(
            point.log_of(signature), point.events(signature, started, last_seen).where("job", jobs.__contains__)
        )
    ]
    contrast = f"the same work runs well on {plural(top.good_nodes, 'other node')}"
    return Finding(
        kind=KIND,
        host=group[0].node,
        subject="startd",
        started=started,
        detected=min(suspect.episode.detected for suspect in group),
        last_seen=last_seen,
        ended=None if any(suspect.episode.ended is None for suspect in group) else last_seen,
        severity="critical" if len(jobs) >= view.thresholds["jobs_for_critical"] else "warning",
        confidence="high" if top.good_nodes > 1 or len(top.owners) > 1 else "medium",
        summary=f"On {where}, {plural(len(runs), 'job')} {how}, typically "
        f"{duration(max(_typical_length(runs), 1))} "
        f"after starting; {contrast}.",
        culprits={"node": nodes},
        evidence=[
            *evidence[:4],
            *(
                measurement(
                    item.node,
                    item.episode.detected,
                    f"{plural(len(item.runs), 'run')} on {item.node} ended early, such as job {item.runs[0].job}",
                )
                for item in group[:4]
            ),
        ],
        ruled_out=dict.fromkeys(("hold_storm", "shadow_exception_storm"), f"The jobs are not at fault: {contrast}."),
        facts={"nodes": " ".join(sorted({suspect.node for suspect in group}))},
        advice=[f"Stop it from taking more jobs: `condor_off -peaceful -startd -name {quote(nodes[0])}`."],
    )


def blind_spots(view: View) -> dict[str, str]:
    if view.logs("shadow"):
        return {}
    return {KIND: "Needs an access point's ShadowLog: no other log or ad says how each job ended on which node."}


def _mostly_there(cause: Finding, effect: Finding) -> bool:
    return any(node in cause.facts["nodes"].split() for node in effect.culprits.get("node", ())[:1])


RUNBOOK = Runbook(
    kind=KIND,
    title="A node ruins the jobs that it takes",
    meaning="One node fails, holds, refuses or evicts jobs within moments. As it is always free again, it is offered "
    "more, and can work through a whole queue.",
    signs="In ShadowLog, at least 8 runs on one node within an hour that end badly within five minutes, and that are "
    "most of what it starts, while jobs of the same cluster or user run well on other nodes. SchedLog adds the users. "
    "Or 20 jobs in five minutes that exit 0 at once there, while others of their clusters start elsewhere and run.",
    look_alikes="Jobs that fail on every node, or that can only run on one, are their owner's problem. A node that is "
    "drained or lost evicts its jobs once and takes no more. Short jobs are short on every node.",
    advice=(
        Advice("On the node, read StartLog and the newest StarterLog.slot*: the starter says why each job ended."),
        Advice(
            "Check what differs from its neighbours: a full or read-only EXECUTE, a missing mount or software area, "
            "USER_JOB_WRAPPER, the container runtime, and `condor_config_val -startd PREEMPT WANT_HOLD`."
        ),
        Advice(
            "Find the victims with `condor_history -constraint 'regexp(\"NODE\", LastRemoteHost)'`. Held jobs need "
            "`condor_release`; those that completed with an error must be submitted again."
        ),
        Advice(
            "Let a STARTD_CRON health check set an attribute that START requires, so that a bad node closes itself."
        ),
    ),
    checked="23.9.6 daemons; wordings from the source of 7.8 to 25.14",
    charts=(
        EventChart("Jobs that failed", "job_failed", "shadow"),
        EventChart("Jobs evicted", "job_evicted", "shadow"),
        EventChart("Jobs started", "job_offered", "shadow"),
    ),
)

RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(RUNBOOK,),
    triggers=(*ENDINGS, *outcomes.JOB_FAILED, *outcomes.SHADOW_FAILED),
    consults=(*JOINS, *outcomes.JOB_HELD),
    thresholds={"count": 8, "failing_share": 0.8, "short_run": 300, "jobs_for_critical": 500},
    lookback=HOUR,
    consequences=(
        Consequence(KIND, "hold_storm", "pool", when=_mostly_there),
        Consequence(KIND, "shadow_exception_storm", "pool", when=_mostly_there),
        Consequence(KIND, "credential_failures", "pool", when=_mostly_there),
    ),
    blind_spots=blind_spots,
)
