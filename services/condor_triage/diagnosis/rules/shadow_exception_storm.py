"""Shadows that give up on their jobs, on any node."""

from collections.abc import Iterator

from condor_triage.diagnosis.causes import ALL_NODES, ANY, Component, Layer, disk
from condor_triage.diagnosis.evidence import attributes, plural, worst
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins import lives
from condor_triage.diagnosis.joins.access_points import (
    EXCERPT_SHARE,
    MANY_USERS,
    AccessPoint,
    access_points,
    chief_owner,
    commonest_reason,
    victims,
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

KIND = "shadow_exception_storm"
HUNG = "shadows_hung_on_filesystem"
STARTER_DIED = "the starter died as it began; its StarterLog has the reason"
SIGNS = (outcomes.SHADOW_EXCEPTED, outcomes.STARTER_ERROR, outcomes.SHADOW_CRASHED)
GIVING_UP = (Ending.EXCEPTION, Ending.STARTER_ERROR, Ending.STARTER_LOST)
CRIPPLING_SHARE = 0.8
"""Of all starts."""
CUT_OFF = ("Can no longer talk", "Failed to connect", "Cannot connect")
"""How a shadow's own reason begins when it has lost the node."""
RANK_REASONS = """`grep -oE '(ERROR "|Error from |Reconnect FAILED).*' ShadowLog | sort | uniq -c | sort -rn | head`"""


def find(view: View) -> Iterator[Finding]:
    points = access_points(view)
    for point in points:
        runs = list(filter(_gave_up, point.lost(view.since, *GIVING_UP)))
        if len(runs) >= min(EXCERPT_SHARE * view.thresholds["count"], view.thresholds["hourly_count"]):
            runs = [run for run in runs if not _is_stopping(point, run, view)]
            for storm in point.storms(runs, point.bar(view, *SIGNS, outcomes.STARTER_VANISHED)):
                yield _from_logs(point, storm, view)
    for ads in view.ads("Scheduler"):
        if not any(same_host(ads.host, point.host) for point in points):
            yield from _from_ads(ads, view)


def _gave_up(run: Run) -> bool:
    """A starter that is missed after a long run went down with its node."""
    return run.ending != Ending.STARTER_LOST or run.ended_within(storms.BURST)


def _is_stopping(point: AccessPoint, run: Run, view: View) -> bool:
    """A host that shuts down kills shadows that the schedd has not signalled."""
    return run.detail.startswith("signal") and lives.stopped_at(view, point.host, "schedd", run.ended) is not None


def _from_logs(point: AccessPoint, storm: Span[list[Run]], view: View) -> Finding:
    runs = storm.events
    jobs = {run.job for run in runs} - {""}
    starts = point.starts(min(run.started or run.ended for run in runs), storm.last_seen)
    owners = point.owners(jobs)
    reason = commonest_reason(STARTER_DIED if run.ending == Ending.STARTER_LOST else run.detail for run in runs)
    nodes = point.nodes_to_blame((run.node for run in runs), storm)
    at_work = point.users_at_work(storm)
    culprit = chief_owner(owners) if len(at_work) > len(+owners) or len(+owners) == 1 else ""
    crippling = len(runs) >= max(view.thresholds["count_for_critical"], CRIPPLING_SHARE * starts)
    # With no other node in the log, nothing shows whether the same jobs would run elsewhere.
    only_node = sorted(all_nodes) if len(all_nodes := point.nodes_at_work(0)) == 1 else []
    cut_off = reason.startswith(CUT_OFF)
    example = next((run for run in reversed(runs) if run.node), None)
    return Finding(
        kind=KIND,
        host=point.host,
        subject=point.subject("shadow"),
        **storm.times,
        severity="info" if culprit and len(at_work) >= MANY_USERS else "critical" if crippling else "warning",
        confidence="high" if reason else "medium",
        summary=f"{plural(len(runs), 'shadow')} on {point.host} gave up on "
        + (plural(len(jobs), "job") if jobs else "their jobs")
        + (f", while {starts:,} started" if starts >= len(runs) else "")
        + (f": {reason}" if reason else ". ShadowLog has the reason."),
        layer=Layer.JOBS,
        breaks=[Component(point.host, point.subject("shadow"))],
        needs=[
            *(Component(point.host, point.subject(daemon)) for daemon in ("schedd", "shadow")),
            point.part("credentials", "".join(worst(owners)[:1])),
            *(part for node in (only_node or nodes)[:1] for part in (Component(node, "startd"), disk(node))),
            *([ALL_NODES] if cut_off or reason == STARTER_DIED else []),
            *([disk(ANY)] if "No space left on device" in reason else []),
        ],
        culprits={
            "daemon": [point.subject("shadow")],
            "user": [culprit] if culprit else [],
            "node": only_node or nodes,
        },
        affected=victims(owners, culprit),
        evidence=point.lines(
            (*SIGNS, outcomes.STARTER_VANISHED, outcomes.SHADOW_FAILED[0]), storm.started, storm.last_seen
        ),
        ruled_out={HUNG: "The schedd did not kill these shadows as hung."} if point.schedd.first else {},
        alternatives=["execute_nodes_lost"] if cut_off else ["black_hole_node"] if only_node else [],
        advice=_advice(example) if example and example.ending != Ending.EXCEPTION else [],
        jobs_lost=len(jobs),
    )


def _advice(run: Run) -> list[str]:
    return [
        f"The starters fail. On {run.node}, read what StartLog and StarterLog.slot* say about job {run.job}.",
        "Look at what the nodes share: USER_JOB_WRAPPER, hooks, images, the user directory, and whatever kills "
        "processes there. The jobs go back to idle, and run once it is mended.",
    ]


def _from_ads(ads: AdHistory, view: View) -> Iterator[Finding]:
    exceptions, exits = (storms.rises(ads, name, view.since) for name in ("JobsExitException", "JobsExited"))
    for storm in storms.counter_storms(ads, exceptions, exits, view.thresholds):
        yield Finding(
            kind=KIND,
            host=ads.host,
            subject="shadow",
            **storm.times,
            started_within=AD_DELAY,
            severity="warning",
            confidence="low",
            summary=f"{plural(storm.events.total(), 'shadow')} on {ads.host} excepted or were killed as hung.",
            layer=Layer.JOBS,
            needs=[Component(ads.host, "schedd"), Component(ads.host, "shadow")],
            culprits={"daemon": ["shadow"]},
            evidence=attributes(ads, ads.at(storm.last_seen), "JobsExitException", "JobsExited"),
            alternatives=[HUNG, "black_hole_node"],
            advice=[f'Search SchedLog for "appears hung". If it is not there, rank the reasons: {RANK_REASONS}.'],
        )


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
    look_alikes="Shadows killed as hung also exit with status 4; they are not counted, nor are those that a schedd "
    "ends as it is turned off. Exceptions on one node only are "
    "a black hole. One user's exceptions, while many others run well, are `info`.",
    advice=(
        Advice(f"Rank the reasons: {RANK_REASONS}."),
        Advice(
            "A starter that fails leaves its reason in the node's StarterLog, and in the job: `condor_q -all -af "
            "VacateReason | sort | uniq -c`.",
            since=(23, 9, 0),
        ),
        Advice(
            "Each new shadow reads the configuration afresh, so a bad edit strikes without a reconfig. "
            "If the reason names a setting, mend it; `condor_config_val -v NAME` gives its file and line."
        ),
        Advice("`Error from slot...` is the starter's: look at what all nodes share, such as the wrapper or an image."),
        Advice(
            "If one user's jobs cause it, `condor_hold USER` keeps them from using up matches. "
            "It stops those that run, too."
        ),
    ),
    do_not="Do not restart the schedd: new shadows fail in the same way, and running jobs are put at risk.",
    checked="23.9.6 and 25.14.1 daemons; wordings from the source of 7.8 to 25.14",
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
    consults=(*job_runs.SIGNATURES, *lives.SIGNATURES),
    attributes={"Scheduler": ("JobsExitException", "JobsExited")},
    thresholds={**storms.thresholds(count=10, share=0.1), "count_for_critical": 50},
    lookback=storms.HOUR,
    blind_spots=blind_spots,
)
