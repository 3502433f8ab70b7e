"""A black hole whose jobs seem to succeed: they end at once there, and take their time on the other nodes."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import compress, count, repeat
from operator import sub

from condor_triage.diagnosis.causes import Component, Layer
from condor_triage.diagnosis.evidence import duration, lines, measurement, plural
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins.access_points import AccessPoint, access_points, victims
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.rules.black_hole_node import KIND, close_and_inspect
from condor_triage.diagnosis.signatures.outcomes import JOB_ENDED, JOB_OFFERED
from condor_triage.diagnosis.spans.events import spans_at_rate
from condor_triage.diagnosis.spans.span import Span
from condor_triage.diagnosis.spans.storms import BURST, QUIET
from condor_triage.diagnosis.timeline import job_runs
from condor_triage.diagnosis.timeline.job_runs import cluster_of
from condor_triage.diagnosis.timeline.series import END_OF_TIME, Series
from condor_triage.diagnosis.view import View

MOSTLY = 0.9
"""Of the runs on the node must be instant, and of like runs elsewhere long."""
FEWEST_WITNESSES = 3
LOOKBACK = BURST + QUIET


def find(view: View) -> Iterator[Finding]:
    limits = view.thresholds
    instant = set(range(int(limits["instant_seconds"]) + 1))  # a rerun's length is negative
    # The proof is complete once the last instant run's witnesses have lived long enough, so the news must hold one.
    news = view.since + LOOKBACK - int(limits["long_seconds"] + limits["instant_seconds"])
    for point in access_points(view):
        recent = point.shadow[JOB_OFFERED].only("job").between(news)
        if not view.previous and instant.isdisjoint(_lengths(point, recent, news)):
            continue
        starts = point.events(JOB_OFFERED, view.since)
        lengths = _lengths(point, starts, view.since)
        by_node: dict[str, list[int]] = defaultdict(list)
        at_once = map(instant.__contains__, lengths)
        for node, time in compress(zip(starts.column("node"), starts.times, strict=True), at_once):
            by_node[node].append(time)
        for node, times in sorted(by_node.items()):
            if len(times) >= limits["count"]:
                swallowed = Series.of(times)
                for span in spans_at_rate(
                    swallowed, count=limits["count"], within=BURST, through=point.shadow.through, quiet=QUIET
                ):
                    yield from _tried(view, point, node, span, starts, lengths)


def _lengths(point: AccessPoint, starts: Series, since: int) -> list[int]:
    """The seconds from each start to its job's last end."""
    ends = point.shadow[JOB_ENDED].only("job").between(since)
    ended = dict(zip(ends.column("job"), ends.times, strict=True))
    ended.pop("", None)  # under syslog, lines do not say whose they are
    return list(map(sub, map(ended.get, starts.column("job"), repeat(END_OF_TIME)), starts.times))


def _tried(
    view: View, point: AccessPoint, node: str, span: Span[Series], starts: Series, lengths: list[int]
) -> Iterator[Finding]:
    """Only what starts elsewhere meanwhile is a witness: the last jobs of a cluster often find nothing left to do."""
    limits, first = view.thresholds, starts.count_rows(0, span.started - 1)
    during = starts.between(span.started, span.last_seen)
    here = list(map(node.__eq__, during.column("node")))
    if span.events.total() < MOSTLY * sum(here):
        return
    jobs = during.column("job")
    clusters = Counter(map(cluster_of, compress(jobs, here)))
    lost = {run.job for run in point.runs.between(span.started)}
    if sum(map(lost.__contains__, compress(jobs, here))) > sum(here) / 2:
        return  # the jobs fail, which is another rule's case
    long: list[tuple[int, str, str]] = []
    brief = 0
    for row, time, job, other in zip(count(first), during.times, jobs, during.column("node"), strict=False):
        if other != node and cluster_of(job) in clusters and job not in lost:
            brief += lengths[row] <= limits["instant_seconds"]
            if min(lengths[row], point.shadow.through - time) >= limits["long_seconds"]:
                long.append((time, other, cluster_of(job)))
    proven = sum(clusters[cluster] for cluster in {cluster for _, _, cluster in long})
    if len(long) < max(FEWEST_WITNESSES, MOSTLY * (len(long) + brief)) or proven < limits["count"]:
        return
    contrast = (
        f"jobs of the same clusters run for {duration(limits['long_seconds'])} or more on "
        f"{plural(len({other for _, other, _ in long}), 'other node')}"
    )
    total = plural(span.events.total(), "job")
    example = next(compress(jobs, here))
    yield Finding(
        kind=KIND,
        host=node,
        subject="startd",
        started=span.started,
        detected=max(span.detected, long[FEWEST_WITNESSES - 1][0] + int(limits["long_seconds"])),
        last_seen=span.last_seen,
        ended=span.ended,
        severity="warning",
        confidence="medium",
        summary=f"On {node}, {total} exited with status 0 as soon as they started; {contrast}.",
        layer=Layer.NODES,
        breaks=[Component(node, "startd")],
        culprits={"node": [node]},
        affected=victims(point.owners(compress(jobs, here))),
        evidence=[
            measurement(node, span.detected, f"{total} on {node} ended at once, such as job {example}"),
            *lines(point.shadow, during.where("node", node.__eq__)),
        ],
        advice=[
            f"These jobs count as completed: check the output of job {example}, and tell their owners.",
            *close_and_inspect([node], example),
        ],
        jobs_lost=span.events.total(),
    )


RULE = Rule(
    name="swallowed_jobs",
    find=find,
    triggers=(JOB_ENDED,),
    consults=job_runs.SIGNATURES,
    thresholds={"count": 20, "instant_seconds": 2, "long_seconds": 20},
    lookback=LOOKBACK,
    every=60,
)
