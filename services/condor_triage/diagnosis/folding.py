"""One fault, one incident: folds findings into their causes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from condor_triage.diagnosis.explaining import Roles, explains
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.rule import Consequence
from condor_triage.diagnosis.view import same_host
from condor_triage.messages.incident import CONFIDENCE_RANK, SEVERITY_RANK, CulpritType

SAME_OCCURRENCE = 120
REOPEN_WITHIN = 1800

CauseTable = Mapping[tuple[str, str], Sequence[Consequence]]


@dataclass
class Fault:
    cause: Finding
    occurrences: list[Finding] = field(default_factory=list)
    symptoms: list[tuple[str, Finding]] = field(default_factory=list)
    """Each with the kind that led to it."""
    members: list[Finding] = field(default_factory=list)
    """Every finding that it accounts for."""

    def expired(self, before: int) -> list[Finding]:
        """Members that can be let go: all if it is long over, else old ones that a later occurrence outlives."""
        old = [member for member in self.members if member.until < before]
        if len(old) == len(self.members):
            return old
        if self.cause.until < before:
            return []
        causes_left = min(item.started for item in self.members if item.until >= before)
        return [member for member in old if member.until < causes_left]


def fold(findings: Iterable[Finding], table: CauseTable, roles: Roles) -> list[Fault]:
    # Several rules can see one fault, such as the probe and the logs.
    faults = [Fault(_combined(run), members=run) for run in _runs(list(findings), SAME_OCCURRENCE)]
    faults.sort(key=lambda fault: (fault.cause.started, *_key(fault.cause)))
    parents: dict[int, tuple[int, bool]] = {}
    surest_first = sorted(range(len(faults)), key=lambda other: -CONFIDENCE_RANK[faults[other].cause.confidence])
    for index, fault in enumerate(faults):
        for other in surest_first:
            candidate = faults[other].cause
            caused = explains(candidate, fault.cause, roles) or _explains(candidate, fault.cause, table)
            if (caused or _replaces(candidate, fault.cause)) and _root(other, parents) != index:
                parents[index] = (other, caused)
                break
    for index, (parent, is_symptom) in parents.items():
        root = faults[_root(index, parents)]
        root.members += faults[index].members
        if is_symptom:
            root.symptoms.append((faults[parent].cause.kind, faults[index].cause))
    roots = {id(fault.cause): fault for index, fault in enumerate(faults) if index not in parents}
    recurrences = _runs([fault.cause for fault in roots.values()], REOPEN_WITHIN)
    return [_reopened([roots[id(cause)] for cause in run]) for run in recurrences]


def _key(finding: Finding) -> tuple[str, str, str]:
    return finding.kind, finding.host, finding.subject


def _runs(findings: list[Finding], slack: int) -> list[list[Finding]]:
    """Findings of one kind and subject that follow each other closely."""
    runs: list[list[Finding]] = []
    for _, alike in groupby(sorted(findings, key=lambda finding: (_key(finding), finding.started)), _key):
        until = None
        for finding in alike:
            if until is None or finding.started > until + slack:
                runs.append([])
            runs[-1].append(finding)
            until = max(until or 0, finding.until)
    return runs


def _combined(run: list[Finding]) -> Finding:
    if len(run) == 1:
        return run[0]
    ranked = sorted(run, key=lambda item: (CONFIDENCE_RANK[item.confidence], item.ended is None, item.started))[::-1]
    return replace(
        ranked[0],
        started=run[0].started,
        detected=min(finding.detected for finding in run),
        last_seen=max(finding.last_seen for finding in run),
        ended=None if any(finding.ended is None for finding in run) else max(finding.ended or 0 for finding in run),
        severity=max((finding.severity for finding in run), key=SEVERITY_RANK.__getitem__),
        culprits=united(finding.culprits for finding in ranked),
        affected=united(finding.affected for finding in ranked),
        breaks=list(dict.fromkeys(part for finding in ranked for part in finding.breaks)),
        evidence=[item for finding in ranked for item in finding.evidence],
        external_cause=next((finding.external_cause for finding in ranked if finding.external_cause), ""),
    )


def united(tables: Iterable[Mapping[CulpritType, list[str]]]) -> dict[CulpritType, list[str]]:
    names_by_role: dict[CulpritType, list[str]] = {}
    for table in tables:
        for role, names in table.items():
            names_by_role[role] = list(dict.fromkeys([*names_by_role.get(role, []), *names]))
    return names_by_role


def _explains(cause: Finding, effect: Finding, table: CauseTable) -> bool:
    return cause is not effect and any(
        (link.scope == "pool" or same_host(cause.host, effect.host))
        and (link.scope != "subject" or cause.subject == effect.subject)
        and cause.started - link.lead <= effect.started
        and effect.last_seen <= cause.until + link.lag
        and (link.when is None or link.when(cause, effect))
        for link in table.get((cause.kind, effect.kind), ())
    )


def _replaces(surer: Finding, guess: Finding) -> bool:
    return (
        surer.kind in guess.alternatives
        and CONFIDENCE_RANK[surer.confidence] > CONFIDENCE_RANK[guess.confidence]
        and surer.same_subject(guess)
        and surer.overlaps(guess)
    )


def _root(index: int, parents: Mapping[int, tuple[int, bool]]) -> int:
    while index in parents:
        index = parents[index][0]
    return index


def _reopened(run: list[Fault]) -> Fault:
    return Fault(
        _combined([fault.cause for fault in run]),
        [fault.cause for fault in run],
        [symptom for fault in run for symptom in fault.symptoms],
        [member for fault in run for member in fault.members],
    )
