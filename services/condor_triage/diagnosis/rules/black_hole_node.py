"""A node that keeps taking jobs and ruins them at once, while the same work runs well elsewhere."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, compress, groupby, product
from operator import attrgetter
from shlex import quote
from statistics import median_low

from condor_triage.diagnosis.causes import Component, Layer, disk
from condor_triage.diagnosis.evidence import duration, measurement, plural
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins import lives
from condor_triage.diagnosis.joins.access_points import AccessPoint, access_points, ended_in, ranked, victims
from condor_triage.diagnosis.joins.like_work import LikeWork
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import Advice, EventChart, Runbook
from condor_triage.diagnosis.spans.span import Span, group_by_gaps
from condor_triage.diagnosis.spans.storms import HOUR, Bar, storms
from condor_triage.diagnosis.timeline import job_runs
from condor_triage.diagnosis.timeline.job_runs import LOG_SKEW, Ending, Run, cluster_of
from condor_triage.diagnosis.timeline.series import Series
from condor_triage.diagnosis.timers import NEGOTIATOR_INTERVAL, POLLING_INTERVAL
from condor_triage.diagnosis.view import View
from condor_triage.logs.signature import Signature

KIND = "black_hole_node"
MANY_NODES, TOGETHER = 4, 600
"""This many that go bad within this time of each other share a cause. Fewer do if it is in one negotiation cycle."""
RETRIAL = 120
"""How long a failure stays news, while runs elsewhere prove themselves."""
JUST_BEFORE = 30
"""Seconds before a loss in which a busy node that is well starts several jobs."""
STREAK_SHARE = 0.75
"""Of a node's runs in a row, to be worth a closer look."""
TAKEN_SINCE = 0.5
"""Of the runs that it takes, the share that must have started after the first was lost."""
QUOTED, NAMED = 4, 8
"""Lines of each sort in the evidence, and nodes in the advice."""
FEWEST_MOMENTS = 3
"""Runs that end in fewer different seconds went down together."""
AS_IT_STARTS = POLLING_INTERVAL + 1
"""A failing starter, or a policy that no job can meet, has struck by then."""
WAVE, EVICTION_WAVES = 5, 5
"""Drains and condor_vacate evict in waves. Unless it strikes as jobs start, it takes this many to blame the node."""
SENT_BACK = (Ending.EVICTED, Ending.RETURNED)
AGE_SPREAD = 0.25
"""How far from the typical one the lengths of runs can be that one cause cut short."""
FEWEST_PROOFS = 3
"""Lost runs whose own cluster runs well elsewhere, or that are not of the worst-hit user."""
WORDS = {
    Ending.RETURNED: "could not be run",
    Ending.EVICTED: "were evicted",
    Ending.REQUEUED: "failed and were put back in the queue",
    Ending.REFUSED: "were refused",
    Ending.EXCEPTION: "ended in an exception",
    Ending.STARTER_LOST: "lost their starter",
    Ending.STARTER_ERROR: "could not be started",
    Ending.HELD: "were held",
}
VACATE_ORDERED = tuple(
    Signature("vacate_ordered", anchor, example, daemons=("startd",), routine=True)
    for anchor, example in (
        ("State change: received VACATE_", "State change: received VACATE_ALL_FAST command"),
        ("Processing drain request from ", "Processing drain request from <192.0.2.1:40123>"),
    )
)
_ended, _node = attrgetter("ended"), attrgetter("node")
WorkOf = Callable[[str, str, int], LikeWork]
"""By an access point's host and instance, from so long before the first suspect's onset."""


@dataclass
class Suspect:
    node: str
    span: Span[Series]
    lost: list[tuple[AccessPoint, list[Run]]]
    loses_all: bool
    good_nodes: int = 0

    @property
    def runs(self) -> list[Run]:
        return [run for _, runs in self.lost for run in runs]

    @property
    def owners(self) -> Counter[str]:
        return sum((point.owners(run.job for run in runs) for point, runs in self.lost), Counter())


