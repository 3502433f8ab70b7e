"""Negotiation cycles take far longer than they used to, and only the phase can be shown."""

from collections import Counter
from collections.abc import Iterator, Mapping

from condor_triage.diagnosis.evidence import attributes, duration, lines, measurement, worst
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins import negotiation
from condor_triage.diagnosis.joins.negotiation import PREFIX, Cycle, Negotiator, Stretch, negotiators, stretches
from condor_triage.diagnosis.rule import Consequence, Rule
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
from condor_triage.diagnosis.view import View, same_host
from condor_triage.messages.log_batch import LINE

KIND = "slow_negotiation"
FETCHING, ACCOUNTING = "fetching ads from the collector (phase 1)", "accounting (phase 2)"
MATCHING, WAITING = "matching jobs to slots (phase 4)", "waiting for a schedd (phase 4)"
SCHEDD_FAULTS = ("schedd_blocked_on_filesystem", "slow_spool_disk", "schedd_overloaded", "query_storm")
FIRST_STEP = {
    FETCHING: "Look at the collector first: its duty cycle, and slow 'Query info' lines in CollectorLog.",
    ACCOUNTING: "Look at the disk under the negotiator's Accountantnew.log, and at the number of accounting groups.",
    MATCHING: "Compare Autoclusters with TotalIdleJobs on each schedd, and look for a new START or rank expression.",
    WAITING: "Look at that schedd first: run `condor-triage analyze` on its logs.",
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
                return usual is None or cycle.seconds >= 1.5 * usual
            return usual is None and (
                cycle.seconds >= limits["cold_seconds"]
                or _mostly_waited(negotiator, cycle)
                or (cycle.seconds >= limits["harmful_seconds"] and _little_to_do(negotiator, cycle))
            )

        for stretch in stretches(view, negotiator, is_slow):
            # One slow cycle is a hiccup, unless it is very slow.
            enough = [
                cycle
                for index, cycle in enumerate(stretch.cycles)
                if index or cycle.seconds >= 2 * limits["harmful_seconds"]
            ]
            if enough:
                yield _finding(view, negotiator, stretch, enough[0].end)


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
    few_lines = log[LINE].count(cycle.start, cycle.end) <= 5 * cycle.seconds
    return few_lines and submitters.total() >= 10 and len(submitters) <= 5


def _phases(negotiator: Negotiator, cycle: Cycle) -> dict[str, float]:
    if cycle.logged and (log := negotiator.log):
        accounting = min(log[ACCOUNTING_BEGUN].next_time(cycle.start - 1) or cycle.end, cycle.end)
        matching = min(log[MATCHING_BEGUN].next_time(accounting - 1) or cycle.end, cycle.end)
        if not log[CYCLE_STARTED].count(cycle.start, cycle.start):  # the log begins amid its requests
            accounting = matching = cycle.start
        paused = sum(after - before for before, after in log[LINE].between(matching, cycle.end).silences(3))
        # Matching logs each request, so a pause is time spent waiting for the next.
        spent = [accounting - cycle.start, matching - accounting, cycle.end - matching - paused, paused]
        return dict(zip((FETCHING, ACCOUNTING, MATCHING, WAITING), spent, strict=True))
    first, second, third, fourth, cpu = (cycle.figure(name) for name in PHASE_FIGURES)
    waited = (fourth or 0) - cpu if cpu is not None else 0
    spent_by_ad = [first or 0, (second or 0) + (third or 0), (fourth or 0) - waited, waited]
    return dict(zip((FETCHING, ACCOUNTING, MATCHING, WAITING), spent_by_ad, strict=True))


def _finding(view: View, negotiator: Negotiator, stretch: Stretch, detected: int) -> Finding:
    start, end, slowest = stretch.cycles[0].start, stretch.cycles[-1].end, stretch.slowest
    spent: Counter[str] = Counter()
    for cycle in stretch.cycles:
        spent.update(_phases(negotiator, cycle))
    phase = max((MATCHING, FETCHING, ACCOUNTING, WAITING), key=spent.__getitem__)
    schedd_hosts = worst(_waited_for(negotiator, start, end)) if phase == WAITING else []
    text = f"a cycle took {duration(slowest.seconds)}{stretch.comparison}"
    evidence = [measurement(negotiator.host, slowest.end, text)]
    if negotiator.log:
        evidence += [item for _, wait in waits.negotiator_waits(negotiator.log, start, end) for item in wait.evidence][
            :1
        ]
        evidence += lines(
            negotiator.log, negotiator.log.events(CYCLE_OUT_OF_TIME, CYCLE_FINISHED, start=start, end=end)
        )
    described = max((cycle for cycle in stretch.cycles if cycle.sample), key=lambda cycle: cycle.seconds, default=None)
    if negotiator.ads and described and described.sample:
        names = (f"{PREFIX}{name}0" for name in ("Duration", "Phase1Duration", "Phase4Duration", "Phase4CpuTime"))
        evidence += attributes(negotiator.ads, described.sample, *names)
    lost = sum(cycle.seconds for cycle in stretch.cycles)
    # More matching is what a fuller queue calls for; waiting is never useful.
    harmful = phase in (FETCHING, WAITING) or slowest.seconds >= view.thresholds["harmful_seconds"]
    where = f", mostly {phase}" if spent[phase] else ""
    return Finding(
        kind=KIND,
        host=negotiator.host,
        subject=negotiator.subject,
        started=start,
        detected=detected,
        last_seen=end,
        ended=end if stretch.over else None,
        severity="warning" if lost >= view.thresholds["total"] and harmful else "info",
        confidence="medium",
        summary=f"Negotiation cycles took up to {duration(slowest.seconds)}{stretch.comparison}{where}"
        + (f": {', '.join(schedd_hosts[:3])}." if schedd_hosts else "."),
        culprits={
            "daemon": [{FETCHING: "collector", WAITING: "schedd"}.get(phase, "negotiator")],
            "peer": schedd_hosts,
        },
        evidence=evidence,
        ruled_out={"poor_autoclustering": f"the time went into {phase}"} if phase != MATCHING and spent[phase] else {},
        # An ad cannot tell a slow cycle from a negotiator that stood still in the middle of one.
        alternatives=ALTERNATIVES[phase] if slowest.logged else [*ALTERNATIVES[phase][:1], "negotiator_stalled"],
        advice=[FIRST_STEP[phase]],
        facts={"usual": "" if stretch.usual is None else str(stretch.usual), "phase": phase},
    )


def _waited_for_it(cause: Finding, slow: Finding) -> bool:
    named = slow.culprits.get("peer", [])
    if any(same_host(cause.host, host) for host in named):
        return True
    # A schedd can be slow without ever timing out, and before 8.2 addresses have no name.
    return slow.facts["phase"] == WAITING and not any(host[-1:].isalpha() for host in named)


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
    every=60,
    consequences=tuple(
        Consequence(kind, KIND, "pool", lead=300, lag=300, when=_waited_for_it) for kind in SCHEDD_FAULTS
    ),
    blind_spots=blind_spots,
)
