"""Makes one finding of several that a rule knows to be one fault."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from condor_triage.diagnosis.finding import Finding
from condor_triage.messages.incident import SEVERITY_RANK

T = TypeVar("T")
OTHERS_QUOTED = 3


def gather(items: Iterable[T], belongs: Callable[[T, T], bool]) -> list[list[T]]:
    """Each item joins the earliest group to whose first it belongs, or begins a new one."""
    groups: list[list[T]] = []
    for item in items:
        if group := next((group for group in groups if belongs(group[0], item)), None):
            group.append(item)
        else:
            groups.append([item])
    return groups


def as_one(findings: Sequence[Finding]) -> Finding:
    """The first speaks for all."""
    first, ends = findings[0], [finding.ended for finding in findings]
    culprits = {role: list(names) for role, names in first.culprits.items()}
    for other in findings[1:]:
        for role, names in other.culprits.items():
            culprits[role] = list(dict.fromkeys([*culprits.get(role, []), *names]))
    other_hosts = list(dict.fromkeys(finding.host for finding in findings if finding.host != first.host))
    return replace(
        first,
        started=min(finding.started for finding in findings),
        detected=min(finding.detected for finding in findings),
        last_seen=max(finding.last_seen for finding in findings),
        ended=None if None in ends else max(filter(None, ends)),
        severity=max((finding.severity for finding in findings), key=SEVERITY_RANK.__getitem__),
        breaks=list(dict.fromkeys(part for finding in findings for part in finding.breaks)),
        culprits=culprits,
        affected={**first.affected, "node": other_hosts} if other_hosts else first.affected,
        evidence=[*first.evidence, *(item for other in findings[1 : OTHERS_QUOTED + 1] for item in other.evidence[:1])],
    )
