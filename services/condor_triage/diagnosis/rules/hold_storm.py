"""Many jobs held by errors or by policy. Holds by condor_hold are mass_job_state_change."""

import errno
import json
import re
from collections import Counter
from collections.abc import Iterator
from shlex import quote
from typing import Any

from condor_triage.diagnosis.causes import ANY, Component, Layer, disk
from condor_triage.diagnosis.evidence import attributes, plural, user_name, worst
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins.access_points import (
    EXCERPT_SHARE,
    MAJORITY,
    AccessPoint,
    access_points,
    commonest_reason,
    ranked,
)
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import AdChart, Advice, EventChart, Runbook
from condor_triage.diagnosis.signatures import outcomes
from condor_triage.diagnosis.spans import storms
from condor_triage.diagnosis.spans.span import Span
from condor_triage.diagnosis.timeline import job_runs
from condor_triage.diagnosis.timeline.ad_history import AdHistory
from condor_triage.diagnosis.timeline.job_runs import Ending, Run
from condor_triage.diagnosis.timers import AD_DELAY
from condor_triage.diagnosis.view import View, same_host

KIND = "hold_storm"
HELD = outcomes.JOB_HELD[0]
CULPRITS_SHARE = 0.2
"""A user with less of the holds is not who makes the storm."""
BYSTANDERS_JOBS, BYSTANDERS_SHARE = 5, 0.05
"""Holds beyond the worst-hit users' own that are no longer everyday ones."""
SHARE_OF_STARTS = 0.5
"""Fewer holds than this leave the pool mostly at work."""
OWNERS_KNOWN = 0.9
"""Below this share, the Submitter ads must tell whose the jobs are."""
FILE_CODES = frozenset({"6", "7", "8", "12", "13", "14", "22"})
"""Holds that a daemon words, about a file. Their subcode is the errno."""
CHECKS = {
    "6": "The executable cannot be run",
    "7": "The output file cannot be opened",
    "8": "The input file cannot be opened",
    "12": "Output cannot be transferred",
    "13": "Input cannot be transferred",
    "14": "The working directory cannot be entered",
    "21": "The nodes' WANT_HOLD holds them",
    "22": "The event log cannot be written",
    "26": "SYSTEM_PERIODIC_HOLD holds them",
    "34": "They use more than they requested",
}
_PATH = re.compile(r"(?<![^ '\"])/[^\s:'\",;]{1,300}")


def find(view: View) -> Iterator[Finding]:
    points = access_points(view)
    for point in points:
        holds = point.lost(view.since, Ending.HELD)
        if len(holds) >= EXCERPT_SHARE * view.thresholds["count"]:
            bar = point.bar(view, HELD, outcomes.JOB_HELD_BY_SHADOW)
            for storm in point.storms(holds, bar):
                if len({run.job for run in storm.events}) >= min(view.thresholds["count"], bar.burst):
                    yield _from_logs(point, storm, view)
    for ads in view.ads("Scheduler"):
        if not any(same_host(ads.host, point.host) for point in points):
            yield from _from_ads(ads, view)


def _from_logs(point: AccessPoint, storm: Span[list[Run]], view: View) -> Finding:
    count, times = len({run.job for run in storm.events}), len(storm.events)
    code = min(tally := Counter(run.code for run in storm.events), key=lambda code: (not code, -tally[code], code))
    alike = [run for run in storm.events if run.code in (code, "")]
    reason, owners = commonest_reason(run.detail for run in alike), point.owners(run.job for run in alike)
    # A job that is held while idle has no line with its owner.
    known = 1 - owners.pop("", 0) / count
    owners |= _newly_held(view, point.host, storm) if known < OWNERS_KNOWN else Counter()
    widespread = _is_widespread(owners, point.starts(storm.started, storm.last_seen), view, times)
    nodes = point.nodes_to_blame((run.node for run in storm.events), storm)
    users, culprits = worst(owners), worst(owners, MAJORITY if widespread else CULPRITS_SHARE)
    number, _, subcode = code.partition(",")
    paths = _PATH.findall(reason)[:1] if number in FILE_CODES else []
    no_room = number in FILE_CODES and subcode in (str(errno.ENOSPC), str(errno.EDQUOT))
    alone = len(culprits) == 1 and not widespread
    whose = f" of {culprits[0]}" if alone else f" of {plural(len(+owners), 'user')}" if users else ""
    return Finding(
        kind=KIND,
        host=point.host,
        subject=point.subject("schedd"),
        **storm.times,
        severity="warning" if widespread and _has_witness(point, storm, view) else "info",
        confidence="high",
        summary=f"{plural(count, 'job')}{whose} were held on {point.host}"
        + (f" ({times:,} times in all)" if times > count else "")
        + (f": {reason}" if reason else "."),
        layer=Layer.JOBS,
        breaks=[point.part("holds", user) for user in users or [""]],
        needs=[
            point.part("credentials", "".join(users[:1])),
            *(Component(node, "startd") for node in nodes[:1]),
            *(disk(host) for host in (ANY, *{run.node for run in alike} - {""}) if no_room),
        ],
        culprits={"user": culprits, "path": paths, "node": [] if culprits and nodes[1:] else nodes},
        affected={"user": [user for user in users if user not in culprits]},
        evidence=point.lines_of(
            (outcomes.JOB_HELD_BY_SHADOW, outcomes.TRANSFER_FAILED[0], outcomes.STARTER_ERROR, HELD), alike
        ),
        ruled_out={"mass_job_state_change": "An error or a policy held these jobs, not condor_hold."},
        advice=_advice(alike[-1].job, number, [] if widespread else culprits),
        jobs_lost=len({run.job for run in storm.events if run.node}),
    )


