"""Shadows that give up on their jobs, on any node."""

from collections.abc import Iterator

from condor_triage.diagnosis.evidence import attributes, plural, worst
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins.access_points import (
    JOINS,
    AccessPoint,
    access_points,
    commonest_reason,
    once_per_job,
)
from condor_triage.diagnosis.joins.blame import on_its_node
from condor_triage.diagnosis.rule import Consequence, Rule
from condor_triage.diagnosis.runbook import AdChart, Advice, EventChart, Runbook
from condor_triage.diagnosis.signatures import outcomes
from condor_triage.diagnosis.signatures.daemons import CHILD_HUNG
from condor_triage.diagnosis.signatures.jobs import SHADOW_HUNG_REAPED
from condor_triage.diagnosis.spans import storms
from condor_triage.diagnosis.spans.episodes import Episode
from condor_triage.diagnosis.timeline.ad_history import AdHistory
from condor_triage.diagnosis.timeline.series import Series
from condor_triage.diagnosis.view import View, same_host

KIND = "shadow_exception_storm"
HUNG = "shadows_hung_on_filesystem"
STARTER_DIED = "the starter died as it began; its StarterLog has the reason"
EXITS = outcomes.SHADOW_FAILED[0]
SIGNS = (outcomes.SHADOW_EXCEPTED, outcomes.STARTER_ERROR, outcomes.SHADOW_CRASHED)
HOLDS = (outcomes.JOB_HELD_BY_SHADOW, outcomes.JOB_HELD[0])


def find(view: View) -> Iterator[Finding]:
    points = access_points(view)
    for point in points:
        bar = point.bar(view, *SIGNS, outcomes.STARTER_VANISHED)
        signs = [point.events(signature, view.since) for signature in SIGNS]
        signs.append(point.events(EXITS, view.since).where("status", outcomes.EXCEPTION_STATUS.__eq__))
        signs.append(_starters_dead_on_arrival(point, view.since))
        if sum(map(Series.total, signs)) >= min(bar.burst, bar.hourly):
            for storm in storms.storms(_unexplained(point, once_per_job(*signs), view.since), bar, point.through):
                yield _from_logs(point, storm, view)
    for ads in view.ads("Scheduler"):
        if not any(same_host(ads.host, point.host) for point in points):
            yield from _from_ads(ads, view)


def _starters_dead_on_arrival(point: AccessPoint, since: int) -> Series:
    """A starter that is missed after a long run went down with its node."""
    vanished = point.events(outcomes.STARTER_VANISHED, since)
    if not vanished:
        return vanished
    offered = point.events(outcomes.JOB_OFFERED, vanished.times[0] - storms.BURST, vanished.times[-1])
    started = dict(zip(offered.column("pid"), offered.times, strict=True))
    rows = enumerate(zip(vanished.times, vanished.column("pid"), strict=True))
    dead = vanished.pick([index for index, (time, pid) in rows if 0 <= time - started.get(pid, 0) <= storms.BURST])
    dead.fields["reason"] = [STARTER_DIED] * len(dead.times)
    return dead


def _unexplained(point: AccessPoint, events: Series, since: int) -> Series:
    """Without shadows that the schedd killed as hung, and starter errors that only led to a hold."""
    hung = set(point.schedd.events(CHILD_HUNG, SHADOW_HUNG_REAPED, start=since - storms.HOUR).column("pid"))
    held = {job for signature in HOLDS for job in point.events(signature, since).column("job")}
    runs = enumerate(zip(events.column("job"), events.column("pid"), strict=True))
    return events.pick([index for index, (job, pid) in runs if pid not in hung and job not in held])


def _from_logs(point: AccessPoint, storm: Episode, view: View) -> Finding:
    events = storm.events
    count, starts = events.total(), point.starts(storm.started - 10, storm.last_seen)
    owners, reason = point.owners(events), commonest_reason(events)
    one_user = point.is_one_users_trouble(events)
    crippling = count >= max(view.thresholds["count_for_critical"], 0.8 * starts)
    # With no other node in the log, nothing shows whether the same jobs would run elsewhere.
    at_work = {node for kind in JOINS for node in point.events(kind, 0).column("node")}
    only_node = sorted(at_work) if len(at_work) == 1 else []
    alternatives = ["execute_nodes_lost"] if "no longer talk" in reason else ["black_hole_node"] if only_node else []
    return Finding(
        kind=KIND,
        host=point.host,
        subject=point.subject("shadow"),
        started=storm.started,
        detected=storm.detected,
        last_seen=storm.last_seen,
        ended=storm.ended,
        severity="info" if one_user else "critical" if crippling else "warning",
        confidence="high" if reason else "medium",
        summary=f"{plural(count, 'shadow')} on {point.host} gave up on their jobs"
        + (f", while {starts:,} started" if starts >= count else "")
        + (f": {reason}" if reason else ". ShadowLog has the reason."),
        culprits={
            "daemon": [point.subject("shadow")],
            "user": worst(owners),
            "node": only_node or point.nodes_to_blame(events),
        },
        evidence=point.lines((*SIGNS, outcomes.STARTER_VANISHED, EXITS), storm.started, storm.last_seen),
        ruled_out={HUNG: "The schedd did not kill these shadows as hung."} if point.schedd.first else {},
        alternatives=alternatives,
        facts={"reason": reason},
    )


