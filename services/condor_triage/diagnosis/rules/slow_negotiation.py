"""Negotiation cycles take far longer than they used to, and only the phase can be shown."""

from collections import Counter
from collections.abc import Iterator, Mapping

from condor_triage.diagnosis.causes import ANY, COLLECTOR, Component, Layer
from condor_triage.diagnosis.evidence import attributes, duration, lines, measurement, worst
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins import negotiation
from condor_triage.diagnosis.joins.negotiation import PREFIX, Cycle, Negotiator, Slowdown, negotiators, slowdowns
from condor_triage.diagnosis.joins.parts import QUICK_MATCHING
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import AdChart, Advice, EventChart, Runbook
from condor_triage.diagnosis.schedd import waits
from condor_triage.diagnosis.signatures.negotiation import (
    ACCOUNTING_BEGUN,
    CYCLE_FINISHED,
    CYCLE_OUT_OF_TIME,
    CYCLE_STARTED,
    MATCHING_BEGUN,
    REJECTED,
)
from condor_triage.diagnosis.timers import AD_DELAY
from condor_triage.diagnosis.view import View
from condor_triage.messages.log_batch import LINE

KIND = "slow_negotiation"
FETCHING, ACCOUNTING = "fetching ads from the collector (phase 1)", "accounting (phase 2)"
MATCHING, WAITING = "matching jobs to slots (phase 4)", "waiting for a schedd (phase 4)"
OUT_OF_TIME_FACTOR = 1.5
"""A pool whose cycles always use up their time limit is not getting slower."""
LINES_A_SECOND, FEWEST_REJECTIONS, FEW_SUBMITTERS = 5, 10, 5
"""A cycle below these has too little work to take a minute."""
VERY_SLOW = 2
"""One slow cycle is a hiccup, unless it takes this many times `harmful_seconds`."""
PAUSE = 3
"""Matching logs each request, so a pause this long is time spent waiting for the next."""
FIRST_STEP = {
    FETCHING: "Look at the collector first: its duty cycle, and slow 'Query info' lines in CollectorLog.",
    ACCOUNTING: "Look at the disk under the negotiator's Accountantnew.log, and at the number of accounting groups.",
    MATCHING: "Compare Autoclusters with TotalIdleJobs on each schedd, and look for a new START or rank expression.",
    WAITING: "Look at {schedd} first: run `condor-triage analyze` there. NEGOTIATOR_MAX_TIME_PER_SCHEDD caps the wait.",
}
ALTERNATIVES = {
    FETCHING: ["collector_overloaded"],
    ACCOUNTING: [],
    MATCHING: ["poor_autoclustering"],
    WAITING: ["schedd_blocked_on_filesystem", "slow_spool_disk"],
}
PHASE_FIGURES = ("Phase1Duration", "Phase2Duration", "Phase3Duration", "Phase4Duration", "Phase4CpuTime")


def find(view: View) -> Iterator[Finding]:
    limits = view.thresholds
    for negotiator in negotiators(view):

        def is_slow(cycle: Cycle, usual: float | None, negotiator: Negotiator = negotiator) -> bool:
            if usual is not None and cycle.seconds >= max(limits["seconds"], limits["factor"] * usual):
                return True
            if negotiator.log and negotiator.log[CYCLE_OUT_OF_TIME].count(cycle.start, cycle.end):
                return usual is None or cycle.seconds >= OUT_OF_TIME_FACTOR * usual
            return usual is None and (
                cycle.seconds >= limits["cold_seconds"]
                or _mostly_waited(negotiator, cycle)
                or (cycle.seconds >= limits["harmful_seconds"] and _little_to_do(negotiator, cycle))
            )

        for slowdown in slowdowns(view, negotiator, is_slow):
            enough = [
                cycle
                for index, cycle in enumerate(slowdown.cycles)
                if index or cycle.seconds >= VERY_SLOW * limits["harmful_seconds"]
            ]
            if enough:
                yield _finding(view, negotiator, slowdown, enough[0].end)


