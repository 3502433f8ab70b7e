"""Thousands of jobs are removed, held or released at once."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

from condor_triage.diagnosis.evidence import attributes, lines, plural, user_name, worst
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.rule import Consequence, Rule
from condor_triage.diagnosis.runbook import AdChart, Advice, EventChart, Runbook
from condor_triage.diagnosis.schedd.subjects import Schedd, schedds
from condor_triage.diagnosis.spans.episodes import episodes
from condor_triage.diagnosis.spans.stretches import FARTHEST_ADS
from condor_triage.diagnosis.timeline.ad_history import RECENT_WINDOW, AdSample
from condor_triage.diagnosis.view import View
from condor_triage.logs.signature import Signature
from condor_triage.messages.incident import Evidence

KIND = "mass_job_state_change"
BY_COMMAND = Signature(
    "held_by_command",
    " put on hold: via condor_hold",
    "Job 12.3 put on hold: via condor_hold (by user bob)",
    r" put on hold: via condor_hold(?: \(by user (?P<user>[^) ]{1,200})\))?",
    ("schedd",),
)
RELEASED = Signature("released", " released from hold: ", "Job 12.3 released from hold: policy", daemons=("schedd",))
ABORTED = Signature("aborted", " aborted: ", "Job 12.3 aborted: policy", r"Job \d+\.\d+ aborted: ", ("schedd",))
TOTALS = ("TotalJobAds", "TotalRemovedJobs", "TotalHeldJobs", "TotalIdleJobs", "TotalRunningJobs")
SAME_CHANGE = 330
SCHEDD_FAULTS = ("schedd_overloaded", "schedd_blocked_on_filesystem", "slow_spool_disk")


@dataclass
class Change:
    verb: str
    jobs: int
    start: int
    detected: int
    end: int
    over: bool
    evidence: list[Evidence]
    users: Counter[str]


def find(view: View) -> Iterator[Finding]:
    for schedd in schedds(view):
        merged: list[Change] = []
        for change in sorted([*_logged(view, schedd), *_counted(view, schedd)], key=lambda change: change.start):
            if merged and change.start <= merged[-1].end + SAME_CHANGE:
                merged[-1] = _joined(merged[-1], change)
            else:
                merged.append(change)
        yield from (_finding(schedd, change) for change in merged)


def _logged(view: View, schedd: Schedd) -> Iterator[Change]:
    if (log := schedd.log) is None:
        return
    for verb, signature in (("held", BY_COMMAND), ("released", RELEASED), ("removed", ABORTED)):
        events = log[signature].between(view.since)
        for burst in episodes(events, count=view.thresholds["jobs"], within=300, through=log.through):
            users = Counter({user_name(user): count for user, count in burst.events.tally("user").items() if user})
            over, evidence = burst.ended is not None, lines(log, burst.events)
            yield Change(
                verb, burst.events.total(), burst.started, burst.detected, burst.last_seen, over, evidence, users
            )


def _counted(view: View, schedd: Schedd) -> Iterator[Change]:
    """Removing or releasing idle jobs logs nothing; only the totals in the ads move."""
    if schedd.ads is None:
        return
    fewest = view.thresholds["jobs"]
    samples = [sample for sample in schedd.samples(view.since) if "TotalJobAds" in sample.attributes]
    # The first ad is compared with itself: it can still show jobs on their way out.
    pairs = pairwise([*samples[:1], *samples]) if len(schedd.ads.samples) == len(samples) else pairwise(samples)
    change: Change | None = None
    base = samples[0] if samples else None
    for before, after in pairs:
        verb, jobs = _movement(before, after)
        if jobs >= fewest and base:
            if change is None:
                # An ad follows activity within seconds, but not every ad is saved.
                start = before.heard if after.heard - before.heard <= 150 else (before.heard + after.heard) // 2
                change, base = Change(verb, 0, start, after.heard, 0, False, [], Counter()), before
                change.evidence = attributes(schedd.ads, after, *TOTALS[:3]) + attributes(
                    schedd.ads, before, *TOTALS[:3]
                )
            change.jobs, change.end = max(change.jobs, jobs, _movement(base, after)[1]), after.heard
        elif change and base:
            change.over, change.users = True, _owners(view, schedd, change.verb, base.heard, change.end)
            yield change
            change = None
    if change and base:
        change.users = _owners(view, schedd, change.verb, base.heard, change.end)
        change.over = not samples[-1].number("TotalRemovedJobs") and samples[-1].last_served > change.end + 60
        yield change


def _movement(before: AdSample, after: AdSample) -> tuple[str, int]:
    def growth(name: str) -> float:
        return (after.number(name) or 0) - (before.number(name) or 0)

    if after.heard - before.heard > FARTHEST_ADS:
        before = after  # what moved in hours did not move at once
    if before.attributes.get("DaemonStartTime") != after.attributes.get("DaemonStartTime"):
        return "", 0
    counted_exits = "JobsExited" in before.attributes and "JobsExited" in after.attributes
    finished = growth("JobsExited") if counted_exits else (before.number("TotalRunningJobs") or 0) * 3
    vanished = max(-growth("TotalJobAds") - finished, 0)
    queued = after.number("TotalRemovedJobs") or 0
    # Some removed jobs can linger for good, such as those of an unreachable grid site.
    much_of_the_queue = before is after and queued >= (after.number("TotalJobAds") or 0) / 10
    leaving = queued if much_of_the_queue or abs(growth("TotalRemovedJobs")) > queued / 20 else 0
    submitted = max(growth("TotalJobAds"), 0)
    moves = {
        "removed": vanished + leaving,
        "held": growth("TotalHeldJobs") - submitted,
        "released": min(
            -growth("TotalHeldJobs"), growth("TotalIdleJobs") + max(growth("TotalRunningJobs"), 0) + finished
        ),
    }
    verb = max(moves, key=moves.__getitem__)
    return verb, int(moves[verb])


def _owners(view: View, schedd: Schedd, verb: str, start: int, end: int) -> Counter[str]:
    names = {"removed": ("IdleJobs", "RunningJobs", "HeldJobs")}.get(verb, ("HeldJobs",))
    moved: Counter[str] = Counter()
    for ads in view.ads("Submitter", schedd.host):
        before, after = ads.at(start) or ads.samples[0], ads.at(end + 30)
        gone = schedd.ads is not None and ads.samples[-1].last_served < min(end, schedd.ads.samples[-1].last_served)
        was = sum(before.number(name) or 0 for name in names) if before.heard <= start + 30 else 0
        now = sum(after.number(name) or 0 for name in names) if after and not gone else 0
        moved[user_name(ads.name)] += int(now - was if verb == "held" else was - now)
    return +moved


def _joined(first: Change, second: Change) -> Change:
    main = max(first, second, key=lambda change: change.jobs)
    last = max(first, second, key=lambda change: change.end)
    detected, evidence = min(first.detected, second.detected), first.evidence + second.evidence
    return Change(
        main.verb, main.jobs, first.start, detected, last.end, last.over, evidence, first.users | second.users
    )


def _finding(schedd: Schedd, change: Change) -> Finding:
    users = [user for user in worst(change.users) if change.users[user] >= change.jobs / 5]
    whose = f" of {' and '.join(users[:2])}" if users else ""
    return Finding(
        kind=KIND,
        host=schedd.host,
        subject=schedd.subject,
        started=change.start,
        detected=change.detected,
        last_seen=change.end,
        ended=change.end if change.over else None,
        severity="info",  # a symptom, such as a slow schedd, raises the incident's
        confidence="high" if users else "medium",
        summary=f"About {plural(change.jobs, 'job')}{whose} were {change.verb} at once.",
        culprits={"user": users},
        evidence=change.evidence,
        advice=[] if users else ["To see who did it, read SCHEDD_AUDIT_LOG, or save Submitter ads next time."],
        facts={"jobs": str(change.jobs), "verb": change.verb},
    )


def _heavy(change: Finding, effect: Finding) -> bool:
    return int(change.facts["jobs"]) >= 2000 and (effect.confidence != "high" or effect.kind == "slow_spool_disk")


def _found_under_way(change: Finding, effect: Finding) -> bool:
    """The first ad already showed it, so nothing says when it began."""
    return change.started == change.detected == effect.detected and _heavy(change, effect)


def blind_spots(view: View) -> Mapping[str, str]:
    if any(len(ads.samples) > 1 for ads in view.ads("Scheduler")):
        return {}
    return {KIND: "Removing idle jobs logs nothing. It needs a series of Scheduler and Submitter ads."}


RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(
        Runbook(
            kind=KIND,
            title="Mass change of job state",
            meaning="One command or policy removed, held or released thousands of jobs. The schedd writes each to "
            "its queue, its history and the job's event log, and may answer slowly until it is through.",
            signs="A step in TotalRemovedJobs, TotalHeldJobs or TotalJobAds that finished jobs do not explain; the "
            "Submitter ads give the user. SchedLog shows only condor_hold (from 23.0) and policy actions.",
            look_alikes="Jobs held because they failed are a hold_storm. It is info until something is slow.",
            advice=(
                Advice(
                    "Let it drain, and keep scripts from polling condor_q meanwhile. A restart only repeats the work."
                ),
                Advice("Ask the user to act on a few thousand jobs at a time."),
                Advice("Keep queues short with max_materialize and MAX_JOBS_PER_OWNER.", since=(8, 7, 1)),
                Advice("Put JOB_QUEUE_LOG on an SSD, or split the load over two schedds."),
            ),
            checked="23.9.6 on real daemons; messages from 7.2 to 25.14 in the source",
            charts=(
                AdChart("Jobs in the queue", "Scheduler", "TotalJobAds"),
                AdChart("Removed jobs still queued", "Scheduler", "TotalRemovedJobs"),
                AdChart("Held jobs", "Scheduler", "TotalHeldJobs"),
                EventChart("Jobs held by command", BY_COMMAND.name, "schedd"),
                AdChart("Schedd duty cycle", "Scheduler", "RecentDaemonCoreDutyCycle"),
            ),
        ),
    ),
    triggers=("Scheduler", BY_COMMAND, RELEASED, ABORTED),
    attributes={"Scheduler": (*TOTALS, "JobsExited"), "Submitter": ("IdleJobs", "RunningJobs", "HeldJobs")},
    thresholds={"jobs": 500},
    lookback=700,
    consequences=(
        *(Consequence(KIND, effect, lead=330, lag=300, when=_heavy) for effect in SCHEDD_FAULTS),
        *(Consequence(KIND, effect, lead=RECENT_WINDOW, when=_found_under_way) for effect in SCHEDD_FAULTS),
        Consequence(KIND, "slow_negotiation", "pool", lead=120, lag=300, when=_heavy),
    ),
    blind_spots=blind_spots,
)