def find(view: View) -> Iterator[Finding]:
    points = access_points(view)
    # A node that was cleared before needs no second trial until something new is known of it.
    losses = Counter(map(_node, chain.from_iterable(point.runs.between(view.since) for point in points)))
    nodes = {node for point in points for node in _on_losing_streaks(point, losses, view)}
    nodes.update(node for old in view.previous for node in old.culprits["node"])
    if not nodes or all(len(point.nodes_at_work(0)) < 2 for point in points):  # it takes another to compare with
        return
    lost: dict[str, list[tuple[AccessPoint, list[Run]]]] = defaultdict(list)
    for point in points:
        runs = sorted((run for run in _lost_early(point, view, view.since) if run.node in nodes), key=_node)
        for node, own in groupby(runs, _node):
            lost[node].append((point, list(own)))
    through = max(point.through for point in points)
    suspects = [suspect for node in sorted(lost) for suspect in _suspects(node, lost[node], through, view)]
    names = {suspect.node for suspect in suspects}

    @cache
    def like_work(host: str, instance: str, back: int) -> LikeWork:
        point = next(point for point in points if (point.host, point.instance) == (host, instance))
        since = min(map(_onset, suspects)) - back
        return LikeWork(point, _lost_early(point, view, since), since)

    guilty = [suspect for suspect in suspects if _is_to_blame(suspect, names, view, like_work)]
    for group in group_by_gaps(guilty, TOGETHER, _onset):
        many = len({suspect.node for suspect in group}) >= MANY_NODES
        for part in [group] if many else group_by_gaps(group, NEGOTIATOR_INTERVAL, _onset):
            yield _finding(part, view)


def _onset(suspect: Suspect) -> int:
    return suspect.span.started


def _lost_early(point: AccessPoint, view: View, since: int) -> list[Run]:
    short = view.thresholds["short_run"]
    return [run for run in point.lost(since) if run.ended_within(short)]


def _on_losing_streaks(point: AccessPoint, losses: Counter[str], view: View) -> set[str]:
    """Nodes that lately lost a job, and most of those before it. This runs all day, so it reads only the news."""
    news, least = view.since + HOUR - RETRIAL, round(view.thresholds["count"])
    since = news - int(view.thresholds["short_run"])
    nodes = {run.node for run in point.lost(news) if run.node and losses[run.node] >= least}
    recent = [run for run in _lost_early(point, view, since) if run.node in nodes] if nodes else []
    if not recent:
        return set()
    lost, started = {(run.job, run.node) for run in recent}, [run.started or 0 for run in recent]
    # The good starts just before the first loss mostly clear a node already.
    for start in (max(min(started) - JUST_BEFORE, since), since):
        if nodes:
            nodes = _with_streaks(nodes, point.started(start, max(started) + LOG_SKEW), lost, least)
    return nodes


def _with_streaks(nodes: set[str], starts: Series, lost: set[tuple[str, str]], least: int) -> set[str]:
    """A node's first few starts count too, since the streak may have begun earlier."""
    undecided: dict[str, list[bool]] = {node: [] for node in nodes}
    where = starts.column("node")
    for job, node in compress(zip(starts.column("job"), where, strict=True), map(undecided.__contains__, where)):
        (flags := undecided[node]).append((job, node) in lost)
        if flags[-1] and sum(last := flags[-least:]) >= STREAK_SHARE * len(last):
            del undecided[node]  # so its further starts are passed over
    return nodes - undecided.keys()


def _suspects(node: str, own: list[tuple[AccessPoint, list[Run]]], through: int, view: View) -> Iterator[Suspect]:
    """Each time in which the node lost most of what it started, and went on taking more."""
    least = view.thresholds["count"]
    if sum(len(runs) for _, runs in own) < least:
        return
    if view.logs("master", "startd", host=node):
        own = [(point, [run for run in runs if not _ordered_on_the_node(run, view)]) for point, runs in own]
    for span in storms(Series.of(run.ended for _, runs in own for run in runs), Bar(least, least), through):
        during = [(point, found) for point, runs in own if (found := ended_in(runs, span))]
        runs = [run for _, found in during for run in found]
        last_start = max(run.started or 0 for run in runs)
        again = sum((run.started or 0) >= span.started for run in runs)
        later = sum(point.started(span.started, last_start).column("node").count(node) for point in access_points(view))
        if again >= max(TAKEN_SINCE * least, view.thresholds["failing_share"] * later) and not _came_in_waves(runs):
            yield Suspect(node, span, during, again >= later)


def _ordered_on_the_node(run: Run, view: View) -> bool:
    logs = view.logs("startd", host=run.node) if run.ending in SENT_BACK else []
    vacated = any(log[VACATE_ORDERED[0]].count(run.started or 0, run.ended + LOG_SKEW) for log in logs)
    return vacated or lives.stopped_at(view, run.node, "startd", run.ended) is not None


