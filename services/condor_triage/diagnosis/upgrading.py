"""Brings the state of release 0.2, whose findings do not say what they break and need, up to date."""

from condor_triage.diagnosis.causes import ANY, Component, Layer
from condor_triage.diagnosis.state import State
from condor_triage.diagnosis.timeline.series import END_OF_TIME
from condor_triage.diagnosis.tracker import footprint


def give_layers(state: State) -> None:
    """All rules run again at once. Findings too old to be derived anew stay together through a part of their own."""
    incident_of = {mark: tracked.incident for tracked in state.tracker.tracked for mark in tracked.footprints}
    for ledger in state.ledgers.values():
        for finding in ledger.findings:
            if incident := incident_of.get(footprint(finding)):
                bond = [Component(ANY, f"incident:{incident.id}")]
                if finding.kind == incident.kind:
                    finding.layer, finding.breaks = Layer.CLOCK, bond
                elif finding.kind in incident.symptoms:
                    finding.layer, finding.needs = Layer.MONITOR, bond
                    finding.started_within = finding.noticed_after = END_OF_TIME
        ledger.changed_since = min([ledger.changed_since, *(finding.started for finding in ledger.findings)])
        ledger.last_run = 0
    state.last_sweep, state.layered = 0, True
