"""`condor-triage incidents`."""

import time
from collections.abc import Iterator
from datetime import tzinfo
from pathlib import Path

import click

from condor_triage.bus.opening import existing_bus
from condor_triage.bus.results import UNWATCHED_AFTER, current_coverage, current_incidents, own_incidents
from condor_triage.cli import options
from condor_triage.cli.terminal import warn
from condor_triage.config.loading import load_settings
from condor_triage.diagnosis.evidence import duration, plural
from condor_triage.errors import UserError
from condor_triage.messages.coverage import Coverage
from condor_triage.messages.incident import Incident
from condor_triage.report import text
from condor_triage.report.analysis import Analysis, analysis_of

MAX_ENDED = 20


@click.command()
@click.argument("incident_id", metavar="[ID]", required=False)
@options.state
@click.option("--pool", metavar="NAME", help="Only in this pool. Default: in all.")
@click.option("--open", "only_open", is_flag=True, help="Leave out incidents that have ended.")
@click.option("--all", "everything", is_flag=True, help=f"In text, list more than the last {MAX_ENDED} that ended.")
@options.shown_timezone
@options.text_or_json
@options.config
def command(
    incident_id: str | None,
    state: Path | None,
    pool: str | None,
    only_open: bool,
    everything: bool,
    timezone: str | None,
    output_format: str,
    config: Path | None,
) -> None:
    """List the incidents found live: open ones in full, ended ones a line each.

    With an ID, or its first characters, show that incident in full.
    """
    settings = load_settings(config, {"state": state, "timezone": timezone})
    with existing_bus(settings) as bus:
        incidents, pools = [*current_incidents(bus), *own_incidents(bus)], current_coverage(bus)
    if pool is not None:
        known = {item.pool for item in incidents} | {item.pool for item in pools}
        if known and pool not in known:
            raise UserError(text.printable(f"no pool is named {pool}; there are: {', '.join(sorted(known))}"))
        incidents = [incident for incident in incidents if incident.pool == pool]
        pools = [coverage for coverage in pools if coverage.pool == pool]
    if incident_id:
        incidents = _named(incidents, incident_id)
    analysis = analysis_of([item for item in incidents if not (only_open and item.ended_at)], str(settings.zone()))
    analysis.coverage, analysis.warnings = pools, list(_warnings(pools))
    if output_format == "json":
        click.echo(analysis.model_dump_json(indent=2, ensure_ascii=True))
    elif incident_id:
        click.echo(text.render_incidents([*analysis.incidents, *analysis.unexplained], settings.zone()))
    else:
        click.echo("\n\n".join(_listing(analysis, settings.zone(), everything)))
    warn(analysis.warnings)


def _named(incidents: list[Incident], start: str) -> list[Incident]:
    """An id from a notification may by now be part of another incident."""
    by_id = {incident.id: incident for incident in incidents}
    found = {}
    for incident in (incident for incident in incidents if incident.id.startswith(start)):
        while incident.merged_into in by_id:
            incident = by_id.pop(incident.merged_into)
        found[incident.id] = incident
    if all(incident.withdrawn for incident in found.values()):
        why = "was withdrawn: later evidence explained it otherwise" if found else "is not known"
        raise UserError(text.printable(f"incident {start} {why}"))
    return list(found.values())


def _warnings(pools: list[Coverage]) -> Iterator[str]:
    if not pools:
        yield "no pool has reported yet, so this is no all-clear"
    for coverage in pools:
        if (age := time.time() - coverage.at) > UNWATCHED_AFTER:
            yield f"pool {coverage.pool} has not been watched for {duration(age)}, so this list may be out of date"
        for rule, error in coverage.failed_rules.items():
            yield f"rule {rule} is switched off in pool {coverage.pool}, so its fault may be missed: {error}"


def _listing(analysis: Analysis, zone: tzinfo, everything: bool) -> Iterator[str]:
    def lines(title: str, incidents: list[Incident], limit: int | None) -> Iterator[str]:
        rows = [click.style(title, bold=True)]
        for incident in incidents[:limit]:
            took = incident.ended_at and duration((incident.ended_at - incident.started_at).total_seconds())
            where = f", pool {incident.pool}" if len(analysis.coverage) > 1 and incident.host else ""
            rest = text.printable(where + (f", {took}" if took else ""))
            rows.append(f"  {text.printable(incident.id)}  {text.headline(incident, zone)}{rest}")
        if limit is not None and len(incidents) > limit:
            rows.append(f"  and {len(incidents) - limit:,} earlier; --all lists them")
        if incidents:
            yield "\n".join(rows)

    def newest_first(incidents: list[Incident]) -> list[Incident]:
        return sorted(incidents, key=lambda incident: incident.started_at, reverse=True)

    ongoing = [incident for incident in analysis.incidents if incident.ended_at is None]
    ended = [incident for incident in analysis.incidents if incident.ended_at]
    limit = None if everything else MAX_ENDED
    if not ongoing:
        yield "No open incident."
    yield from lines(plural(len(ongoing), "open incident"), ongoing, None)
    if serious := [incident for incident in ongoing if incident.severity != "info"][: text.MAX_IN_FULL]:
        yield text.render_incidents(serious, zone)
    yield from lines("Ended (`condor-triage incidents ID` shows one in full)", newest_first(ended), limit)
    yield from lines("Errors that no rule explains", newest_first(analysis.unexplained), limit)
