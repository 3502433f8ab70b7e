"""Makes one finding of several that a rule knows to be one fault."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TypeVar

from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.merging import gravest, spanning, united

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


def as_one(findings: list[Finding]) -> Finding:
    """The first speaks for all."""
    first = findings[0]
    other_hosts = list(dict.fromkeys(finding.host for finding in findings if finding.host != first.host))
    return replace(
        spanning(first, findings),
        severity=gravest(findings),
        breaks=list(dict.fromkeys(part for finding in findings for part in finding.breaks)),
        culprits=united(finding.culprits for finding in findings),
        affected=united([*(finding.affected for finding in findings), {"node": other_hosts} if other_hosts else {}]),
        evidence=[*first.evidence, *(item for other in findings[1 : OTHERS_QUOTED + 1] for item in other.evidence[:1])],
    )