def _came_in_waves(runs: list[Run]) -> bool:
    """The node's own policy or fault strikes each job at about the same age. Orders strike at any."""
    if len(set(map(_ended, runs))) < FEWEST_MOMENTS:
        return True
    if _commonest(runs).ending not in SENT_BACK:
        return False
    evicted = [run for run in runs if run.ending in SENT_BACK]
    age, waves = _typical_length(evicted), len(group_by_gaps(map(_ended, evicted), WAVE, int))
    same_age = sum(abs(run.length - age) <= max(WAVE, AGE_SPREAD * age) for run in evicted)
    return same_age < STREAK_SHARE * len(evicted) or (age > AS_IT_STARTS and waves < EVICTION_WAVES)


def _is_to_blame(suspect: Suspect, suspects: Set[str], view: View, like_work: WorkOf) -> bool:
    least, runs = view.thresholds["count"], suspect.runs
    blamed = proven = clusters_blamed = 0
    owners: Counter[str] = Counter()
    typical = _commonest(runs).ending
    for point, all_lost in suspect.lost:
        # What was lost in another way, as to a drain or by its own fault, proves nothing about this one.
        lost = [run for run in all_lost if run.ending == typical]
        verdicts = _elsewhere(point, suspect, suspects, like_work, Counter(cluster_of(run.job) for run in lost))
        for cluster, count, good_nodes, by_own_cluster in verdicts:
            blamed, clusters_blamed, proven = blamed + count, clusters_blamed + 1, proven + count * by_own_cluster
            owners[point.owner(cluster)] += count
            suspect.good_nodes = max(suspect.good_nodes, good_nodes)
    # One user's broken cluster can churn on a single claim while that user's other work runs well.
    of_others = blamed - max(owners.values(), default=0)
    convincing = max(proven, of_others) >= FEWEST_PROOFS or (clusters_blamed >= least and suspect.loses_all)
    # A fast one swallows whole clusters, which then have no run elsewhere to speak against it.
    return convincing and blamed >= (least if suspect.loses_all else max(least, len(runs) / 2))


def _elsewhere(
    point: AccessPoint, suspect: Suspect, suspects: Set[str], like_work: WorkOf, clusters: Counter[str]
) -> Iterator[tuple[str, int, int, bool]]:
    """The clusters whose like runs well elsewhere: with their lost runs, the good nodes, and if it is themselves."""
    runs = suspect.runs
    # A run has gone well once it has outlived a typical failure twice over.
    settled = (point.shadow.through or point.through) - 2 * _typical_length(runs) - WAVE
    work, start, end = partial(like_work, point.host, point.instance), suspect.span.started, suspect.span.last_seen
    if work(LOG_SKEW).is_everywhere(_commonest(runs), suspect.node, start - LOG_SKEW, end):
        return
    for cluster, count in clusters.items():
        # In a pool full of long jobs nothing starts anywhere else for hours, and the past must do.
        for back, own in product((LOG_SKEW, job_runs.KEPT), (True, False)):
            tally = work(back).tally(cluster, not own, start - back, end, settled)
            if (good_nodes := tally.good_nodes(suspect.node, suspects)) is not None:
                if good_nodes:
                    yield cluster, count, good_nodes, own
                break


def _typical_length(runs: list[Run]) -> int:
    return median_low(run.length for run in runs)


def _words(run: Run) -> str:
    return WORDS.get(run.ending) or run.detail


def _commonest(runs: list[Run]) -> Run:
    words = ranked(Counter(map(_words, runs)))[:1]
    return next((run for run in runs if _words(run) in words), runs[0])


def _finding(group: list[Suspect], view: View) -> Finding:
    runs = [run for suspect in group for run in suspect.runs]
    nodes = ranked(Counter(run.node for run in runs))
    top = next(suspect for suspect in group if suspect.node == nodes[0])
    last_seen = max(suspect.span.last_seen for suspect in group)
    where = nodes[0] + (f" and {plural(len(nodes) - 1, 'other node')}" if nodes[1:] else "")
    jobs: dict[str, set[str]] = defaultdict(set)
    for point, lost in (item for suspect in group for item in suspect.lost):
        jobs[point.host].update(run.job for run in lost)
    count, typical = sum(map(len, jobs.values())), _commonest(runs)
    contrast = f"the same work runs well on {plural(top.good_nodes, 'other node')}"
    return Finding(
        kind=KIND,
        host=group[0].node,
        subject="startd",
        started=group[0].span.started,
        detected=min(suspect.span.detected for suspect in group),
        last_seen=last_seen,
        ended=None if any(suspect.span.ended is None for suspect in group) else last_seen,
        severity="critical" if count >= view.thresholds["jobs_for_critical"] else "warning",
        confidence="high" if top.good_nodes > 1 or len(top.owners) > 1 else "medium",
        summary=f"On {where}, {plural(count, 'job')} {_words(typical)}"
        + (f" ({len(runs):,} times in all)" if len(runs) > count else "")
        + f", typically {duration(max(_typical_length(runs), 1))} after starting; {contrast}.",
        layer=Layer.NODES,
        breaks=[Component(node, "startd") for node in nodes],
        needs=[] if nodes[1:] else [Component(nodes[0], "startd"), disk(nodes[0])],
        culprits={"node": nodes},
        affected=victims(sum((suspect.owners for suspect in group), Counter())),
        evidence=[
            *(line for point, lost in top.lost for line in point.lines_of(reversed(job_runs.ENDINGS), lost)[:QUOTED]),
            *(
                measurement(
                    item.node,
                    item.span.detected,
                    f"{plural(len(item.runs), 'run')} on {item.node} ended early, such as job {item.runs[0].job}",
                )
                for item in group[:QUOTED]
            ),
        ],
        ruled_out=dict.fromkeys(("hold_storm", "shadow_exception_storm"), f"The jobs are not at fault: {contrast}."),
        advice=[*close_and_inspect(nodes, typical.job), *_about_the_jobs(nodes[0], typical)],
        jobs_lost=count,
    )


