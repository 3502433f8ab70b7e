"""The same jobs start again and again, and never finish."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter
from statistics import median_low

from condor_triage.diagnosis.causes import Component, Layer, disk, jobs_of
from condor_triage.diagnosis.evidence import duration, plural, worst
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins.access_points import (
    AccessPoint,
    access_points,
    chief_owner,
    commonest_reason,
    victims,
)
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import Advice, EventChart, Runbook
from condor_triage.diagnosis.signatures import outcomes
from condor_triage.diagnosis.spans.span import Span, group_by_gaps
from condor_triage.diagnosis.spans.storms import HOUR, Bar
from condor_triage.diagnosis.timeline import job_runs
from condor_triage.diagnosis.timeline.job_runs import Ending, Run
from condor_triage.diagnosis.timeline.queues import QUEUE, QueueTrouble
from condor_triage.diagnosis.timers import NEGOTIATOR_INTERVAL
from condor_triage.diagnosis.view import View, same_host

KIND = "jobs_restart_in_loop"
AT_ONCE = 15
"""A run that ends this soon has not got as far as the job's own work."""
MOSTLY = 0.8
FEWEST_UNHARMED = 3
"""Others' jobs that must start and stay to show that the pool works."""
ALIKE_SHARE, ALIKE_SECONDS = 0.15, 5
"""How far the lengths of runs that one limit cuts short can differ. Preemption strikes at any time."""
RETRIES = 10
"""A job with max_retries that leaves the queue after no more tries than this did as its owner meant."""
PATIENCE = 2 * NEGOTIATOR_INTERVAL
"""The least that a job may wait for its next start while its loop goes on."""
ALWAYS_REQUEUED = "expression 'false' evaluated"
"""`on_exit_remove = false` is how a job asks to run on a schedule."""
MAX_RETRIES = "jobmaxretries"
FELT = 0.1
"""The share of all starts that loops must take to be the pool's trouble. A large pool always has a few."""
RESTARTING = set(Ending) - {Ending.FAILED}
ANY_TIME = (Ending.EVICTED, Ending.RETURNED, Ending.STARTER_LOST)
SENT_BACK = (Ending.EVICTED, Ending.RETURNED, Ending.REFUSED)
WORDS = {
    Ending.REQUEUED: "exit and are put back in the queue",
    Ending.HELD: "are held and released",
    Ending.REFUSED: "are refused by the node",
    Ending.EVICTED: "are evicted",
    Ending.RETURNED: "go back to idle",
}
_ended = attrgetter("ended")


def find(view: View) -> Iterator[Finding]:
    points = access_points(view)
    for point in points:
        runs = [run for run in point.lost(view.since, *RESTARTING) if run.node and run.job]
        if not runs:
            continue
        everywhere = list(_every_start(point, runs, view))
        yield from (_finding(point, span, _only_one_hit(point, span)) for span in everywhere)
        loops = [
            loop
            for loop in _loops(point, {run.job for run in runs}, view)
            if not any(span.started <= loop.detected <= span.last_seen for span in everywhere)
        ]
        yield from _by_user(point, loops, view)
    for history in view.timeline.queues.values():
        if not any(same_host(point.host, history.host) or not history.host for point in points):
            yield from (_from_queue(history.host, trouble) for trouble in history.troubles if _is_loop(trouble, view))


def _every_start(point: AccessPoint, runs: list[Run], view: View) -> Iterator[Span[list[Run]]]:
    """Nearly all that starts comes straight back, with no error in the access point's logs."""
    bounced = [run for run in runs if run.ending in SENT_BACK and run.ended_within(AT_ONCE)]
    if len(bounced) >= (least := view.thresholds["failed_starts"]):
        for storm in point.storms(bounced, Bar(least, float("inf"))):
            starts = point.starts(storm.started, max(run.started or 0 for run in storm.events))
            again = len(storm.events) - len({run.job for run in storm.events})
            if len(storm.events) >= MOSTLY * starts and again >= least / 2:
                yield storm


def _only_one_hit(point: AccessPoint, storm: Span[list[Run]]) -> str:
    """Jobs that come straight back start so often that one user's can be most of all starts."""
    user = chief_owner(point.owners(run.job for run in storm.events), MOSTLY)
    lost = {run.job for run in storm.events}
    started = set(point.started(storm.started, storm.last_seen - AT_ONCE).column("job"))
    unharmed = point.owners(started - lost)
    return user if unharmed.total() - unharmed[user] >= FEWEST_UNHARMED else ""


def _loops(point: AccessPoint, jobs: set[str], view: View) -> Iterator[Span[list[Run]]]:
    """One for each job that has lost too many runs in the same way. Among several, one run fewer will do."""
    least, losses = round(view.thresholds["runs"]) - 1, point.runs.losses
    lost: dict[str, list[Run]] = {job: [] for job in sorted(job for job in jobs if losses[job] >= least)}
    for run in point.lost(0, *RESTARTING) if lost else ():
        if run.job in lost and run.node:
            lost[run.job].append(run)
    finished = set(point.events(outcomes.JOB_ENDED, view.since).column("job")) if lost else set()
    for job, all_runs in lost.items():
        runs = _alike(all_runs)
        if len(runs) < least or _is_meant(runs, job in finished, view):
            continue
        started, last = runs[0].started or runs[0].ended, runs[-1].ended
        if detected := next(
            (run.ended for run in runs[least - 1 :] if run.ended - started >= view.thresholds["seconds"]), 0
        ):
            over = job in finished or point.through - last > PATIENCE + 2 * (last - started) / len(runs)
            yield Span(started, detected, last, last if over else None, runs)


