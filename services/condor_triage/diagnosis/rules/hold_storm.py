"""Many jobs held by errors or by policy. Holds by condor_hold are mass_job_state_change."""

import re
from collections import Counter
from collections.abc import Iterator

from condor_triage.diagnosis.evidence import attributes, plural, user_name, worst
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins.access_points import (
    JOINS,
    AccessPoint,
    access_points,
    commonest_reason,
    hits_same_user,
    once_per_job,
)
from condor_triage.diagnosis.rule import Consequence, Rule
from condor_triage.diagnosis.runbook import AdChart, Advice, EventChart, Runbook
from condor_triage.diagnosis.signatures import outcomes
from condor_triage.diagnosis.spans import storms
from condor_triage.diagnosis.spans.episodes import Episode
from condor_triage.diagnosis.timeline.ad_history import AdHistory
from condor_triage.diagnosis.timeline.series import Series
from condor_triage.diagnosis.view import View, same_host
from condor_triage.logs.signature import Signature

KIND = "hold_storm"
MASS_CHANGE = "mass_job_state_change"
ASKED_FOR = frozenset({"1", "15", "16"})
"""Hold codes of condor_hold, `hold = true` and spooling."""
AD_DELAY = 330
HELD, EXITS = outcomes.JOB_HELD[0], outcomes.SHADOW_FAILED[0]
TRANSFER_FAILED = (
    Signature(
        "job_transfer_failed",
        "(Condor error code ",
        "DoUpload: (Condor error code 13, subcode 2) SHADOW at 192.0.2.1 failed to send file(s) to <192.0.2.7:2108>: "
        "|Error: reading from file /home/alice/in.dat: (errno 2) No such file or directory; STARTER failed to receive",
        r"\(Condor error code \d+, subcode -?\d+\) "
        r"(?:.{0,600}?(?:\|Error: |: error ))?(?P<reason>[^;]{0,300})",
        ("shadow",),
        routine=True,
        with_job=True,
    ),
    Signature(
        "job_transfer_failed",
        "DoDownload: ",
        "DoDownload: STARTER at 192.0.2.7 failed to send file(s) to <192.0.2.1:9618>: |Error: reading from file "
        "/scratch/dir_101/result.root: (errno 2) No such file or directory; SHADOW failed to receive file(s)",
        r"DoDownload: .{0,600}?(?:\|Error: |: error )(?P<reason>[^;]{0,300})",
        ("shadow",),
        routine=True,
        with_job=True,
    ),
)
EXPLANATIONS = (TRANSFER_FAILED[0], outcomes.STARTER_ERROR)
_PATH = re.compile(r"(?<![^ '\"])/[^\s:'\",;]{1,300}")


def find(view: View) -> Iterator[Finding]:
    points = access_points(view)
    for point in points:
        bar = point.bar(view, HELD, outcomes.JOB_HELD_BY_SHADOW)
        signs = [point.events(outcomes.JOB_HELD_BY_SHADOW, view.since), point.events(HELD, view.since)]
        signs.append(point.events(EXITS, view.since).where("status", outcomes.HOLD_STATUS.__eq__))
        if sum(map(Series.total, signs)) >= bar.burst:
            holds = once_per_job(*signs).where("code", lambda code: code not in ASKED_FOR)
            for storm in storms.storms(holds, bar, point.through):
                yield _from_logs(point, storm, view)
    for ads in view.ads("Scheduler"):
        if not any(same_host(ads.host, point.host) for point in points):
            yield from _from_ads(ads, view)


def _from_logs(point: AccessPoint, storm: Episode, view: View) -> Finding:
    count = storm.events.total()
    jobs = set(storm.events.column("job"))
    explanations = [
        point.events(kind, storm.started - 30, storm.last_seen).where("job", jobs.__contains__) for kind in EXPLANATIONS
    ]
    holds = once_per_job(storm.events, *explanations)
    reason, owners = commonest_reason(holds), point.owners(storm.events)
    # A job that is held while idle has no line with its owner.
    owners |= _newly_held(view, point.host, storm) if owners.pop("", 0) > count / 10 else Counter()
    users = worst(owners)
    victims = [user for user in users if owners[user] >= max(5, count / 20)]
    widespread = (
        len(victims) >= view.thresholds["users_for_warning"]
        and count >= point.starts(storm.started, storm.last_seen) / 2
    )
    whose = f" of {users[0]}" if len(victims) == 1 else f" of {len(victims)} users" if victims else ""
    return Finding(
        kind=KIND,
        host=point.host,
        subject=point.subject("schedd"),
        started=storm.started,
        detected=storm.detected,
        last_seen=storm.last_seen,
        ended=storm.ended,
        severity="warning" if widespread else "info",
        confidence="high",
        summary=f"{plural(count, 'job')}{whose} were held on {point.host}" + (f": {reason}" if reason else "."),
        culprits={"user": users, "path": _PATH.findall(reason)[:1], "node": point.nodes_to_blame(holds)},
        evidence=point.lines((outcomes.JOB_HELD_BY_SHADOW, *EXPLANATIONS, HELD), storm.started, storm.last_seen),
        ruled_out={MASS_CHANGE: "An error or a policy held these jobs, not condor_hold."},
    )