def close_and_inspect(nodes: list[str], job: str) -> list[str]:
    names = " ".join(f"-name {quote(node)}" for node in nodes[:NAMED])
    return [
        f"Stop it from taking more jobs: `condor_off -peaceful -startd {names}`. Jobs that run there may finish.",
        f"On {nodes[0]}, look for job {job} in StartLog and StarterLog.slot*, and compare EXECUTE, mounts, the user "
        "directory, USER_JOB_WRAPPER and `condor_config_val -startd PREEMPT WANT_HOLD` with a good node's.",
    ]


def _about_the_jobs(node: str, run: Run) -> list[str]:
    ran_there = quote(f'stringListMember({json.dumps(node)}, LastRemoteHost, "@")')
    if run.ending == Ending.HELD:
        return [f"Then free the jobs that it held: `condor_release -constraint {ran_there}`."]
    if run.ending == Ending.FAILED:
        return [f"These jobs left the queue, and must be submitted again: `condor_history -constraint {ran_there}`."]
    if run.ending == Ending.EVICTED:
        return [f"A starter that fails is logged as an eviction: `condor_q {run.job} -af VacateReason` may say why."]
    return []


def blind_spots(view: View) -> dict[str, str]:
    if view.logs("shadow"):
        return {}
    return {KIND: "Needs an access point's ShadowLog: no other log or ad says how each job ended on which node."}


RUNBOOK = Runbook(
    kind=KIND,
    title="A node ruins the jobs that it takes",
    meaning="One node fails, holds, refuses or evicts jobs within moments. As it is always free again, it is offered "
    "more, and can work through a whole queue.",
    signs="In ShadowLog, at least 8 runs on one node within an hour that end badly within five minutes, and that are "
    "most of what it starts, while jobs of the same cluster or user run well on other nodes. SchedLog adds the users. "
    "Or 20 jobs in five minutes that exit 0 at once there, while others of their clusters start elsewhere and run.",
    look_alikes="Jobs that fail on every node, or that can only run on one, are their owner's problem. A node that is "
    "drained or lost evicts its jobs once and takes no more. Jobs that are removed or vacated by hand do not count. "
    "Short jobs are short on every node.",
    advice=(
        Advice("On the node, read StartLog and the newest StarterLog.slot*: the starter says why each job ended."),
        Advice(
            "Check what differs from its neighbours: a full or read-only EXECUTE, a missing mount or software area, "
            "USER_JOB_WRAPPER, the container runtime, and `condor_config_val -startd PREEMPT WANT_HOLD`."
        ),
        Advice(
            "Find the victims with `condor_history -constraint 'regexp(\"NODE\", LastRemoteHost)'`. Held jobs must "
            "be released; those that completed with an error must be submitted again."
        ),
        Advice(
            "Let a STARTD_CRON health check set an attribute that START requires, so that a bad node closes itself."
        ),
    ),
    do_not="Do not release or resubmit the jobs before the node is closed: it would take them again.",
    checked="23.9.6 and 25.14.1 daemons; wordings from the source of 7.8 to 25.14",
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
    triggers=job_runs.ENDING_SIGNATURES,
    consults=(*VACATE_ORDERED, *job_runs.SIGNATURES, *lives.SIGNATURES),
    thresholds={"count": 8, "failing_share": 0.8, "short_run": 300, "jobs_for_critical": 500},
    lookback=HOUR,
    blind_spots=blind_spots,
)
