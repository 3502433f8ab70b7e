"""Reviews for a terminal. What several hosts share is said once, with the hosts."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import click

from condor_triage.diagnosis.hosts.history import shown
from condor_triage.messages.incident import SEVERITY_RANK
from condor_triage.oncall.names import listed
from condor_triage.report.text import COLOURS, WIDTH, printable
from condor_triage.report.wrapping import wrapped
from condor_triage.review.host import ConfigurationFinding, Review

INDENT = " " * 10
SOURCES_SHOWN = 10


def as_text(reviews: Sequence[Review]) -> str:
    alike: dict[str, dict[str, ConfigurationFinding]] = defaultdict(dict)
    not_checked: dict[str, list[str]] = defaultdict(list)
    for review in reviews:
        for finding in review.findings:
            alike[finding.model_dump_json(exclude={"file"})][review.source] = finding
        for what in review.not_checked:
            not_checked[what].append(review.source)
    groups = [(next(iter(by_source.values())), by_source) for by_source in alike.values()]
    groups.sort(key=lambda group: (-SEVERITY_RANK[group[0].severity], -len(group[1])))
    harmful = sum(finding.severity != "info" for finding, _ in groups)
    subject = reviews[0].source if len(reviews) == 1 else f"{len(reviews):,} hosts"
    versions = listed(review.version for review in reviews)
    blocks = [click.style(printable(f"{subject} (HTCondor {versions}): {harmful or 'nothing'} to mend."), bold=True)]
    for finding, by_source in groups:
        files = listed(each.file for each in by_source.values() if each.file)
        hosts = _hosts(by_source, len(reviews)) if len(reviews) > 1 else ""
        blocks.append(_finding(finding, hosts, files))
    if not_checked:
        lines = (
            what if len(sources) == len(reviews) else f"{what} ({_hosts(sources, len(reviews))})"
            for what, sources in not_checked.items()
        )
        blocks.append("\n  ".join(["Not checked:", *map(printable, lines)]))
    return "\n\n".join(blocks)


def _hosts(sources: Collection[str], total: int) -> str:
    return f"on all {total:,}" if len(sources) == total else f"on {listed(sources, SOURCES_SHOWN)}"


def _finding(finding: ConfigurationFinding, hosts: str, files: str) -> str:
    setting = finding.setting if finding.value is None else f"{finding.setting} = {shown(finding.value)}"
    lines = [
        *wrapped(hosts, WIDTH),
        *([f"in {files}"] if files else []),
        *wrapped(finding.problem, WIDTH),
        *(f"Write: {finding.write}".splitlines() if finding.write else ["Remove it."]),
    ]
    severity = click.style(f"{finding.severity:10}", fg=COLOURS[finding.severity], bold=True)
    return f"\n{INDENT}".join([severity + printable(setting), *map(printable, lines)])
