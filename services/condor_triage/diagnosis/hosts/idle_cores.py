"""Cores that stand idle while jobs wait. Just after a change, that is news sooner than it otherwise would be."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, pairwise
from typing import NamedTuple

from condor_triage.diagnosis.causes import Component, Layer, needed_to_start_jobs
from condor_triage.diagnosis.evidence import duration, measurement, plural
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.hosts.bad_configuration import KIND
from condor_triage.diagnosis.signatures.jobs import SHADOW_STARTED
from condor_triage.diagnosis.signatures.negotiation import CYCLE_STARTED
from condor_triage.diagnosis.timeline.ad_history import AdHistory
from condor_triage.diagnosis.timers import NEGOTIATOR_INTERVAL
from condor_triage.diagnosis.view import View, same_host

IDLE, STARTED = "TotalIdleJobs", "JobsStarted"
REFUSING = "nodes_refuse_jobs"
CYCLES = 1.25
"""Jobs have waited too long once a whole negotiation cycle has surely passed them by."""
UNUSED_CYCLES = 4
FREE_SHARE, FREE_NODES = 0.25, 3
"""This share of the cores, or this many nodes' worth."""
PASSED_OVER = 10
"""Starts on other nodes, after which it is no chance that a free node got none."""
BEFORE = 600
"""The past against which a standstill is compared."""


class CoreCount(NamedTuple):
    at: int
    counted: int
    idle: int
    """The idle jobs that the schedd last counted, and those less the starts since."""
    free_cpus: int
    cpus: int
    nodes: int

    @property
    def roomy(self) -> bool:
        """More cores are free than the scraps that a full pool leaves."""
        return self.free_cpus >= max(self.cpus * min(FREE_SHARE, FREE_NODES / max(self.nodes, 1)), 1)

    @property
    def wasteful(self) -> bool:
        return self.idle > 0 and self.roomy


def idle_cores(view: View, changed: list[str]) -> Iterator[Finding]:
    """`changed` names the hosts whose settings did."""
    waiting: list[int] = []
    for ads in view.ads("Scheduler"):
        starts, through = _starts(view, ads)
        looks = _looks(view, ads, starts, through)
        waiting += [look.at for look in looks if look.idle]
        yield from _standstills(view, ads.host, looks, starts)
        yield from _unused_cores(view, ads.host, looks)
    yield from _idle_nodes(view, changed, sorted(waiting))


def _looks(view: View, ads: AdHistory, starts: list[int], through: int) -> list[CoreCount]:
    """A schedd counts its jobs only when it sends its ad, however often it is asked. Some have started since."""
    listings, sent = view.timeline.nodes.capacity, [sample for sample in ads.samples if not sample.direct]
    listed, counted = [listing.at for listing in listings], [sample.heard for sample in sent]
    looks = []
    for at in sorted({*listed, *(sample.heard for sample in ads.samples)}):
        if (
            view.since - BEFORE <= at <= through
            and (pools := bisect_right(listed, at))
            and (counts := bisect_right(counted, at))
        ):
            pool, sample = listings[pools - 1], sent[counts - 1]
            count = int(sample.number(IDLE) or 0)
            idle = count - (bisect_right(starts, at) - bisect_left(starts, sample.heard))
            looks.append(CoreCount(at, count, max(idle, 0), pool.free_cpus, pool.cpus, pool.nodes))
    return looks


def _before(looks: list[CoreCount], first: CoreCount) -> list[CoreCount]:
    return [look for look in looks if first.at - BEFORE <= look.at < first.at]


def _standstills(view: View, host: str, looks: list[CoreCount], starts: list[int]) -> Iterator[Finding]:
    for (wasteful, started), group in groupby(looks, lambda look: (look.wasteful, bisect_right(starts, look.at))):
        run = list(group)
        first, last = run[0], run[-1]
        if not (wasteful and started and first.at >= view.since):
            continue
        patience = round(max(view.thresholds["seconds"], CYCLES * _cycle(view, first.at)))
        # Jobs that can run nowhere always wait beside free cores. Then only more of them are news.
        background = min(look.counted if look.roomy else 0 for look in (*_before(looks, first), first))
        if proof := next((look for look in run if look.at - first.at >= patience and look.idle > background), None):
            summary = (
                f"No job has started on {host} for {duration(last.at - starts[started - 1])}, though {_waste(last)}."
            )
            yield _finding("no_jobs_start", host, run, proof, last is looks[-1], summary, patience)


