"""Work waits and nodes stand idle, yet nothing starts: the backstop for faults that no other rule knows."""

from collections import Counter
from collections.abc import Iterator
from operator import attrgetter
from typing import Any

from condor_triage.diagnosis.causes import ANY, Layer, jobs_of, needed_to_start_jobs
from condor_triage.diagnosis.evidence import duration, lines, measurement, plural, user_name
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins import lives, standstill
from condor_triage.diagnosis.joins.access_points import AccessPoint, access_points, victims
from condor_triage.diagnosis.joins.standstill import SEVERAL_USERS, SLOTS_KNOWN, Standstill, asking, served_at, total
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import AdChart, Advice, EventChart, Runbook
from condor_triage.diagnosis.signatures.negotiation import REJECTED
from condor_triage.diagnosis.signatures.outcomes import JOB_OFFERED
from condor_triage.diagnosis.spans import storms
from condor_triage.diagnosis.spans.readings import lasted, spans_of_readings
from condor_triage.diagnosis.spans.span import Span
from condor_triage.diagnosis.timeline.lives import Stop
from condor_triage.diagnosis.timeline.nodes import Capacity
from condor_triage.diagnosis.timeline.pool import POLL
from condor_triage.diagnosis.timeline.series import END_OF_TIME, Series
from condor_triage.diagnosis.timers import AD_DELAY
from condor_triage.diagnosis.view import View, same_host
from condor_triage.logs.signature import Signature

KIND = "no_jobs_start"
SLOTS_SEEN = Signature(
    "slots_seen",
    "Public ads include ",
    "Public ads include 2 submitter, 12 startd",
    r"Public ads include \d+ submitter, (?P<slots>\d{1,9}) startd",
    ("negotiator",),
    routine=True,
)


def find(view: View) -> Iterator[Finding]:
    points = access_points(view)
    readings = list(standstill.readings(view, points))
    if not any(reading for _, reading in readings):
        return
    stops = [stop for stop in lives.stops(view) if stop.daemon in ("negotiator", "schedd")]
    excused = (
        (time, None if reading and any(_excuses(stop, reading, time, view) for stop in stops) else reading)
        for time, reading in readings
    )
    through = max([view.timeline.nodes.listed_at, *(log.through for log in view.logs("negotiator"))])
    for span in spans_of_readings(excused, through):
        if detected := lasted(span, view.thresholds["seconds"]):
            yield _finding(span, detected, points, view)


def _excuses(stop: Stop, reading: Standstill, time: int, view: View) -> bool:
    """The only negotiator, or the schedd whose jobs wait, was turned off."""
    if not stop.asked <= time <= (stop.back or END_OF_TIME):
        return False
    negotiators = [ads.host for ads, _ in served_at(view.ads("Negotiator"), time)]
    needed = reading.hosts if stop.daemon == "schedd" else negotiators
    return reading.capacity is not None and all(same_host(stop.host, host) for host in needed)


def _is_unlike_leftovers(
    span: Span[list[tuple[int, Standstill]]], rejected: Series, points: list[AccessPoint], view: View
) -> bool:
    """Jobs that can never match linger in many a quiet pool. These are like jobs that ran, are new, or are many."""
    if any(old.severity != "info" and old.ended is None and old.last_seen >= span.started for old in view.previous):
        return True  # what showed it may have expired since
    clusters = set(zip(rejected.column("cluster"), map(user_name, rejected.column("submitter")), strict=True))
    if any(user and point.owner(cluster) == user for cluster, user in clusters for point in points):
        return True
    if not rejected and len(asking(view, span.started, span.last_seen)) > 1:
        return True  # leftovers are rejected in every cycle
    peak = max((reading for _, reading in span.events), key=attrgetter("waiting"))
    if peak.capacity is None:
        earlier = storms.merged(view.logs("negotiator"), REJECTED.name, span.started - storms.HOUR)
        known = set(earlier.between(0, span.started - 1).column("cluster"))
        return len({user for cluster, user in clusters if cluster not in known}) >= SEVERAL_USERS - 1
    before = served_at(view.ads("Scheduler"), span.started - 1)
    new = peak.waiting - min(total(before, "TotalIdleJobs") if before else peak.waiting, span.events[0][1].waiting)
    return peak.waiting >= view.thresholds["jobs_for_warning"] or new >= max(peak.capacity.cpus, SEVERAL_USERS)


def _finding(span: Span[list[tuple[int, Standstill]]], detected: int, points: list[AccessPoint], view: View) -> Finding:
    at, peak = max(span.events, key=lambda reading: (reading[1].waiting, reading[0]))
    negotiators = view.logs("negotiator")
    rejected = storms.merged(negotiators, REJECTED.name, span.started).between(span.started, span.last_seen)
    users = Counter[str]()
    for ads, sample in served_at(view.ads("Submitter"), at):
        users[user_name(ads.name)] += int(sample.number("IdleJobs") or 0)
    users = +users or Counter(asking(view, span.started, span.last_seen))
    hosts = sorted(set(peak.hosts or (point.host for point in points)))
    host = hosts[0] if len(hosts) == 1 else ""
    whose = f"of {next(iter(users))}" if len(users) == 1 else f"of {len(users)} users" if users else ""
    if room := peak.capacity:
        state = (
            f"{plural(peak.waiting, 'job')} {whose}".strip() + f" waited, {peak.running or 'none'} ran, and "
            f"{room.free_cpus:,} of {plural(room.cpus, 'core')} on {plural(room.nodes, 'node')} were offered"
        )
    else:
        state = f"most jobs had ended, and no cycle matched the jobs {whose} with its {plural(peak.slots, 'slot')}"
    evidence = [measurement(host, at, state[0].upper() + state[1:])]
    for log in negotiators:
        for kind in (REJECTED, SLOTS_SEEN):
            evidence += lines(log, log[kind].between(span.started, span.last_seen))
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
    if set(seen.column("slots")) == {"0"}:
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
    if standstill.has_ads(view) or (view.logs("negotiator") and view.logs("shadow")):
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
    "cycle matches nothing.",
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
    triggers=(POLL, SLOTS_KNOWN),
    consults=(*lives.SIGNATURES, *standstill.SIGNATURES, SLOTS_SEEN),
    attributes={
        "Scheduler": ("TotalIdleJobs", "TotalRunningJobs", "MaxJobsRunning", "JobsStarted"),
        "Submitter": ("IdleJobs", "RunningJobs"),
    },
    thresholds={"seconds": 300, "jobs_for_warning": 100},
    every=60,
    blind_spots=blind_spots,
)
