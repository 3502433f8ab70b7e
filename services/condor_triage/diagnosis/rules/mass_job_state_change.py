"""Thousands of jobs are removed, held or released at once."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

from condor_triage.diagnosis.causes import Component, Layer
from condor_triage.diagnosis.evidence import attributes, lines, plural, user_name, worst
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins.access_points import access_points
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import AdChart, Advice, EventChart, Runbook
from condor_triage.diagnosis.schedd.subjects import Schedd, schedds
from condor_triage.diagnosis.signatures.outcomes import BY_USER, JOB_HELD
from condor_triage.diagnosis.spans.events import spans_at_rate
from condor_triage.diagnosis.spans.readings import FARTHEST_ADS
from condor_triage.diagnosis.spans.span import Span, group_by_gaps
from condor_triage.diagnosis.spans.storms import BURST, HELD_AS_THEY_RAN, rises
from condor_triage.diagnosis.timeline import job_runs
from condor_triage.diagnosis.timeline.ad_history import AdSample
from condor_triage.diagnosis.timeline.series import Series
from condor_triage.diagnosis.timers import AD_DELAY, STATISTICS_WINDOW
from condor_triage.diagnosis.view import View
from condor_triage.logs.signature import Signature
from condor_triage.messages.incident import Evidence

KIND = "mass_job_state_change"
BY_COMMAND = Signature(
    "held_by_command",
    " put on hold: ",
    "Job 12.3 put on hold: via condor_hold (by user bob)",
    rf"Job (?P<cluster>\d+)\.\d+ put on hold: (?:(?=.*{BY_USER}).* \(by user (?P<user>[^) ]+)|via condor_hold)",
    ("schedd",),
)
RELEASED = Signature("released", " released from hold: ", "Job 12.3 released from hold: policy", daemons=("schedd",))
ABORTED = Signature("aborted", " aborted: ", "Job 12.3 aborted: policy", r"Job \d+\.\d+ aborted: ", ("schedd",))
TOTALS = ("TotalJobAds", "TotalRemovedJobs", "TotalHeldJobs", "TotalIdleJobs", "TotalRunningJobs")
LET_IT_DRAIN = "Let it drain, and keep scripts from polling condor_q meanwhile."
HEAVY = 2000
"""A change of this many jobs can keep a schedd busy for long enough to be felt."""
PROMPT_AD, SUBMITTER_LAG, SETTLED = 150, 30, 60
"""An ad this soon after the last came because of the change; Submitter ads follow it; then nothing more moves."""
TURNOVER = 3
"""Without a count of exits, how many jobs each running one may stand for between two ads."""
LINGERING_SHARE, LINGERING_CHANGE = 0.1, 0.05
"""Removed jobs that are less of the queue, and whose number moves less, are not on their way out."""
CULPRITS_SHARE = 0.2


class Totals(NamedTuple):
    """A schedd's counts of jobs, the last five in the order of TOTALS."""

    ad: AdSample
    exited: float | None
    jobs: float
    removed: float
    held: float
    idle: float
    running: float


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
    by_hand: bool = False


def find(view: View) -> Iterator[Finding]:
    for schedd in schedds(view):
        changes = [*_logged(view, schedd), *(item for item in _counted(view, schedd) if not _by_error(schedd, item))]
        for group in group_by_gaps(changes, AD_DELAY, attrgetter("start"), attrgetter("end")):
            yield _finding(schedd, reduce(_joined, group))


def _by_error(schedd: Schedd, change: Change) -> bool:
    """Errors or a policy held these jobs, and nobody's command."""
    if change.verb != "held":
        return False
    if schedd.log:
        return schedd.log[JOB_HELD[0]].count(change.start - AD_DELAY, change.end) >= change.jobs / 2
    exits = rises(schedd.ads, "JobsExited", change.start).count(change.start, change.end) if schedd.ads else 0
    return exits >= HELD_AS_THEY_RAN * change.jobs


