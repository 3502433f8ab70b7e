"""The moments at which work waited and nodes stood idle, yet nothing had started since the moment before."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import cache, partial
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

from condor_triage.diagnosis.evidence import user_name
from condor_triage.diagnosis.joins.access_points import AccessPoint
from condor_triage.diagnosis.signatures.negotiation import NEGOTIATING_WITH, REJECTED
from condor_triage.diagnosis.signatures.outcomes import JOB_ENDED
from condor_triage.diagnosis.spans import storms
from condor_triage.diagnosis.timeline import job_runs
from condor_triage.diagnosis.timeline.ad_history import AdHistory, AdSample
from condor_triage.diagnosis.timeline.nodes import Capacity
from condor_triage.diagnosis.timeline.series import END_OF_TIME, Series
from condor_triage.diagnosis.view import View
from condor_triage.logs.signature import Signature
from condor_triage.messages.queue import Verdict

BUSY_SHARE = 0.1
"""A pool with no more jobs running than this share of its nodes, or of what it ran before, stands idle."""
EMPTYING, ROOMY, SEVERAL_USERS = 0.5, 0.5, 3
"""Nearly as bad: only this share of its jobs is left, this share of its cores is free, and so many users get none."""
SHRUNK = 0.5
"""A pool with less than this share of the nodes that it had gets its nodes on demand."""
FILLED = 0.5
"""Jobs in the logs that held less of the slots do not show that the pool is idle once they have ended."""
RECENT_RUNS = 2 * storms.HOUR
"""The logs' account of which jobs have ended reaches back this far."""
EXPLAINED: tuple[Verdict, ...] = ("never_matches", "limited", "not_offered")
"""Verdicts on jobs that no working pool would start either."""
SLOTS_KNOWN = Signature(
    "slots_known",
    "Got ads: ",
    "Got ads: 14 public and 12 private",
    r"Got ads: \d+ public and (?P<slots>\d{1,9}) private",
    ("negotiator",),
    routine=True,
    quoted=False,
)
"""Each slot has a private ad, even one that a constraint hides from the negotiator."""
PREFETCH = Signature(
    "prefetch",
    "Starting prefetch negotiation for ",
    "Starting prefetch negotiation for alice@example.org.",
    r"Starting prefetch negotiation for (?P<submitter>[^ ]{1,200})\.",
    ("negotiator",),
    routine=True,
    quoted=False,
)
MATCHED = Signature(
    "matched",
    "Successfully matched with ",
    "      Successfully matched with slot1@ep1.example.org",
    "",
    ("negotiator",),
    routine=True,
    quoted=False,
)
SIGNATURES = (*job_runs.SIGNATURES, JOB_ENDED, SLOTS_KNOWN, PREFETCH, NEGOTIATING_WITH, REJECTED, MATCHED)


class Standstill(NamedTuple):
    """At one moment. Logs alone tell only the slots."""

    slots: int = 0
    waiting: int = 0
    running: int = 0
    capacity: Capacity | None = None
    hosts: tuple[str, ...] = ()


Readings = Iterator[tuple[int, Standstill | None]]


def has_ads(view: View) -> bool:
    return bool(view.ads("Scheduler") and view.timeline.nodes.capacity)


def readings(view: View, points: list[AccessPoint]) -> Readings:
    """At each poll, or without ads at each negotiation cycle; None while work flows or none waits."""
    return _from_ads(view, points) if has_ads(view) else _from_logs(view, points)


def _from_ads(view: View, points: list[AccessPoint]) -> Readings:
    history, schedds = view.timeline.nodes.capacity, view.ads("Scheduler")
    first = max(bisect_right(history, view.since, key=attrgetter("at")) - 1, 0)
    largest = cache(lambda: max(map(attrgetter("nodes"), history)))
    for before, now in pairwise(history[first:]):
        quiet = not any(point.starts(before.at + 1, now.at) for point in points)
        steady = quiet and SHRUNK * largest() <= now.nodes <= before.nodes and now.nodes > now.leaving
        yield now.at, _standstill(view, schedds, before, now) if steady else None


def served_at(histories: list[AdHistory], time: int) -> list[tuple[AdHistory, AdSample]]:
    return [(ads, sample) for ads in histories if (sample := ads.at(time)) and sample.last_served >= time]


def total(served: list[tuple[AdHistory, AdSample]], attribute: str) -> int:
    return int(sum(sample.number(attribute) or 0 for _, sample in served))