def _is_widespread(owners: Counter[str], starts: int, view: View, holds: int = 0) -> bool:
    """Enough is left without the worst-hit users, however thinly it is spread over the others."""
    beyond = sum(owners[user] for user in ranked(owners)[round(view.thresholds["users_for_warning"]) - 1 :])
    total = owners.total()
    return beyond >= max(BYSTANDERS_JOBS, BYSTANDERS_SHARE * total) and max(holds, total) >= SHARE_OF_STARTS * starts


def _has_witness(point: AccessPoint, storm: Span[list[Run]], view: View) -> bool:
    """A user can forge SchedLog's lines about idle jobs, so the Scheduler ad must agree where it is read."""
    if any(run.node for run in storm.events):
        return True
    histories = [ads for ads in view.ads("Scheduler", point.host) if ads.at(storm.started)]
    held = (sample.number("TotalHeldJobs") or 0 for ads in histories for sample in ads.between(storm.started))
    return not histories or max(held) >= len({run.job for run in storm.events}) / 2


def _advice(job: str, code: str, users: list[str]) -> list[str]:
    if not code:
        return []
    chosen = f"HoldReasonCode == {code}" + "".join(
        f" && Owner == {json.dumps(user)}" for user in users if len(users) == 1
    )
    who = f"ask {' and '.join(users)} to mend it" if users else "mend what all these users' jobs share"
    return [
        f"{CHECKS.get(code, f'They have hold code {code}')}: read `condor_q {job} -af HoldReason`, and {who}.",
        f"Try one with `condor_release {job}`, then the rest: `condor_release -constraint {quote(chosen)}`.",
    ]


def _newly_held(view: View, host: str, storm: Span[Any]) -> Counter[str]:
    tally: Counter[str] = Counter()
    for ads in view.ads("Submitter", host):
        held = storms.rises(ads, "HeldJobs", storm.started).count(storm.started, storm.last_seen + AD_DELAY)
        tally[user_name(ads.name)] += held
    return +tally


def _from_ads(ads: AdHistory, view: View) -> Iterator[Finding]:
    """Jobs that start and are held move the count of exits too; condor_hold mostly meets idle jobs."""
    held, exits = (storms.rises(ads, name, view.since) for name in ("TotalHeldJobs", "JobsExited"))
    for storm in storms.counter_storms(ads, held, exits, view.thresholds):
        count, exited = storm.events.total(), exits.count(storm.started, storm.last_seen)
        if exited >= storms.HELD_AS_THEY_RAN * count:
            owners = _newly_held(view, ads.host, storm)
            culprits = worst(owners, CULPRITS_SHARE)
            yield Finding(
                kind=KIND,
                host=ads.host,
                subject="schedd",
                **storm.times,
                started_within=AD_DELAY,
                severity="warning" if _is_widespread(owners, exited, view) else "info",
                confidence="medium",
                summary=f"{plural(count, 'job')} were held on {ads.host} as they ran.",
                layer=Layer.JOBS,
                culprits={"user": culprits},
                affected={"user": [user for user in worst(owners) if user not in culprits]},
                evidence=attributes(ads, ads.at(storm.last_seen), "TotalHeldJobs", "JobsExited"),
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
    "holds are `info`; it is a warning when one cause hits three users or more and "
    "holds outnumber half of all starts.",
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
    do_not="Do not release them all before the cause is mended: they would only be held again.",
    checked="23.9.6 and 25.14.1 daemons; wordings from the source of 7.8 to 25.14",
    charts=(EventChart("Jobs held", HELD.name, "schedd"), AdChart("Held jobs", "Scheduler", "TotalHeldJobs")),
)

RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(RUNBOOK,),
    triggers=(*outcomes.JOB_HELD, outcomes.JOB_HELD_BY_SHADOW, *outcomes.SHADOW_FAILED, "Scheduler"),
    consults=job_runs.SIGNATURES,
    attributes={"Scheduler": ("TotalHeldJobs", "JobsExited"), "Submitter": ("HeldJobs",)},
    thresholds={**storms.thresholds(count=10, share=0.2, hourly_count=40, hourly_share=0.1), "users_for_warning": 3},
    lookback=storms.HOUR,
    blind_spots=blind_spots,
)
