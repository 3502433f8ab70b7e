"""Work waits and nodes stand idle, yet nothing starts: the backstop for faults that no other rule knows."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from math import ceil
from operator import attrgetter
from typing import Any, NamedTuple

from condor_triage.diagnosis.causes import ANY, Layer, jobs_of, needed_to_start_jobs
from condor_triage.diagnosis.evidence import duration, lines, measurement, plural, user_name
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins import lives
from condor_triage.diagnosis.joins.access_points import AccessPoint, access_points, victims
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import AdChart, Advice, EventChart, Runbook
from condor_triage.diagnosis.signatures.negotiation import REJECTED
from condor_triage.diagnosis.signatures.outcomes import JOB_ENDED, JOB_OFFERED
from condor_triage.diagnosis.spans import storms
from condor_triage.diagnosis.spans.readings import lasted, spans_of_readings
from condor_triage.diagnosis.spans.span import Span
from condor_triage.diagnosis.timeline import job_runs
from condor_triage.diagnosis.timeline.ad_history import AdHistory, AdSample
from condor_triage.diagnosis.timeline.lives import Stop
from condor_triage.diagnosis.timeline.nodes import Capacity
from condor_triage.diagnosis.timeline.pool import POLL
from condor_triage.diagnosis.timeline.series import END_OF_TIME, Series
from condor_triage.diagnosis.timers import AD_DELAY
from condor_triage.diagnosis.view import View, same_host
from condor_triage.logs.signature import Signature
from condor_triage.messages.queue import Verdict

KIND = "no_jobs_start"
BUSY_SHARE = 0.1
"""A pool with no more jobs running than this share of its nodes, or of what it ran before, stands idle."""
SEVERAL_USERS = 3
RECENT_RUNS = 2 * storms.HOUR
"""The logs' account of which jobs have ended reaches back this far."""
EXPLAINED: tuple[Verdict, ...] = ("never_matches", "limited", "not_offered")
"""Verdicts on jobs that no working pool would start either."""
SLOTS_SEEN = Signature(
    "slots_seen",
    "Public ads include ",
    "Public ads include 2 submitter, 12 startd",
    r"Public ads include \d+ submitter, (?P<slots>\d{1,9}) startd",
    ("negotiator",),
    routine=True,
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


class Standstill(NamedTuple):
    """At one moment. Logs alone tell only the slots."""

    slots: int = 0
    waiting: int = 0
    running: int = 0
    capacity: Capacity | None = None
    hosts: tuple[str, ...] = ()


Readings = Iterator[tuple[int, Standstill | None]]


def find(view: View) -> Iterator[Finding]:
    points = access_points(view)
    by_ads = bool(view.ads("Scheduler") and view.timeline.nodes.capacity)
    readings = list(_from_ads(view, points) if by_ads else _from_logs(view, points))
    if not any(reading for _, reading in readings):
        return
    stops = [stop for stop in lives.stops(view) if stop.daemon in ("negotiator", "collector", "schedd")]
    excused = (
        (time, None if reading and any(_is_down(stop, reading, time) for stop in stops) else reading)
        for time, reading in readings
    )
    through = max([view.timeline.nodes.listed_at, *(log.through for log in view.logs("negotiator"))])
    for span in spans_of_readings(excused, through):
        if detected := lasted(span, view.thresholds["seconds"]):
            yield _finding(span, detected, points, view)


def _is_down(stop: Stop, reading: Standstill, time: int) -> bool:
    matters = stop.daemon != "schedd" or all(same_host(stop.host, host) for host in reading.hosts)
    return matters and stop.asked <= time <= (stop.back or END_OF_TIME)


def _from_ads(view: View, points: list[AccessPoint]) -> Readings:
    history, schedds = view.timeline.nodes.capacity, view.ads("Scheduler")
    first = max(bisect_right(history, view.since, key=attrgetter("at")) - 1, 0)
    largest = max(item.nodes for item in history)
    for before, now in pairwise(history[first:]):
        # A pool that has shrunk to a few nodes, or is growing, gets its nodes on demand.
        steady = largest / 2 <= now.nodes <= before.nodes and now.nodes > now.leaving
        quiet = steady and not any(point.starts(before.at + 1, now.at) for point in points)
        yield now.at, _standstill(view, schedds, before, now) if quiet else None


def _served(histories: list[AdHistory], time: int) -> list[tuple[AdHistory, AdSample]]:
    return [(ads, sample) for ads in histories if (sample := ads.at(time)) and sample.last_served >= time]


def _sum(served: list[tuple[AdHistory, AdSample]], attribute: str) -> int:
    return int(sum(sample.number(attribute) or 0 for _, sample in served))


def _standstill(view: View, schedds: list[AdHistory], before: Capacity, now: Capacity) -> Standstill | None:
    served = _served(schedds, now.at)
    # A limit of 0 is how a schedd is emptied on purpose.
    asking = [(ads, ad) for ads, ad in served if ad.number("TotalIdleJobs") and ad.number("MaxJobsRunning") != 0]
    waiting, running = _sum(asking, "TotalIdleJobs") - _explained(view, now.at), _sum(served, "TotalRunningJobs")
    if waiting <= 0 or not all("TotalRunningJobs" in ad.attributes for _, ad in served):
        return None
    if _sum(served, "JobsStarted") > _sum(_served(schedds, before.at), "JobsStarted"):
        return None
    few = BUSY_SHARE * (now.nodes - now.leaving)
    if running > few and now.free_cpus < now.cpus / 2:
        return None
    submitters = _served(view.ads("Submitter"), now.at)
    # Jobs that flock here show only in their Submitter ads.
    idle = running <= few and (now.free_cpus >= now.cpus / 2 or _sum(submitters, "RunningJobs") <= few)
    if not idle and not _is_emptying(schedds, submitters, running, now.at):
        return None
    return Standstill(0, waiting, running, now, tuple(ads.host for ads, _ in asking))


def _is_emptying(schedds: list[AdHistory], users: list[tuple[AdHistory, AdSample]], running: int, time: int) -> bool:
    """Long jobs still run, but most have ended, and the room that they left suits none of several users."""
    shut_out = sum(bool(ad.number("IdleJobs")) and not ad.number("RunningJobs") for _, ad in users)
    recent = (ads.between(time - RECENT_RUNS, time) for ads in schedds)
    return shut_out >= SEVERAL_USERS and running <= sum(_peak(samples, "TotalRunningJobs") for samples in recent) / 2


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
    """A cycle that only rejects, when the jobs that filled the pool have ended."""
    negotiators = view.logs("negotiator")
    cycles, emptied = storms.merged(negotiators, SLOTS_SEEN.name, view.since), {}
    for (start, slots), (end, _) in pairwise(zip(cycles.times, map(int, cycles.column("slots")), strict=True)):
        rejected, matched = (sum(log[kind].count(start, end) for log in negotiators) for kind in (REJECTED, MATCHED))
        reading = None
        if rejected and slots and not matched and points and all(point.shadow.first for point in points):
            last = max(point.log_of(kind)[kind].last_time(end) or 0 for point in points for kind in job_runs.STARTS)
            if last not in emptied:
                emptied[last] = _emptied(points, last)
            ran, empty_since = emptied[last]
            reading = Standstill(slots) if ran >= slots / 2 and empty_since <= start else None
        yield start, reading


def _emptied(points: list[AccessPoint], last_start: int) -> tuple[int, int]:
    """How many jobs ran when the last one started, and when nearly all of them had ended."""
    ends: list[int] = []
    for point in points:
        since = last_start - RECENT_RUNS
        done = point.events(JOB_ENDED, since)
        ended = dict(zip(done.column("job"), done.times, strict=True))
        ended |= {run.job: max(run.ended, ended.get(run.job, 0)) for run in point.runs.between(since)}
        starts = point.started(since, last_start)
        for job, started in dict(zip(starts.column("job"), starts.times, strict=True)).items():
            end = ended.get(job, 0)
            ends.append(end if end >= started else END_OF_TIME)
    running = sorted(end for end in ends if end >= last_start)
    return len(running), running[ceil((1 - BUSY_SHARE) * len(running)) - 1] if running else END_OF_TIME


def _is_unlike_leftovers(
    span: Span[list[tuple[int, Standstill]]], rejected: Series, points: list[AccessPoint], view: View
) -> bool:
    """Jobs that can never match linger in many a quiet pool. These are like jobs that ran, are new, or are many."""
    clusters = set(zip(rejected.column("cluster"), map(user_name, rejected.column("submitter")), strict=True))
    if any(user and point.owner(cluster) == user for cluster, user in clusters for point in points):
        return True
    peak = max((reading for _, reading in span.events), key=attrgetter("waiting"))
    if peak.capacity is None:
        earlier = storms.merged(view.logs("negotiator"), REJECTED.name, span.started - storms.HOUR)
        known = set(earlier.between(0, span.started - 1).column("cluster"))
        return len({user for cluster, user in clusters if cluster not in known}) >= SEVERAL_USERS - 1
    before = _served(view.ads("Scheduler"), span.started - 1)
    new = peak.waiting - min(_sum(before, "TotalIdleJobs") if before else peak.waiting, span.events[0][1].waiting)
    return peak.waiting >= view.thresholds["jobs_for_warning"] or new >= max(peak.capacity.cpus, SEVERAL_USERS)


def _finding(span: Span[list[tuple[int, Standstill]]], detected: int, points: list[AccessPoint], view: View) -> Finding:
    at, peak = max(span.events, key=lambda reading: (reading[1].waiting, reading[0]))
    negotiators = view.logs("negotiator")
    rejected = storms.merged(negotiators, REJECTED.name, span.started).between(span.started, span.last_seen)
    users = Counter[str]()
    for ads, sample in _served(view.ads("Submitter"), at):
        users[user_name(ads.name)] += int(sample.number("IdleJobs") or 0)
    users = +users or Counter(map(user_name, rejected.column("submitter")))
    hosts = sorted(set(peak.hosts or (point.host for point in points)))
    host = hosts[0] if len(hosts) == 1 else ""
    whose = f"of {next(iter(users))}" if len(users) == 1 else f"of {len(users)} users" if users else ""
    if room := peak.capacity:
        state = (
            f"{plural(peak.waiting, 'job')} {whose}".strip() + f" waited, {peak.running or 'none'} ran, and "
            f"{room.free_cpus:,} of {plural(room.cpus, 'core')} on {plural(room.nodes, 'node')} were offered"
        )
    else:
        state = f"the pool emptied, and every cycle found no match for jobs {whose} on {plural(peak.slots, 'slot')}"
    evidence = [measurement(host, at, state[0].upper() + state[1:])]
    for log in negotiators:
        evidence += [line for kind in (REJECTED, SLOTS_SEEN) for line in lines(log, log[kind].between(span.started))]
    schedd, *others = needed_to_start_jobs(host or ANY)
    return Finding(
        kind=KIND,
        host="",
        subject="pool",
        started=span.started,
        started_within=AD_DELAY,
        detected=detected,
        last_seen=span.last_seen,
        ended=span.ended,
        severity="warning" if _is_unlike_leftovers(span, rejected, points, view) else "info",
        confidence="low",
        summary=f"No job started for {duration(span.last_seen - span.started)}: {state}.",
        layer=Layer.BACKSTOP,
        needs=[
            *others,
            *([schedd] if host else []),
            jobs_of(next(iter(users)) if len(users) == 1 else ANY, host or ANY),
        ],
        affected=victims(users),
        evidence=evidence,
        advice=_advice(span, rejected, room, host, view),
    )


def _advice(span: Span[Any], rejected: Series, room: Capacity | None, host: str, view: View) -> list[str]:
    seen = storms.merged(view.logs("negotiator"), SLOTS_SEEN.name, span.started).between(span.started, span.last_seen)
    if room and set(seen.column("slots")) == {"0"}:
        step = (
            "The negotiator sees none of the slots: check `condor_config_val -negotiator NEGOTIATOR_SLOT_CONSTRAINT`."
        )
    elif room and not room.free_cpus:
        step = "No node offers itself: check `condor_status -af Machine State Start`, and what START depends on."
    elif rejected:
        job = rejected.column("cluster")[-1]
        step = f"The negotiator finds no match. `condor-triage why {job}` says which side refuses, and why."
    elif seen:
        step = (
            f"The negotiator runs but is asked for nothing: on {host or 'the access points'}, check `condor_config_val "
            "-schedd CURB_MATCHMAKING START_VANILLA_UNIVERSE`, and NEGOTIATOR_SUBMITTER_CONSTRAINT on the negotiator."
        )
    else:
        return []
    return [step, RECENT_CHANGES]


def blind_spots(view: View) -> dict[str, str]:
    if (view.ads("Scheduler") and view.timeline.nodes.capacity) or (view.logs("negotiator") and view.logs("shadow")):
        return {}
    return {KIND: "Needs a series of Scheduler and slot ads, or NegotiatorLog and ShadowLog."}


RECENT_CHANGES = "Look for what was changed on the nodes, the central manager or the access point shortly before."
RUNBOOK = Runbook(
    kind=KIND,
    title="No jobs start",
    meaning="Jobs wait and the nodes stand idle, yet nothing starts, and no other rule knows why. It is `info` if the "
    "jobs may be leftovers that never could match, and a warning if their like ran before, they are new, or 100 wait.",
    signs="For five minutes no start, while jobs are idle and at most one runs for every ten nodes, or half have ended "
    "and three users have none running. Without ads: the jobs that filled the pool have ended, and every negotiation "
    "cycle only rejects.",
    look_alikes="A full pool starts nothing either, nor does one that waits for nodes to be provided, is drained, or "
    "whose negotiator or schedd was turned off. Where the cause is known, this is listed as its symptom.",
    advice=(
        Advice("Run `condor-triage why` on an access point: it says for each group of jobs what keeps it waiting."),
        Advice("Check that NegotiatorLog shows cycles, that they see the slots, and what they say of each request."),
        Advice(RECENT_CHANGES),
    ),
    do_not="Do not restart the daemons or remove the jobs: a setting is the usual cause, and would still be there.",
    checked="23.9.6 and 25.14.1 daemons",
    charts=(
        AdChart("Idle jobs", "Scheduler", "TotalIdleJobs"),
        AdChart("Running jobs", "Scheduler", "TotalRunningJobs"),
        EventChart("Jobs started", JOB_OFFERED.name, "shadow"),
    ),
)

RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(RUNBOOK,),
    triggers=(POLL, SLOTS_SEEN),
    consults=(*job_runs.SIGNATURES, *lives.SIGNATURES, JOB_ENDED, REJECTED, MATCHED),
    attributes={
        "Scheduler": ("TotalIdleJobs", "TotalRunningJobs", "MaxJobsRunning", "JobsStarted"),
        "Submitter": ("IdleJobs", "RunningJobs"),
    },
    thresholds={"seconds": 300, "jobs_for_warning": 100},
    every=60,
    blind_spots=blind_spots,
)