def _is_meant(runs: list[Run], finished: bool, view: View) -> bool:
    """It runs on a schedule, or came to an end after a few tries."""
    expression = runs[-1].detail.lower()
    few = len(runs) <= RETRIES if MAX_RETRIES in expression else len(runs) < view.thresholds["runs"]
    return ALWAYS_REQUEUED in expression or (finished and few)


def _alike(runs: list[Run]) -> list[Run]:
    """What nodes that come and go do to jobs counts only if it nearly always comes after the same time."""
    evicted = [run for run in runs if run.ending in ANY_TIME]
    if len(evicted) <= len(runs) / 2:
        return [run for run in runs if run.ending not in ANY_TIME]
    typical = median_low(run.length for run in evicted)
    alike = [run for run in evicted if abs(run.length - typical) <= max(ALIKE_SHARE * typical, ALIKE_SECONDS)]
    return alike if len(alike) >= MOSTLY * len(runs) else []


def _by_user(point: AccessPoint, loops: list[Span[list[Run]]], view: View) -> Iterator[Finding]:
    """One finding for each user, or one for all where the nodes do the same to many users' jobs."""
    for together in group_by_gaps(loops, PATIENCE, attrgetter("started"), attrgetter("last_seen")):
        by_user: dict[str, list[Span[list[Run]]]] = defaultdict(list)
        imposed = [loop for loop in together if loop.events[-1].ending not in (Ending.REQUEUED, Ending.HELD)]
        many = len(point.owners(loop.events[0].job for loop in imposed)) >= view.thresholds["users_for_warning"]
        shared = set()
        if many and len((span := _united(imposed)).events) >= FELT * point.starts(span.started, span.last_seen):
            shared = {loop.events[0].job for loop in imposed}
            yield _finding(point, span, "")
        for loop in together:
            if (job := loop.events[0].job) not in shared:
                by_user[point.owner(job) or f"cluster {job_runs.cluster_of(job)}"].append(loop)
        for user, own in sorted(by_user.items()):
            span = _united(own)
            if own[1:]:
                yield _finding(point, span, user)
            elif last_runs := span.events[round(view.thresholds["runs"]) - 1 :]:
                yield _finding(point, replace(span, detected=max(span.detected, last_runs[0].ended)), user)


def _united(loops: list[Span[list[Run]]]) -> Span[list[Run]]:
    last = max(loop.last_seen for loop in loops)
    return Span(
        min(loop.started for loop in loops),
        min(loop.detected for loop in loops),
        last,
        None if any(loop.ended is None for loop in loops) else last,
        sorted((run for loop in loops for run in loop.events), key=_ended),
    )


def _finding(point: AccessPoint, span: Span[list[Run]], whose: str) -> Finding:
    """`whose` is empty when it is the pool's trouble."""
    runs = span.events
    jobs = Counter(run.job for run in runs)
    owners, job = point.owners(jobs), worst(jobs)[0]
    user = whose if whose in owners else ""
    ending = Ending(worst(Counter(run.ending for run in runs))[0])
    reason = commonest_reason(run.detail for run in runs if run.ending == ending)
    length = max(median_low(run.length for run in runs), 1)
    used = sorted({run.node for run in runs})
    nodes = used if len(used) == 1 and ending in SENT_BACK else point.nodes_to_blame((run.node for run in runs), span)
    needs = [part for node in nodes[:1] for part in (Component(node, "startd"), disk(node))]
    if ending == Ending.HELD:
        needs += [point.part("holds", user), point.part("credentials", user)]
    elif ending not in WORDS:
        needs.append(Component(point.host, point.subject("shadow")))
    example = next(run for run in reversed(runs) if run.job == job)
    return Finding(
        kind=KIND,
        host=point.host,
        subject=point.subject("schedd") + (f" {whose}" if whose else ""),
        **span.times,
        started_within=max(NEGOTIATOR_INTERVAL, length),
        severity="info" if whose else "warning",
        confidence="high" if ending != Ending.RETURNED and (reason or not whose) else "medium",
        summary=f"{plural(len(jobs), 'job')}{f' of {whose}' if whose else ''} on {point.host} started {len(runs):,} "
        f"times without finishing: they {WORDS.get(ending, 'end in an error')}, typically {duration(length)} after "
        "starting" + (f". {reason}" if reason else "."),
        layer=Layer.RESTARTS,
        breaks=[jobs_of(user, point.host)] if user or not whose else [],
        needs=needs,
        culprits={"user": [user] if user else [], "node": [] if ending == Ending.REQUEUED else nodes},
        affected=victims(owners, user),
        evidence=point.lines_of(reversed(job_runs.ENDINGS), [run for run in runs if run.node in nodes] or runs),
        advice=_advice(replace(example, ending=ending), length, user),
        jobs_lost=len(jobs),
    )


