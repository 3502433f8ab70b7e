"""Joins findings that are one and the same fault: seen by several rules, or come back."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from operator import attrgetter

from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.spans.probe_runs import WELL_AFTER
from condor_triage.diagnosis.spans.span import group_by_gaps
from condor_triage.messages.incident import CONFIDENCE_RANK, SEVERITY_RANK, CulpritType, Severity

SAME_OCCURRENCE = 120
"""Two sources, such as the probe and a log, date one fault up to this far apart."""
REOPEN_WITHIN = 1800
"""A fault that is back this soon was not mended."""


def same_faults(findings: Iterable[Finding], gap: int) -> list[list[Finding]]:
    """Groups of one kind, subject and origin with at most `gap` seconds between them, each in order of time."""
    by_subject: dict[tuple[str, str, str], list[Finding]] = defaultdict(list)
    for finding in findings:
        by_subject[finding.kind, finding.host, finding.subject].append(finding)
    groups = []
    for _, alike in sorted(by_subject.items()):
        located = [finding for finding in alike if finding.origin]
        by_origin: dict[str, list[Finding]] = defaultdict(list)
        for finding in alike:
            by_origin[finding.origin or _nearest_origin(finding, located)].append(finding)
        for _, same in sorted(by_origin.items()):
            groups += group_by_gaps(same, gap, attrgetter("started"), attrgetter("until"))
    return groups


def _nearest_origin(finding: Finding, located: list[Finding]) -> str:
    """That of a fault that was there at the time. One that is over may have had another."""
    near = [other for other in located if other.overlaps(finding, SAME_OCCURRENCE // 2)]
    return min(near, key=lambda other: (abs(other.started - finding.started), other.origin)).origin if near else ""


def merged(group: list[Finding]) -> Finding:
    """In the words of the surest, and of those the latest that knows where the fault lies."""
    if len(group) == 1:
        return group[0]
    ranked = sorted(
        group, key=lambda item: (CONFIDENCE_RANK[item.confidence], bool(item.origin), item.ended is None, item.started)
    )[::-1]
    first = min((item for item in group if _could_start_with(group[0], item)), key=attrgetter("started_within"))
    return replace(
        spanning(ranked[0], group),
        origin=next((item.origin for item in ranked if item.origin), ""),
        started=first.started,
        started_within=first.started_within,
        severity=gravest(group),
        breaks=list(dict.fromkeys(part for item in ranked for part in item.breaks)),
        culprits=united(item.culprits for item in ranked),
        affected=united(item.affected for item in ranked),
        evidence=[evidence for item in ranked for evidence in item.evidence],
        external_cause=next((item.external_cause for item in ranked if item.external_cause), ""),
    )


def spanning(finding: Finding, group: list[Finding]) -> Finding:
    return replace(
        finding,
        started=min(item.started for item in group),
        detected=min(item.detected for item in group),
        last_seen=max(item.last_seen for item in group),
        ended=None if any(item.ended is None for item in group) else max(item.ended or 0 for item in group),
    )


def _could_start_with(first: Finding, other: Finding) -> bool:
    return other.started - first.started <= first.started_within and other.started <= first.detected


def same_origins(findings: Iterable[Finding]) -> list[list[Finding]]:
    """Groups of any kinds that one origin, such as a mount, holds up on one host. The one to name it by comes first.

    What it holds up after it was well again is other news, and must be told in its own words.
    """
    by_origin: dict[tuple[str, str], list[Finding]] = defaultdict(list)
    for finding in findings:
        if finding.origin:
            by_origin[finding.host, finding.origin].append(finding)
    return [
        sorted(group, key=lambda item: (item.layer.height if item.layer else 0, not item.subject.startswith("schedd")))
        for same in by_origin.values()
        for group in group_by_gaps(same, WELL_AFTER, attrgetter("started"), attrgetter("until"))
    ]


def gravest(findings: Iterable[Finding]) -> Severity:
    return max((finding.severity for finding in findings), key=SEVERITY_RANK.__getitem__)


def united(tables: Iterable[Mapping[CulpritType, list[str]]]) -> dict[CulpritType, list[str]]:
    names_by_role: dict[CulpritType, list[str]] = {}
    for table in tables:
        for role, names in table.items():
            names_by_role[role] = list(dict.fromkeys([*names_by_role.get(role, []), *names]))
    return names_by_role
