"""`condor-triage export`."""

import shlex
from pathlib import Path

import click

from condor_triage.archiver.export import export, find_incident, window_of
from condor_triage.archiver.layout import TimeRange, folder_name
from condor_triage.archiver.opening import open_for_reading
from condor_triage.cli import archive_options, options
from condor_triage.cli.terminal import warn
from condor_triage.diagnosis.evidence import plural
from condor_triage.errors import UserError
from condor_triage.report.text import printable

EXAMPLES = """\b
Examples:
  condor-triage export 3f9c2a --output case/
  condor-triage export --pool cm.example.org --since '2026-08-06 08:00' --until '2026-08-06 10:00' --output case/
"""


@click.command(epilog=EXAMPLES)
@click.argument("incident_id", metavar="[ID]", required=False)
@click.option("-o", "--output", required=True, type=click.Path(file_okay=False, path_type=Path), help="A new folder.")
@options.state
@archive_options.archive
@click.option("--pool", metavar="NAME", help="Needed without an ID, if the archive has several.")
@archive_options.since
@archive_options.until
@options.shown_timezone
@options.config
def command(
    incident_id: str | None,
    output: Path,
    state: Path | None,
    archive: str | None,
    pool: str | None,
    since: str | None,
    until: str | None,
    timezone: str | None,
    config: Path | None,
) -> None:
    """Write the logs, ads and probe samples around an incident, or of any time, as a folder that `analyze` reads."""
    settings = archive_options.settings_from(config, state, archive, timezone=timezone)
    source = open_for_reading(settings)
    pools, span = source.chosen_pools([pool] if pool else []), archive_options.span_of(since, until, settings.zone())
    if incident_id:
        incident = find_incident(source, pools, incident_id)
        pools, usual = [folder_name(incident.pool)], window_of(incident)
        span = TimeRange(span.since if since else usual.since, span.until if until else usual.until)
    elif not since:
        raise UserError("give an incident's id, or --since and --until")
    elif len(pools) > 1:
        raise UserError(f"give --pool: the archive has {', '.join(pools)}")
    exported = export(source, pools[0], span, output)
    warnings = archive_options.damage_in(source)
    if not (exported.lines or exported.polls or exported.records):
        warn(warnings)
        raise UserError("the archive holds no log text and no ads for that time")
    zones = [zone for zone, _ in exported.zones.most_common()]
    if len(zones) > 1:
        warnings.append(f"the logs are stamped in several zones ({', '.join(zones)}), and `analyze` takes one")
    analyze = ["condor-triage", "analyze", str(output), *(["--timezone", zones[0]] if zones else [])]
    counts = plural(exported.lines, "line"), plural(exported.polls, "poll"), plural(exported.records, "other record")
    click.echo(f"Wrote {counts[0]}, {counts[1]} and {counts[2]}. To diagnose them:")
    click.echo(f"  {printable(shlex.join(analyze))}")
    warn(warnings)