def _waited_for(negotiator: Negotiator, start: int, end: int) -> Counter[str]:
    found = waits.negotiator_waits(negotiator.log, start, end) if negotiator.log else ()
    return Counter(address.host for address, _ in found)


def _mostly_waited(negotiator: Negotiator, cycle: Cycle) -> bool:
    return _waited_for(negotiator, cycle.start, cycle.end).total() * waits.PATIENCE >= cycle.seconds / 2


def _little_to_do(negotiator: Negotiator, cycle: Cycle) -> bool:
    """With no past to compare with: a large pool's long cycles serve many submitters, and log many lines a second."""
    if not (log := negotiator.log):
        return False
    submitters = log[REJECTED].between(cycle.start, cycle.end).tally("submitter")
    few_lines = log[LINE].count(cycle.start, cycle.end) <= LINES_A_SECOND * cycle.seconds
    return few_lines and submitters.total() >= FEWEST_REJECTIONS and len(submitters) <= FEW_SUBMITTERS


def _phases(negotiator: Negotiator, cycle: Cycle) -> dict[str, float]:
    if cycle.logged and (log := negotiator.log):
        accounting = min(log[ACCOUNTING_BEGUN].next_time(cycle.start - 1) or cycle.end, cycle.end)
        matching = min(log[MATCHING_BEGUN].next_time(accounting - 1) or cycle.end, cycle.end)
        if not log[CYCLE_STARTED].count(cycle.start, cycle.start):  # the log begins amid its requests
            accounting = matching = cycle.start
        paused = sum(after - before for before, after in log[LINE].between(matching, cycle.end).silences(PAUSE))
        spent = [accounting - cycle.start, matching - accounting, cycle.end - matching - paused, paused]
        return dict(zip((FETCHING, ACCOUNTING, MATCHING, WAITING), spent, strict=True))
    first, second, third, fourth, cpu = (cycle.figure(name) for name in PHASE_FIGURES)
    waited = (fourth or 0) - cpu if cpu is not None else 0
    spent_by_ad = [first or 0, (second or 0) + (third or 0), (fourth or 0) - waited, waited]
    return dict(zip((FETCHING, ACCOUNTING, MATCHING, WAITING), spent_by_ad, strict=True))


