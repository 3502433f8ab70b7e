"""A schedd that starts no more jobs because of a limit of its own."""

from collections.abc import Iterator
from math import inf

from condor_triage.diagnosis.causes import Layer, jobs_of
from condor_triage.diagnosis.evidence import attributes, lines, plural
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import AdChart, Advice, Runbook
from condor_triage.diagnosis.schedd.subjects import Schedd, schedds
from condor_triage.diagnosis.spans.events import spans_of_events
from condor_triage.diagnosis.spans.readings import known_through, spans_of_readings
from condor_triage.diagnosis.timeline.ad_history import AdSample
from condor_triage.diagnosis.view import View
from condor_triage.logs.signature import Signature

KIND = "running_job_limit"
NEGOTIATIONS_APART = 600
"""The schedd says it once in each negotiation, and a large pool's cycles take minutes."""
LIMIT_REACHED = (
    Signature(
        "job_limit_reached", "Reached MAX_JOBS_RUNNING", "Reached MAX_JOBS_RUNNING: no more can run", "", ("schedd",)
    ),
    Signature(
        "job_limit_reached",
        " jobs due to MAX_JOBS_RUNNING change",
        "Preempting 20 jobs due to MAX_JOBS_RUNNING change",
        "",
        ("schedd",),
    ),
)
SWAP_SHORT = Signature(
    "swap_short",
    "! No more jobs can be run!",
    "Swap space estimate reached! No more jobs can be run!",
    "",
    ("schedd",),
)
ATTRIBUTES = ("ShadowsRunning", "MaxJobsRunning", "TotalRunningJobs", "TotalIdleJobs")


def find(view: View) -> Iterator[Finding]:
    full_at = view.thresholds["share_of_limit"]
    for schedd in schedds(view):
        if schedd.log:
            for signature in (LIMIT_REACHED[0], SWAP_SHORT):
                events = schedd.log[signature].between(view.since)
                for span in spans_of_events(events, gap=NEGOTIATIONS_APART, through=schedd.log.through):
                    finding = _finding(schedd, view, span.started, span.last_seen, span.ended, signature is SWAP_SHORT)
                    finding.evidence[:0] = lines(schedd.log, span.events)
                    yield finding
        if schedd.ads and max(schedd.ads.each(_share_of_limit, view.since)) >= full_at:
            # Newer schedds trim their requests to the limit, and then log nothing.
            readings = ((ad.heard, _share_of_limit(ad) >= full_at or None) for ad in schedd.ads.between(view.since))
            for full in spans_of_readings(readings, known_through(schedd.log, schedd.ads)):
                if len(full.events) > 1 or view.is_lone_dump(schedd.ads):
                    finding = _finding(schedd, view, full.started, full.last_seen, full.ended, False)
                    finding.detected = full.events[:2][-1][0]
                    yield finding


def _share_of_limit(sample: AdSample) -> float:
    """Negative unless jobs wait and the limit is known."""
    shadows, limit, running, idle = map(sample.number, ATTRIBUTES)
    if limit is None or not idle:
        return -1
    return (running or 0 if shadows is None else shadows) / limit if limit > 0 else inf


def _finding(schedd: Schedd, view: View, started: int, last_seen: int, ended: int | None, swap: bool) -> Finding:
    sample = schedd.ads.at(last_seen) if schedd.ads else None
    idle, limit = (sample.number("TotalIdleJobs"), sample.number("MaxJobsRunning")) if sample else (None, None)
    capacity = [item for item in view.timeline.nodes.capacity if started <= item.at <= last_seen]
    typical = sorted(capacity, key=lambda item: item.free_cpus)[len(capacity) // 2] if capacity else None
    wasteful = typical is not None and typical.free_cpus >= max(view.thresholds["free_share"] * typical.cpus, 1)
    # A limit of 0 is how a schedd is emptied on purpose.
    harmful = swap or (wasteful and limit != 0 and last_seen - started >= view.thresholds["seconds_for_warning"])
    cause = "its estimate of free swap space is too low" if swap else "it has reached MAX_JOBS_RUNNING"
    return Finding(
        kind=KIND,
        host=schedd.host,
        subject=schedd.subject,
        started=started,
        detected=started,
        last_seen=last_seen,
        ended=ended,
        severity="warning" if harmful else "info",
        confidence="high",
        summary=f"The schedd on {schedd.host} starts no more jobs: {cause}"
        + (f" ({limit:,.0f})." if limit is not None and not swap else ".")
        + (f" {plural(idle, 'job')} idle" if idle else "")
        + (f", {plural(typical.free_cpus, 'core')} free." if idle and typical else "." if idle else ""),
        layer=Layer.JOB_NEEDS,
        breaks=[jobs_of(host=schedd.host)] if swap or wasteful or typical is None else [],
        culprits={"daemon": [schedd.subject]},
        evidence=attributes(schedd.ads, sample, *ATTRIBUTES) if schedd.ads else [],
        ruled_out={"negotiator_stalled": "It is the schedd that declines further matches."},
        advice=[
            f"Set RESERVED_SWAP = 0 on {schedd.host}, unless it is really short of memory, then `condor_reconfig`."
            if swap
            else f"If {schedd.host} has a megabyte or two of memory to spare for each further job, raise the limit "
            "where `condor_config_val -v MAX_JOBS_RUNNING` says that it is set, then `condor_reconfig`."
        ],
    )


def blind_spots(view: View) -> dict[str, str]:
    if view.logs("schedd") and view.ads("Scheduler"):
        return {}
    return {KIND: "Needs SchedLog, for a limit set by swap space, and the Scheduler ad, for one that is not logged."}


RUNBOOK = Runbook(
    kind=KIND,
    title="The schedd is at its limit of running jobs",
    meaning="The schedd declines further matches, so its jobs stay idle though cores may be free. That is `info`, and "
    "a warning once a quarter of the pool has stood free for ten minutes, or when the cause is the swap estimate.",
    signs="`Reached MAX_JOBS_RUNNING` or `No more jobs can be run` in SchedLog, or ShadowsRunning at MaxJobsRunning "
    "with idle jobs in two Scheduler ads in a row.",
    look_alikes="With a stalled negotiator or an overloaded schedd, running jobs fall instead of staying at one "
    "number.",
    advice=(
        Advice("See where the limit comes from: `condor_config_val -v MAX_JOBS_RUNNING RESERVED_SWAP`."),
        Advice(
            "Each running job costs the access point a shadow, with a megabyte or two of memory and a few ports. If it "
            "has the room and the schedd's duty cycle is low, raise the limit and run `condor_reconfig`."
        ),
        Advice("Otherwise spread the users over a second access point."),
    ),
    do_not="Do not lower MAX_JOBS_RUNNING below the number that run: the schedd would evict the rest.",
    checked="23.9.6 daemons; wordings from the source of 7.2 to 25.14",
    charts=(
        AdChart("Running shadows", "Scheduler", "ShadowsRunning"),
        AdChart("Limit", "Scheduler", "MaxJobsRunning"),
        AdChart("Idle jobs", "Scheduler", "TotalIdleJobs"),
    ),
)

RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(RUNBOOK,),
    triggers=(*LIMIT_REACHED, SWAP_SHORT, "Scheduler"),
    attributes={"Scheduler": ATTRIBUTES},
    thresholds={"share_of_limit": 0.98, "free_share": 0.25, "seconds_for_warning": 600},
    blind_spots=blind_spots,
    every=60,
)