def _advice(run: Run, length: int, user: str) -> list[str]:
    job, owner = run.job, user or "its owner"
    if run.ending == Ending.REQUEUED:
        step = (
            f"See how it exits with `condor_q {job} -af ExitCode ExitSignal Err`. Have {owner} mend that, and limit "
            "the tries with max_retries."
        )
    elif run.ending == Ending.HELD:
        step = (
            f"See why with `condor_q {job} -af HoldReason LastHoldReason`. Have {owner} mend that, and let "
            "periodic_release, or SYSTEM_PERIODIC_RELEASE, give up at some NumHolds."
        )
    elif run.ending == Ending.RETURNED:
        step = (
            "SchedLog does not tell an eviction from a starter that gives up, the job's own retry or "
            f"condor_vacate_job. Analyze ShadowLog with it, or see `condor_q {job} -af VacateReason ExitCode`."
        )
    elif length > AT_ONCE and run.ending in SENT_BACK:
        step = (
            f"Something ends each run after {duration(length)}: check `condor_config_val -startd PREEMPT "
            f"MAXJOBRETIREMENTTIME` on {run.node}. Raise that limit, or have {owner} shorten or checkpoint the jobs."
        )
    else:
        step = (
            f"The starter gives up before the job runs. `condor_q {job} -af VacateReason`, or StartLog and "
            f"StarterLog.slot* on {run.node}, say why: often a full or read-only EXECUTE, a hook or a container."
        )
    return [step, f"Meanwhile `condor_hold {job}` ends a job's loop. It stops the job if it is running."]


def _is_loop(trouble: QueueTrouble, view: View) -> bool:
    """Many starts alone are what preemption leaves too."""
    jobs, least = trouble.latest, view.thresholds["runs"]
    futile = max(jobs.exits, jobs.attempts - jobs.starts) >= least or jobs.starts > RETRIES
    return jobs.verdict == "restarting" and futile and trouble.last_seen >= view.since


def _from_queue(host: str, trouble: QueueTrouble) -> Finding:
    jobs = trouble.latest
    return Finding(
        kind=KIND,
        host=host,
        subject=f"schedd {jobs.user}",
        started=trouble.started,
        detected=trouble.seen[0][0],
        last_seen=trouble.last_seen,
        ended=trouble.ended,
        severity="info",
        confidence="medium",
        summary=jobs.summary,
        layer=Layer.RESTARTS,
        breaks=[jobs_of(jobs.user)],
        culprits={"user": [jobs.user]},
        evidence=jobs.evidence,
        advice=jobs.advice,
    )


def blind_spots(view: View) -> dict[str, str]:
    if view.logs("schedd", "shadow") or view.timeline.queues:
        return {}
    return {KIND: "Needs SchedLog and ShadowLog, or the jobs' ads."}


RUNBOOK = Runbook(
    kind=KIND,
    title="Jobs restart in a loop",
    meaning="The same jobs start, end and go back to idle again and again. They use up slots and their owner's share, "
    "and never finish. One user's loop is `info`; it is a warning when nearly every start fails, or the nodes do it "
    "to three users and a tenth of all starts.",
    signs="Five runs of one job, or four of several, over four minutes or more that are put back by on_exit_remove, "
    "are held and released, end in errors, or are evicted after the same time. Or 20 starts in five minutes, nearly "
    "all that there are, that come back within 15 s. Without logs, the counts in the jobs' ads.",
    look_alikes="Preemption and draining evict after any length of time. Jobs that are vacated by hand, run on a "
    "schedule, checkpoint, or finish within a max_retries of ten do not count; it takes ShadowLog to tell. On one "
    "node only, it is a black hole.",
    advice=(
        Advice("Find them: `condor_q -all -constraint 'NumShadowStarts > 5' -af:j Owner NumJobStarts ExitCode`."),
        Advice("`condor-triage why JOB` lists a job's runs and how each ended."),
        Advice(
            "Put a bound on all loops: SYSTEM_PERIODIC_HOLD = NumShadowStarts > 20. It stops such jobs as they run."
        ),
    ),
    do_not="Do not remove the jobs before you have read why they end: the reason goes with them.",
    checked="23.9.6 and 25.14.1 daemons",
    charts=(
        EventChart("Jobs put back in the queue", outcomes.JOB_REQUEUED.name, "shadow"),
        EventChart("Jobs evicted", outcomes.JOB_EVICTED.name, "shadow"),
        EventChart("Jobs started", outcomes.JOB_OFFERED.name, "shadow"),
    ),
)

RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(RUNBOOK,),
    triggers=(*(item for item in job_runs.ENDING_SIGNATURES if item not in outcomes.JOB_FAILED), QUEUE),
    consults=(*job_runs.SIGNATURES, outcomes.JOB_ENDED),
    thresholds={"runs": 5, "seconds": 240, "failed_starts": 20, "users_for_warning": 3},
    lookback=HOUR // 4,
    every=60,
    blind_spots=blind_spots,
)
