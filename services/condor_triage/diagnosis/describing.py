"""Writes a fault up as an incident."""

from collections.abc import Callable, Mapping
from itertools import pairwise
from operator import attrgetter
from typing import TypeVar

from condor_triage.diagnosis import charts
from condor_triage.diagnosis.evidence import MAX_CULPRITS, measurement, moment, offset_in_words
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.folding import Fault
from condor_triage.diagnosis.hosts.changes import changes_before
from condor_triage.diagnosis.merging import gravest, united
from condor_triage.diagnosis.runbook import Runbook, parse_version
from condor_triage.diagnosis.signatures.daemons import PLATFORM, SERVERS, VERSION
from condor_triage.diagnosis.view import View
from condor_triage.logs.signature import Signature
from condor_triage.messages.incident import (
    Chart,
    CulpritType,
    Evidence,
    Incident,
    Link,
    Occurrence,
    RuledOut,
)

MAX_EVIDENCE, ROOM_FOR_SYMPTOMS = 12, 3
MAX_ALTERNATIVES = 2
MAX_CHAIN = 12
MAX_NODES = 5000
Amount = TypeVar("Amount", int, float)


def describe(fault: Fault, pool: str, runbooks: Mapping[str, Runbook], view: View) -> Incident:
    """All but the id, the revision and the charts."""
    cause = fault.cause
    symptoms = [symptom for _, symptom in fault.symptoms]
    symptom_kinds = sorted({symptom.kind for symptom in symptoms} - {cause.kind})
    runbook = runbooks.get(cause.kind)
    version = _release(view, cause.host, VERSION, "CondorVersion")
    evidence = [
        *cause.evidence[: MAX_EVIDENCE - ROOM_FOR_SYMPTOMS],
        *(item for symptom in symptoms for item in symptom.evidence[:1]),
    ]
    chain = {(parent, item.kind, item.host): item for parent, item in fault.symptoms}
    nodes = cause.culprits.get("node") or cause.affected.get("node", [])
    return Incident(
        id="",
        kind=cause.kind,
        title=runbook.title if runbook else cause.kind,
        pool=pool,
        host=cause.host,
        subject=cause.subject,
        severity=gravest(fault.members),
        confidence=cause.confidence,
        summary=cause.summary,
        started_at=moment(cause.started),
        detected_at=moment(max(cause.detected, cause.started)),
        ended_at=None if cause.ended is None else moment(max(cause.ended, cause.started)),
        last_seen_at=moment(max(member.last_seen for member in fault.members)),
        updated_at=moment(view.timeline.now),
        culprits={role: names[:MAX_CULPRITS] for role, names in cause.culprits.items() if names},
        affected=_affected(fault),
        nodes=nodes if len(nodes) <= MAX_NODES else [],
        jobs_lost=_lost(fault, attrgetter("jobs_lost")),
        core_hours_lost=_lost(fault, attrgetter("core_hours_lost")),
        symptoms=symptom_kinds,
        chain=[
            Link(cause=parent, kind=kind, host=host, summary=item.summary, severity=item.severity)
            for (parent, kind, host), item in chain.items()
        ][:MAX_CHAIN],
        alternatives=[kind for kind in cause.alternatives if kind not in symptom_kinds][:MAX_ALTERNATIVES],
        ruled_out=[
            RuledOut(kind=kind, reason=reason) for kind, reason in cause.ruled_out.items() if kind not in symptom_kinds
        ],
        evidence=[
            *list({(item.host, item.text): item for item in evidence}.values())[:MAX_EVIDENCE],
            *_offsets(view, cause),
        ],
        advice=cause.advice or (runbook.advice_for(parse_version(version)) if runbook else []),
        do_not=runbook.do_not if runbook else "",
        changes=changes_before(view, [cause, *symptoms]),
        condor_version=version,
        condor_platform=_release(view, cause.host, PLATFORM, "CondorPlatform"),
        external_cause=cause.external_cause,
        occurrences=len(fault.occurrences),
        occurrence_times=list(map(_occurrence, fault.occurrences)),
        seconds_between=sum(
            after.started - max(before.ended or 0, before.started) for before, after in pairwise(fault.occurrences)
        ),
    )


def _offsets(view: View, cause: Finding) -> list[Evidence]:
    """Says why the quoted lines have other stamps than the incident's times."""
    offsets = {clock.of_lines for clock in view.timeline.clocks.values() if clock.host == cause.host} - {0}
    return [
        measurement(
            cause.host,
            cause.detected,
            f"This host's log stamps are {offset_in_words(offset)}; times here are corrected.",
        )
        for offset in sorted(offsets)
    ]


def _occurrence(finding: Finding) -> Occurrence:
    ended = None if finding.ended is None else moment(max(finding.ended, finding.started))
    return Occurrence(started_at=moment(finding.started), ended_at=ended, summary=finding.summary)


def _lost(fault: Fault, amount_of: Callable[[Finding], Amount | None]) -> Amount | None:
    """A cause and its symptoms count the same jobs, so the kind that counts most stands for all."""
    by_kind: dict[str, Amount] = {}
    for member in fault.members:
        if (amount := amount_of(member)) is not None:
            by_kind[member.kind] = by_kind.get(member.kind, 0) + amount
    return max(by_kind.values(), default=None)


def _affected(fault: Fault) -> dict[CulpritType, list[str]]:
    """The victims of the cause and of its symptoms."""
    findings = [fault.cause, *(symptom for _, symptom in fault.symptoms)]
    victims = {
        role: [name for name in names if name not in fault.cause.culprits.get(role, ())][:MAX_CULPRITS]
        for role, names in united(finding.affected for finding in findings).items()
    }
    return {role: names for role, names in victims.items() if names}


def charts_of(incident: Incident, last_seen: int, runbooks: Mapping[str, Runbook], view: View) -> list[Chart]:
    specs = [spec for kind in (incident.kind, *incident.symptoms) if kind in runbooks for spec in runbooks[kind].charts]
    started = int(incident.started_at.timestamp())
    until = int(incident.ended_at.timestamp()) if incident.ended_at else last_seen
    return charts.draw(specs, view, incident.host, started, max(started, until))


def _release(view: View, host: str, banner: Signature, attribute: str) -> str:
    """A host's version or platform, from its newest banner or ad."""
    known = [
        (series.times[-1], series.column("value")[-1])
        for log in view.logs(host=host or None)
        if (series := log[banner])
    ]
    for ad_type in SERVERS.values():
        for ads in view.ads(ad_type, host or None):
            if words := ads.samples[-1].text(attribute).split()[1:2]:
                known.append((ads.samples[-1].heard, words[0]))
    return max(known)[1] if known else ""