def _logged(view: View, schedd: Schedd) -> Iterator[Change]:
    if (log := schedd.log) is None:
        return
    for verb, signature in (("held", BY_COMMAND), ("released", RELEASED), ("removed", ABORTED)):
        events = log[signature].between(view.since)
        for burst in spans_at_rate(events, count=view.thresholds["jobs"], within=BURST, through=log.through):
            users = _signed_by_owner(view, schedd, burst)
            over, evidence = burst.ended is not None, lines(log, burst.events)
            yield Change(
                verb,
                burst.events.total(),
                burst.started,
                burst.detected,
                burst.last_seen,
                over,
                evidence,
                users,
                signature is BY_COMMAND,
            )


def _signed_by_owner(view: View, schedd: Schedd, burst: Span[Series]) -> Counter[str]:
    """The name in a reason can be forged, so it counts only where nothing shows that the jobs are another's."""
    point = next(point for point in access_points(view) if point.schedd is schedd.log)
    in_ads = _owners(view, schedd, "held", burst.started - 1, burst.last_seen + AD_DELAY)
    users: Counter[str] = Counter()
    for cluster, signed, jobs in zip(*map(burst.events.column, ("cluster", "user")), burst.events.counts, strict=True):
        if signed:
            user = user_name(signed)
            users[point.owner(cluster) or (user if user in in_ads or not in_ads else "")] += jobs
    del users[""]
    return users


def _counted(view: View, schedd: Schedd) -> Iterator[Change]:
    """Removing or releasing idle jobs logs nothing; only the totals in the ads move."""
    if schedd.ads is None:
        return
    fewest = view.thresholds["jobs"]
    totals = list(filter(None, schedd.ads.each(_totals, view.since)))
    # The first ad is compared with itself: it can still show jobs on their way out.
    pairs = pairwise([*totals[:1], *totals]) if len(schedd.ads.samples) == len(totals) else pairwise(totals)
    change: Change | None = None
    base = totals[0] if totals else None
    for before, after in pairs:
        verb, jobs = _movement(before, after)
        if jobs >= fewest and base:
            old, new = before.ad, after.ad
            if change is None:
                # An ad follows activity within seconds, but not every ad is saved.
                start = old.heard if new.heard - old.heard <= PROMPT_AD else (old.heard + new.heard) // 2
                change, base = Change(verb, 0, start, new.heard, 0, False, [], Counter()), before
                change.evidence = attributes(schedd.ads, new, *TOTALS[:3]) + attributes(schedd.ads, old, *TOTALS[:3])
            change.jobs, change.end = max(change.jobs, jobs, _movement(base, after)[1]), new.heard
        elif change and base:
            change.over, change.users = True, _owners(view, schedd, change.verb, base.ad.heard, change.end)
            yield change
            change = None
    if change and base:
        change.users = _owners(view, schedd, change.verb, base.ad.heard, change.end)
        change.over = not totals[-1].removed and totals[-1].ad.last_served > change.end + SETTLED
        yield change


def _totals(ad: AdSample) -> Totals | None:
    if "TotalJobAds" not in ad.attributes:
        return None
    exited = (ad.number("JobsExited") or 0) if "JobsExited" in ad.attributes else None
    return Totals(ad, exited, *(ad.number(name) or 0 for name in TOTALS))


def _movement(before: Totals, after: Totals) -> tuple[str, int]:
    if after.ad.heard - before.ad.heard > FARTHEST_ADS:
        before = after  # what moved in hours did not move at once
    if before.ad.daemon_started != after.ad.daemon_started:
        return "", 0
    finished = before.running * TURNOVER
    if before.exited is not None and after.exited is not None:
        finished = after.exited - before.exited
    grown, held = after.jobs - before.jobs, after.held - before.held
    # Some removed jobs can linger for good, such as those of an unreachable grid site.
    much_of_the_queue = before is after and after.removed >= LINGERING_SHARE * after.jobs
    leaving = much_of_the_queue or abs(after.removed - before.removed) > LINGERING_CHANGE * after.removed
    moves = {
        "removed": max(-grown - finished, 0) + after.removed * leaving,
        "held": held - max(grown, 0),
        "released": min(-held, after.idle - before.idle + max(after.running - before.running, 0) + finished),
    }
    verb = max(moves, key=moves.__getitem__)
    return verb, int(moves[verb])


