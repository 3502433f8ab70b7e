"""Writes a fault up as an incident."""

from collections.abc import Mapping

from condor_triage.diagnosis import charts
from condor_triage.diagnosis.evidence import MAX_CULPRITS, moment
from condor_triage.diagnosis.folding import Fault
from condor_triage.diagnosis.runbook import Runbook, parse_version
from condor_triage.diagnosis.signatures.daemons import PLATFORM, VERSION
from condor_triage.diagnosis.view import View
from condor_triage.logs.signature import Signature
from condor_triage.messages.incident import SEVERITY_RANK, Chart, Incident, Link, RuledOut

MAX_EVIDENCE = 12
MAX_ALTERNATIVES = 2
MAX_CHAIN = 12


def describe(fault: Fault, pool: str, runbooks: Mapping[str, Runbook], view: View) -> Incident:
    """All but the id, the revision and the charts."""
    cause = fault.cause
    symptoms = [symptom for _, symptom in fault.symptoms]
    symptom_kinds = sorted({symptom.kind for symptom in symptoms} - {cause.kind})
    runbook = runbooks.get(cause.kind)
    version = _release(view, cause.host, VERSION, "CondorVersion")
    evidence = [*cause.evidence[: MAX_EVIDENCE - 3], *(item for symptom in symptoms for item in symptom.evidence[:1])]
    chain = {(parent, item.kind, item.host): item.summary for parent, item in fault.symptoms}
    return Incident(
        id="",
        kind=cause.kind,
        title=runbook.title if runbook else cause.kind,
        pool=pool,
        host=cause.host,
        subject=cause.subject,
        severity=max((finding.severity for finding in fault.members), key=SEVERITY_RANK.__getitem__),
        confidence=cause.confidence,
        summary=cause.summary,
        started_at=moment(cause.started),
        detected_at=moment(max(cause.detected, cause.started)),
        ended_at=None if cause.ended is None else moment(max(cause.ended, cause.started)),
        updated_at=moment(view.timeline.now),
        culprits={role: names[:MAX_CULPRITS] for role, names in cause.culprits.items() if names},
        symptoms=symptom_kinds,
        chain=[
            Link(cause=parent, kind=kind, host=host, summary=summary) for (parent, kind, host), summary in chain.items()
        ][:MAX_CHAIN],
        alternatives=[kind for kind in cause.alternatives if kind not in symptom_kinds][:MAX_ALTERNATIVES],
        ruled_out=[
            RuledOut(kind=kind, reason=reason) for kind, reason in cause.ruled_out.items() if kind not in symptom_kinds
        ],
        evidence=list({(item.host, item.text): item for item in evidence}.values())[:MAX_EVIDENCE],
        advice=[*cause.advice, *(runbook.advice_for(parse_version(version)) if runbook else [])],
        condor_version=version,
        condor_platform=_release(view, cause.host, PLATFORM, "CondorPlatform"),
        external_cause=cause.external_cause,
        occurrences=fault.occurrences,
    )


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
    for ad_type in ("Scheduler", "Negotiator", "Collector"):
        for ads in view.ads(ad_type, host or None):
            if words := ads.samples[-1].text(attribute).split()[1:2]:
                known.append((ads.samples[-1].heard, words[0]))
    return max(known)[1] if known else ""
