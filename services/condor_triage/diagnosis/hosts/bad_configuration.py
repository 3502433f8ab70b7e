"""Puts a setting on top of the faults that it explains. It works on faults, as a setting is bad only by its harm."""

import shlex
from collections import defaultdict
from dataclasses import replace

from condor_triage.condor_config.summary import CUT, assignment
from condor_triage.diagnosis.causes import Layer
from condor_triage.diagnosis.evidence import measurement, plural
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.folding import Fault, Symptom
from condor_triage.diagnosis.hosts.blame import Blame, Tie, blames
from condor_triage.diagnosis.hosts.history import shown
from condor_triage.diagnosis.merging import merged, united
from condor_triage.diagnosis.view import View
from condor_triage.logs.redaction import REDACTED
from condor_triage.messages.incident import SEVERITY_RANK, CulpritType, Evidence

KIND = "bad_configuration"
MAX_SHOWN = 3
MAX_COMMAND_HOSTS = 5


def with_settings_blamed(faults: list[Fault], view: View) -> list[Fault]:
    """Faults that go back to one setting, as one push left it, become one."""
    kept: list[Fault] = []
    by_edit: dict[object, list[tuple[Fault, list[Blame]]]] = defaultdict(list)
    for fault in faults:
        if found := blames(view, fault.cause):
            by_edit[found[0].edit].append((fault, found))
        else:
            kept.append(fault)
    return kept + [_blamed(view, group) for group in by_edit.values()]


def _blamed(view: View, group: list[tuple[Fault, list[Blame]]]) -> Fault:
    faults = [fault for fault, _ in group]
    found = list({(blame.host, blame.edit): blame for _, each in group for blame in each}.values())
    harms = sorted((fault.cause for fault in faults), key=lambda harm: harm.started)
    worst = max(harms, key=lambda harm: (SEVERITY_RANK[harm.severity], harm.kind != KIND))
    first = found[0]
    hosts = sorted({host for blame in found if blame.edit == first.edit for host in (blame.host, *blame.also_on)})
    rivals = sorted({blame.edit.name for blame in found if blame.tie == first.tie} - {first.edit.name})
    users: dict[CulpritType, list[str]] = {"user": [user for harm in harms for user in harm.culprits.get("user", ())]}
    cause = replace(
        merged(harms),
        kind=KIND,
        host=hosts[0],
        subject=first.daemon,
        origin=first.edit.name,
        layer=Layer.CONFIGURATION,
        confidence="medium" if first.tie is Tie.GOVERNS or rivals else "high",
        summary=f"{_what(first, hosts)} {worst.summary}",
        culprits={
            "daemon": [first.daemon],
            "node": hosts if first.daemon == "startd" else [],
            "path": [first.file] if first.file else [],
        },
        affected=united([*(harm.affected for harm in harms), users]),
        evidence=[*(_evidence(view, blame, worst) for blame in found[:MAX_SHOWN]), *worst.evidence[:MAX_SHOWN]],
        ruled_out={},
        alternatives=[],
        advice=_advice(first, hosts, rivals, harms),
        external_cause="",
    )
    members = [member for fault in faults for member in fault.members]
    if first.change and worst.kind != "unexplained_errors":  # whoever made a change wants to hear of its harm
        members = [replace(item, severity="warning") if item.severity == "info" else item for item in members]
    symptoms = [item for fault in faults for item in (Symptom(KIND, fault.cause), *fault.symptoms)]
    return Fault(cause, faults[0].occurrences if len(faults) == 1 else [cause], symptoms, members)


def _value(blame: Blame) -> str:
    name, _, new = blame.edit
    return f"{name} at its default" if new is None else f"{name} = {shown(new)}"


def _what(blame: Blame, hosts: list[str]) -> str:
    where = hosts[0] if len(hosts) == 1 else f"{hosts[0]} and {plural(len(hosts) - 1, 'other host')}"
    other = "the default" if blame.edit.old is None else shown(blame.edit.old)
    if blame.peers:
        return f"{where} has {_value(blame)}, where {blame.peers:,} nodes that work have {other}."
    if blame.change:
        return f"A change left {where} with {_value(blame)}, in place of {other}."
    return f"{where} has {_value(blame)}, which its {blame.daemon} refuses."


def _evidence(view: View, blame: Blame, harm: Finding) -> Evidence:
    host = view.timeline.hosts.by_name[blame.host]
    if blame.change:
        return measurement(blame.host, blame.at or blame.change.at, blame.change.summary, host.path)
    return measurement(blame.host, harm.started, f"{_value(blame)} ({blame.file or 'in no file'}).", host.path)


def _advice(blame: Blame, hosts: list[str], rivals: list[str], harms: list[Finding]) -> list[str]:
    name, old, _ = blame.edit
    if old is None:
        mend = f"correct or remove {name}"
    elif "\n" in old or REDACTED in old or old.endswith(CUT):
        mend = f"give {name} the value that {'its peers have' if blame.peers else 'it had'}"
    else:
        mend = f"write `{assignment(name, old)}`"
    targets = shlex.join(hosts) if len(hosts) <= MAX_COMMAND_HOSTS else "-all"
    steps = [f"In {blame.file or 'the configuration'} on {hosts[0]}, {mend}. Then run `condor_reconfig {targets}`."]
    if rivals:
        steps.append(f"If that does not help, {' or '.join(rivals[:MAX_SHOWN])} can do the same harm.")
    if any(harm.kind == "hold_storm" for harm in harms):
        steps.append("Then release the jobs that it held; `condor_q -all -hold` lists them.")
    return steps