def _from_ads(ads: AdHistory, view: View) -> Iterator[Finding]:
    exceptions, exits = (storms.rises(ads, name, view.since) for name in ("JobsExitException", "JobsExited"))
    for storm in storms.counter_storms(ads, exceptions, exits, view.thresholds):
        yield Finding(
            kind=KIND,
            host=ads.host,
            subject="shadow",
            started=storm.started,
            detected=storm.detected,
            last_seen=storm.last_seen,
            ended=storm.ended,
            severity="warning",
            confidence="low",
            summary=f"{plural(storm.events.total(), 'shadow')} on {ads.host} excepted or were killed as hung.",
            culprits={"daemon": ["shadow"]},
            evidence=attributes(
                ads, ads.between(storm.last_seen, storm.last_seen)[-1], "JobsExitException", "JobsExited"
            ),
            alternatives=[HUNG, "black_hole_node"],
            advice=['Search SchedLog for "appears hung", and ShadowLog for `ERROR "`: they tell the causes apart.'],
        )


def _kills_starters(cause: Finding, effect: Finding) -> bool:
    on_that_node = same_host(cause.host, effect.host) or on_its_node(cause, effect)
    return effect.facts.get("reason") == STARTER_DIED and "node" in cause.culprits and on_that_node


def blind_spots(view: View) -> dict[str, str]:
    if view.logs("schedd", "shadow") or view.ads("Scheduler"):
        return {}
    return {KIND: "Needs SchedLog, ShadowLog or the Scheduler ad."}


RUNBOOK = Runbook(
    kind=KIND,
    title="Shadows give up on their jobs",
    meaning="Shadows stop with an error, crash, or find that the starter cannot run the job or has died. The job goes "
    "back to idle and is matched again, so users see jobs that never run, and the schedd gives up claims.",
    signs='`ERROR "..."`, `Error from` or a starter gone at once in ShadowLog, exit status 4 or a signal in '
    "SchedLog, or a rise of "
    "JobsExitException: 10 in five minutes or 8 across an hour, a share of all starts, and well above the usual rate.",
    look_alikes="Shadows killed as hung also exit with status 4; they are not counted. Exceptions on one node only are "
    "a black hole. One user's exceptions, while many others run well, are `info`.",
    advice=(
        Advice("Rank the reasons: `grep -o 'ERROR \".*' ShadowLog | sort | uniq -c | sort -rn | head`."),
        Advice(
            "Each new shadow reads the configuration afresh, so a bad edit strikes without a reconfig. "
            "If the reason names a setting, mend it; `condor_config_val -v NAME` gives its file and line."
        ),
        Advice("`Error from slot...` is the starter's: look at what all nodes share, such as the wrapper or an image."),
        Advice("If one user's jobs cause it, `condor_hold` them, so that they stop using up matches."),
    ),
    checked="23.9.6 daemons; wordings from the source of 7.8 to 25.14",
    charts=(
        EventChart("Shadow exceptions", outcomes.SHADOW_EXCEPTED.name, "shadow"),
        EventChart("Errors from starters", outcomes.STARTER_ERROR.name, "shadow"),
        AdChart("Exceptions since the schedd started", "Scheduler", "JobsExitException"),
    ),
)

RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(RUNBOOK,),
    triggers=(*SIGNS, outcomes.STARTER_VANISHED, *outcomes.SHADOW_FAILED, "Scheduler"),
    consults=(*JOINS, CHILD_HUNG, SHADOW_HUNG_REAPED, outcomes.JOB_HELD_BY_SHADOW, *outcomes.JOB_HELD),
    attributes={"Scheduler": ("JobsExitException", "JobsExited")},
    thresholds={**storms.thresholds(count=10, share=0.1), "count_for_critical": 50},
    lookback=storms.HOUR,
    consequences=(Consequence("disk_full", KIND, "pool", when=_kills_starters),),
    blind_spots=blind_spots,
)