def _owners(view: View, schedd: Schedd, verb: str, start: int, end: int) -> Counter[str]:
    names = {"removed": ("IdleJobs", "RunningJobs", "HeldJobs")}.get(verb, ("HeldJobs",))
    moved: Counter[str] = Counter()
    for ads in view.ads("Submitter", schedd.host):
        before, after = ads.at(start) or ads.samples[0], ads.at(end + SUBMITTER_LAG)
        gone = schedd.ads is not None and ads.samples[-1].last_served < min(end, schedd.ads.samples[-1].last_served)
        was = sum(before.number(name) or 0 for name in names) if before.heard <= start + SUBMITTER_LAG else 0
        now = sum(after.number(name) or 0 for name in names) if after and not gone else 0
        moved[user_name(ads.name)] += int(now - was if verb == "held" else was - now)
    return +moved


def _joined(first: Change, second: Change) -> Change:
    main = max(first, second, key=lambda change: change.jobs)
    last = max(first, second, key=lambda change: change.end)
    detected, evidence = min(first.detected, second.detected), first.evidence + second.evidence
    return Change(
        main.verb,
        main.jobs,
        first.start,
        detected,
        last.end,
        last.over,
        evidence,
        first.users | second.users,
        first.by_hand or second.by_hand,
    )


def _finding(schedd: Schedd, change: Change) -> Finding:
    users = [user for user in worst(change.users) if change.users[user] >= CULPRITS_SHARE * change.jobs]
    whose = f" of {' and '.join(users[:2])}" if users else ""
    return Finding(
        kind=KIND,
        host=schedd.host,
        subject=schedd.subject,
        started=change.start,
        # If the first ad already showed it, nothing says when it began.
        started_within=STATISTICS_WINDOW if change.start == change.detected else AD_DELAY,
        detected=change.detected,
        last_seen=change.end,
        ended=change.end if change.over else None,
        severity="info",  # a symptom, such as a slow schedd, raises the incident's
        confidence="high" if users else "medium",
        summary=f"About {plural(change.jobs, 'job')}{whose} were {change.verb} at once"
        + (", with condor_hold." if change.by_hand else "."),
        layer=Layer.BURST,
        breaks=[Component(schedd.host, schedd.subject)] if change.jobs >= HEAVY else [],
        culprits={"user": users},
        affected={"user": [user for user in worst(change.users) if user not in users]},
        evidence=change.evidence,
        advice=[
            LET_IT_DRAIN,
            f"Unless an administrator did it, ask {' and '.join(users[:2])} to act on a few thousand jobs at a time, "
            "or to submit with max_materialize."
            if users
            else "To see who did it, read SCHEDD_AUDIT_LOG.",
        ],
    )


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
            "Submitter ads give the user. SchedLog shows only condor_hold (from 23.0, whatever its "
            "reason) and policy actions.",
            look_alikes="Jobs held because they failed are a hold_storm. It is info until something is slow.",
            advice=(
                Advice(LET_IT_DRAIN),
                Advice("Ask the user to act on a few thousand jobs at a time."),
                Advice("Keep queues short with max_materialize and MAX_JOBS_PER_OWNER.", since=(8, 7, 1)),
                Advice("Put JOB_QUEUE_LOG on an SSD, or split the load over two schedds."),
            ),
            do_not="Do not restart the schedd: it would only begin the same work again.",
            checked="23.9.6 and 25.14.1 on real daemons; messages from 7.2 to 25.14 in the source",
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
    consults=job_runs.SIGNATURES,
    attributes={"Scheduler": (*TOTALS, "JobsExited"), "Submitter": ("IdleJobs", "RunningJobs", "HeldJobs")},
    thresholds={"jobs": 500},
    lookback=2 * AD_DELAY + SUBMITTER_LAG,
    blind_spots=blind_spots,
    every=60,
)
