"""The host probe sees who keeps running condor_q."""

from collections.abc import Iterator, Mapping
from functools import partial

from condor_triage.diagnosis.causes import Component, Layer, mount
from condor_triage.diagnosis.evidence import measurement
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.rules.query_storm import ask_to_stop
from condor_triage.diagnosis.spans.probe_runs import LOOKBACK, Sighting, runs
from condor_triage.diagnosis.timeline.pool import PROBE
from condor_triage.diagnosis.view import View
from condor_triage.messages.probe import ProbeSample, Querier

SHORTEST = 20
"""A burst of queries that is over sooner is a script at its work."""
HARM_SAMPLES = 3
CULPRIT_SHARE = 0.25
"""Of the worst one's queries."""


def find(view: View) -> Iterator[Finding]:
    for run in runs(view, partial(_sightings, view.thresholds)):
        sample, queriers = max(run.seen, key=lambda seen: _total(seen[1]))
        # The probe sees only queries that last, so a high count is slow answers as much as many questions.
        heavy = [each for each, seen in run.seen if _total(seen) >= view.thresholds["harmful_per_minute"]]
        costly = [each for each in heavy if _cpu(each) >= view.thresholds["harmful_cpu_percent"]]
        harmful = len(costly) >= HARM_SAMPLES
        culprits = [querier for querier in queriers if querier.queries >= CULPRIT_SHARE * queriers[0].queries]
        top = culprits[0]
        doing = f"{top.user} ran condor_q or condor_history at least {top.queries:,} times a minute"
        doing += f", from {top.script}" if top.script else ""
        storm = Finding(
            kind="query_storm",
            host=run.host,
            subject="schedd",
            **run.times,
            severity="warning" if harmful else "info",
            confidence="high" if harmful else "medium",
            summary=f"{doing}; the schedd and its workers used {_cpu(sample):.0f} % of a core.",
            layer=Layer.LOAD,
            breaks=[Component(run.host, "schedd")] if harmful else [],
            needs=[mount(run.host)],
            culprits={
                "user": [querier.user for querier in culprits],
                "path": [querier.script for querier in culprits if querier.script],
            },
            evidence=[measurement(run.host, sample.at, f"/proc: {doing}.")],
        )
        storm.advice = ask_to_stop(storm)
        yield storm


def _sightings(limits: Mapping[str, float], sample: ProbeSample) -> Iterator[Sighting[list[Querier]]]:
    # Queries pile up behind a schedd that is blocked, and are then its victims.
    if sample.queriers and not any(wait.daemon == "schedd" for wait in sample.waits):
        since, last = min(each.since for each in sample.queriers), max(each.last for each in sample.queriers)
        if last - since >= SHORTEST:
            yield Sighting("", since, last, _total(sample.queriers) / max(1, limits["per_minute"]), sample.queriers)


def _total(queriers: list[Querier]) -> int:
    return sum(querier.queries for querier in queriers)


def _cpu(sample: ProbeSample) -> float:
    return max((load.cpu for load in sample.loads if load.daemon == "schedd"), default=0)


RULE = Rule(
    name="probe_queries",
    find=find,
    triggers=(PROBE,),
    thresholds={"per_minute": 60, "harmful_per_minute": 240, "harmful_cpu_percent": 25},
    lookback=LOOKBACK,
)