def _newly_held(view: View, host: str, storm: Episode) -> Counter[str]:
    tally: Counter[str] = Counter()
    for ads in view.ads("Submitter", host):
        held = storms.rises(ads, "HeldJobs", storm.started).count(storm.started, storm.last_seen + AD_DELAY)
        tally[user_name(ads.name)] += held
    return +tally


def _from_ads(ads: AdHistory, view: View) -> Iterator[Finding]:
    """Jobs that start and are held move the count of exits too; condor_hold mostly meets idle jobs."""
    held, exits = (storms.rises(ads, name, view.since) for name in ("TotalHeldJobs", "JobsExited"))
    for storm in storms.counter_storms(ads, held, exits, view.thresholds):
        count = storm.events.total()
        if exits.count(storm.started, storm.last_seen) >= 0.8 * count:
            yield Finding(
                kind=KIND,
                host=ads.host,
                subject="schedd",
                started=storm.started,
                detected=storm.detected,
                last_seen=storm.last_seen,
                ended=storm.ended,
                severity="info",
                confidence="medium",
                summary=f"{plural(count, 'job')} were held on {ads.host} as they ran.",
                culprits={"user": worst(_newly_held(view, ads.host, storm))},
                evidence=attributes(
                    ads, ads.between(storm.last_seen, storm.last_seen)[-1], "TotalHeldJobs", "JobsExited"
                ),
                alternatives=["black_hole_node", "credential_failures"],
            )


def blind_spots(view: View) -> dict[str, str]:
    if view.logs("schedd", "shadow"):
        return {}
    return {KIND: "Ads show that jobs were held but not why, nor whether by policy or by hand: add SchedLog."}


RUNBOOK = Runbook(
    kind=KIND,
    title="Many jobs are held",
    meaning="Errors or a policy put jobs on hold in numbers. They stay there until someone releases them. One user's "
    "holds are `info`; it is a warning when three users are hit and holds outnumber half of all starts.",
    signs="Holds in SchedLog or ShadowLog, each job counted once: 10 in five minutes or 40 across an hour, a share of "
    "all starts, and well above the usual rate. Without logs, TotalHeldJobs rising together with JobsExited.",
    look_alikes="condor_hold, submitting on hold and spooling are not counted. Holds on one node only are a black "
    "hole, and holds for want of a proxy or token are credential failures.",
    advice=(
        Advice("Rank the reasons: `condor_q -all -held -af Owner HoldReasonCode | sort | uniq -c | sort -rn`."),
        Advice(
            "Codes 12 and 13 are output and input transfer, 6 the executable, 7, 8 and 14 the job's own files and "
            "directory. If several users have them, check the filesystem or storage service that they share."
        ),
        Advice("Code 26 is SYSTEM_PERIODIC_HOLD, 21 the node's WANT_HOLD, 34 a resource limit: check recent changes."),
        Advice("Mend the cause, release one job to try it, then `condor_release -constraint 'HoldReasonCode == N'`."),
    ),
    checked="23.9.6 daemons; wordings from the source of 7.8 to 25.14",
    charts=(EventChart("Jobs held", HELD.name, "schedd"), AdChart("Held jobs", "Scheduler", "TotalHeldJobs")),
)

RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(RUNBOOK,),
    triggers=(*outcomes.JOB_HELD, outcomes.JOB_HELD_BY_SHADOW, *outcomes.SHADOW_FAILED, "Scheduler"),
    consults=(*JOINS, *TRANSFER_FAILED, outcomes.STARTER_ERROR),
    attributes={"Scheduler": ("TotalHeldJobs", "JobsExited"), "Submitter": ("HeldJobs",)},
    thresholds={**storms.thresholds(count=10, share=0.2, hourly_count=40, hourly_share=0.1), "users_for_warning": 3},
    lookback=storms.HOUR,
    consequences=(Consequence(KIND, MASS_CHANGE, "host", lead=AD_DELAY, lag=AD_DELAY, when=hits_same_user),),
    blind_spots=blind_spots,
)