def _standstill(view: View, schedds: list[AdHistory], before: Capacity, now: Capacity) -> Standstill | None:
    served = served_at(schedds, now.at)
    # A limit of 0 is how a schedd is emptied on purpose.
    asking = [(ads, ad) for ads, ad in served if ad.number("TotalIdleJobs") and ad.number("MaxJobsRunning") != 0]
    waiting, running = total(asking, "TotalIdleJobs") - _explained(view, now.at), total(served, "TotalRunningJobs")
    if waiting <= 0 or not all("TotalRunningJobs" in ad.attributes for _, ad in served):
        return None
    if total(served, "JobsStarted") > total(served_at(schedds, before.at), "JobsStarted"):
        return None
    few = BUSY_SHARE * (now.nodes - now.leaving)
    if running > few and now.free_cpus < ROOMY * now.cpus:
        return None
    submitters = served_at(view.ads("Submitter"), now.at)
    # Jobs that flock here show only in their Submitter ads.
    idle = running <= few and (now.free_cpus >= ROOMY * now.cpus or total(submitters, "RunningJobs") <= few)
    if not (idle or _goes_on(view, now.at) or _is_emptying(schedds, submitters, running, now.at)):
        return None
    return Standstill(0, waiting, running, now, tuple(ads.host for ads, _ in asking))


def _goes_on(view: View, time: int) -> bool:
    """A standstill can outlast what is kept of the time before it."""
    return any(old.ended is None and old.detected <= time for old in view.previous)


def _is_emptying(schedds: list[AdHistory], users: list[tuple[AdHistory, AdSample]], running: int, time: int) -> bool:
    """Long jobs still run, but most have ended, and the room that they left suits none of several users."""
    shut_out = sum(bool(ad.number("IdleJobs")) and not ad.number("RunningJobs") for _, ad in users)
    recent = (ads.between(time - RECENT_RUNS, time) for ads in schedds)
    return shut_out >= SEVERAL_USERS and running <= EMPTYING * sum(
        _peak(samples, "TotalRunningJobs") for samples in recent
    )


def _peak(samples: list[AdSample], attribute: str) -> float:
    return max((sample.number(attribute) or 0 for sample in samples), default=0)


def _explained(view: View, time: int) -> int:
    """The queue is looked at seldom, so the next look counts as much as the last."""
    explained = 0
    for queue in view.timeline.queues.values():
        place = bisect_right(queue.looks, time, key=attrgetter("at"))
        looks = queue.looks[max(place - 1, 0) : place + 1]
        explained += max((sum(look.totals.get(verdict, 0) for verdict in EXPLAINED) for look in looks), default=0)
    return explained


def _from_logs(view: View, points: list[AccessPoint]) -> Readings:
    """A cycle that matches none of those who ask, when the jobs that filled the pool have ended."""
    negotiators = view.logs("negotiator")
    if not points or not all(point.shadow.first for point in points):
        return
    cycles = storms.merged(negotiators, SLOTS_KNOWN.name, view.since)
    ends_after, seconds = cache(partial(_ends_of_running, points)), int(view.thresholds["seconds"])
    last = following = 0
    for (start, slots), (end, _) in pairwise(zip(cycles.times, map(int, cycles.column("slots")), strict=True)):
        reading = None
        if end >= following:  # until then, starts are known to follow each other closely
            last = max(point.last_start(end) for point in points)
            following = max(point.last_start(last + seconds) for point in points)
        paused = following == last and last + seconds <= cycles.times[-1]
        if paused and slots and not any(log[MATCHED].count(start, end) for log in negotiators):
            users = len(asking(view, start, end))
            ends = ends_after(last) if users else []
            running = len(ends) - bisect_right(ends, start)
            emptied = running <= (EMPTYING if users >= SEVERAL_USERS else BUSY_SHARE) * len(ends)
            if (emptied and len(ends) >= FILLED * slots) or (users and _goes_on(view, start)):
                reading = Standstill(slots)
        yield start, reading


def asking(view: View, start: int, end: int) -> set[str]:
    """The users for whom the negotiator looked for slots."""
    logs = view.logs("negotiator")
    events = (log.events(PREFETCH, NEGOTIATING_WITH, REJECTED, start=start, end=end) for log in logs)
    return {user_name(submitter) for series in events for submitter in set(series.column("submitter"))}


def _runs(events: Series) -> Iterator[tuple[str, str]]:
    return zip(events.column("job"), events.column("pid"), strict=True)


def _ends_of_running(points: list[AccessPoint], last_start: int) -> list[int]:
    """When each of the jobs ended that were running as the last one started."""
    ends: list[int] = []
    for point in points:
        since = last_start - RECENT_RUNS
        done = point.events(JOB_ENDED, since)
        ended = dict(zip(_runs(done), done.times, strict=True))
        ended |= {(run.job, run.pid): run.ended for run in point.runs.between(since)}
        ends += (ended.get(run, END_OF_TIME) for run in _runs(point.started(since, last_start)))
    return sorted(end for end in ends if end >= last_start)