def _unused_cores(view: View, host: str, looks: list[CoreCount]) -> Iterator[Finding]:
    """Jobs still start, but a pool that used to fill no longer does."""
    for wasteful, group in groupby(looks, lambda look: look.wasteful and look.idle >= look.free_cpus):
        run = list(group)
        first, cycle = run[0], _cycle(view, run[0].at)
        if (
            wasteful
            and first.at >= view.since
            and any(look.idle and not look.wasteful for look in _before(looks, first))
        ):
            patience = max(view.thresholds["unused_seconds"], UNUSED_CYCLES * cycle)
            if proof := next((look for look in run if look.at - first.at >= patience), None):
                summary = f"For {duration(run[-1].at - first.at)} the pool has not filled: {_waste(run[-1])}."
                yield _finding(KIND, host, run, proof, run[-1] is looks[-1], summary, cycle)


def _waste(look: CoreCount) -> str:
    return f"{plural(look.idle, 'job waits', 'jobs wait')} beside {plural(look.free_cpus, 'free core')}"


def _finding(
    kind: str, host: str, run: list[CoreCount], proof: CoreCount, lasts: bool, summary: str, doubt: int
) -> Finding:
    return Finding(
        kind=kind,
        host=host,
        subject="schedd",
        started=run[0].at,
        started_within=doubt,
        detected=proof.at,
        last_seen=run[-1].at,
        ended=None if lasts else run[-1].at,
        severity="warning",
        confidence="medium",
        summary=summary,
        layer=Layer.BACKSTOP,
        needs=needed_to_start_jobs(host),
        evidence=[measurement(host, run[-1].at, summary)],
    )


def _starts(view: View, ads: AdHistory) -> tuple[list[int], int]:
    """When a schedd started jobs, and how far that is known."""
    logs = [log for log in view.logs("schedd") if same_host(log.host, ads.host)]
    if logs:
        return sorted(time for log in logs for time in log[SHADOW_STARTED].times), min(log.through for log in logs)
    times = [after.heard for before, after in pairwise(ads.samples) if after.number(STARTED) != before.number(STARTED)]
    return times, ads.samples[-1].heard


def _cycle(view: View, before: int) -> int:
    times = [log[CYCLE_STARTED].between(before - 2 * BEFORE, before).times for log in view.logs("negotiator")]
    return max((later - earlier for each in times for earlier, later in pairwise(each)), default=NEGOTIATOR_INTERVAL)


def _idle_nodes(view: View, changed: list[str], waiting: list[int]) -> Iterator[Finding]:
    """A node that used to get jobs is empty, and the jobs that wait go to others."""
    last_on: dict[str, int] = {}
    series = [log[SHADOW_STARTED].between(view.since - BEFORE) for log in view.logs("schedd")]
    for time, name in (row for each in series for row in zip(each.times, each.column("node"), strict=True)):
        last_on[name] = max(time, last_on.get(name, 0))
    earlier = {old.host: old for old in view.previous if old.kind == REFUSING}
    for name in changed:
        node, last, old = view.timeline.nodes.present.get(name), last_on.get(name, 0), earlier.get(name)
        if old and (old.ended or last > old.started):
            yield replace(old, ended=old.ended or last)
        elif node and last and waiting and node.free_cpus == node.cpus and not node.leaving:
            patience = max(view.thresholds["unused_seconds"], UNUSED_CYCLES * _cycle(view, last))
            since = waiting[bisect_left(waiting, last) :] or [last]
            elsewhere = sum(each.count(since[0], since[-1]) for each in series)
            proof = next((at for at in since if at - since[0] >= patience), None)
            if proof and elsewhere >= PASSED_OVER:
                summary = (
                    f"{name} has had no job for {duration(since[-1] - last)} and stands empty, while jobs wait and "
                    f"{elsewhere:,} started on other nodes."
                )
                yield Finding(
                    kind=REFUSING,
                    host=name,
                    subject="startd",
                    started=last,
                    started_within=round(patience),
                    detected=proof,
                    last_seen=since[-1],
                    ended=None,
                    severity="info",
                    confidence="medium",
                    summary=summary,
                    layer=Layer.NODES,
                    needs=[Component(name, "startd")],
                    culprits={"node": [name]},
                    evidence=[measurement(name, since[-1], summary)],
                )