def _finding(view: View, negotiator: Negotiator, slowdown: Slowdown, detected: int) -> Finding:
    start, end, slowest = slowdown.cycles[0].start, slowdown.cycles[-1].end, slowdown.slowest
    spent: Counter[str] = Counter()
    for cycle in slowdown.cycles:
        spent.update(_phases(negotiator, cycle))
    phase = max((MATCHING, FETCHING, ACCOUNTING, WAITING), key=spent.__getitem__)
    schedd_hosts = worst(_waited_for(negotiator, start, end)) if phase == WAITING else []
    text = f"a cycle took {duration(slowest.seconds)}{slowdown.comparison}"
    evidence = [measurement(negotiator.host, slowest.end, text)]
    if negotiator.log:
        evidence += [item for _, wait in waits.negotiator_waits(negotiator.log, start, end) for item in wait.evidence][
            :1
        ]
        evidence += lines(
            negotiator.log, negotiator.log.events(CYCLE_OUT_OF_TIME, CYCLE_FINISHED, start=start, end=end)
        )
    described = max((cycle for cycle in slowdown.cycles if cycle.sample), key=lambda cycle: cycle.seconds, default=None)
    if negotiator.ads and described and described.sample:
        names = (f"{PREFIX}{name}0" for name in ("Duration", "Phase1Duration", "Phase4Duration", "Phase4CpuTime"))
        evidence += attributes(negotiator.ads, described.sample, *names)
    lost = sum(cycle.seconds for cycle in slowdown.cycles)
    # More matching is what a fuller queue calls for; waiting is never useful.
    harmful = phase in (FETCHING, WAITING) or slowest.seconds >= view.thresholds["harmful_seconds"]
    where = f", mostly {phase}" if spent[phase] else ""
    own = Component(negotiator.host, negotiator.subject)
    # A schedd can be slow without ever timing out, and before 8.2 addresses have no name.
    awaited = [host for host in worst(_waited_for(negotiator, start, end)) if host[-1:].isalpha()]
    awaited = awaited or ([ANY] if phase == WAITING or not slowest.logged else [])
    advice = FIRST_STEP[phase].format(schedd=f"the schedd on {schedd_hosts[0]}" if schedd_hosts else "the schedds")
    return Finding(
        kind=KIND,
        host=negotiator.host,
        subject=negotiator.subject,
        started=start,
        detected=detected,
        last_seen=end,
        ended=end if slowdown.over else None,
        severity="warning" if lost >= view.thresholds["total"] and harmful else "info",
        confidence="medium",
        summary=f"Negotiation cycles took up to {duration(slowest.seconds)}{slowdown.comparison}{where}"
        + (f": {', '.join(schedd_hosts[:3])}." if schedd_hosts else "."),
        started_within=AD_DELAY,
        layer=Layer.NODES if slowest.logged else Layer.JOB_NEEDS,
        needs=[own, COLLECTOR, QUICK_MATCHING, *(Component(host, "schedd") for host in awaited)],
        culprits={
            "daemon": [{FETCHING: "collector", WAITING: "schedd"}.get(phase, "negotiator")],
            "peer": schedd_hosts,
        },
        evidence=evidence,
        ruled_out={"poor_autoclustering": f"the time went into {phase}"} if phase != MATCHING and spent[phase] else {},
        # An ad cannot tell a slow cycle from a negotiator that stood still in the middle of one.
        alternatives=ALTERNATIVES[phase] if slowest.logged else [*ALTERNATIVES[phase][:1], "negotiator_stalled"],
        advice=[advice],
    )


def blind_spots(view: View) -> Mapping[str, str]:
    return {} if any(negotiators(view)) else {KIND: "Needs NegotiatorLog or Negotiator ads."}


RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(
        Runbook(
            kind=KIND,
            title="Slow negotiation",
            meaning="Cycles take several times as long as usual, so idle jobs wait beside free slots.",
            signs="Cycle times in NegotiatorLog or the Negotiator ad, against the pool's own past (900 s without one). "
            "The phase says where to look: 1 is the collector, 4 is matching or waiting for a schedd.",
            look_alikes="If one submitter's jobs each get their own request, it is poor_autoclustering. A negotiator "
            "that logs nothing at all is negotiator_stalled. Very large pools always have cycles of minutes.",
            advice=(
                Advice("Cap a slow schedd's share with NEGOTIATOR_MAX_TIME_PER_SCHEDD.", since=(8, 4, 0)),
                Advice("Cap one submitter's share with NEGOTIATOR_MAX_TIME_PER_SUBMITTER."),
                Advice("Set NEGOTIATOR_CONSIDER_PREEMPTION = false if the pool does not preempt."),
            ),
            do_not="Do not restart the negotiator: it would begin the slow cycle again.",
            checked="23.9.6 on real daemons; messages from 7.2 to 25.14 in the source",
            charts=(
                AdChart("Negotiation cycle", "Negotiator", negotiation.DURATION, "s"),
                EventChart("Cycles finished", CYCLE_FINISHED.name, "negotiator"),
            ),
        ),
    ),
    triggers=("Negotiator", *negotiation.SIGNATURES, CYCLE_OUT_OF_TIME),
    consults=(ACCOUNTING_BEGUN, *waits.TRIGGERS, *waits.CONSULTS),
    attributes={"Negotiator": (*negotiation.ATTRIBUTES, *(f"{PREFIX}{name}0" for name in PHASE_FIGURES))},
    baselines={"Negotiator": (negotiation.DURATION,)},
    thresholds={"seconds": 10, "harmful_seconds": 60, "factor": 4, "cold_seconds": 900, "total": 90},
    lookback=1800,
    every=120,
    blind_spots=blind_spots,
)
