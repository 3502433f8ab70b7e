"""condor-triage report"""

import gc
from datetime import UTC, datetime
from pathlib import Path

import click

from condor_triage.cli import on_call, options
from condor_triage.cli.terminal import warn
from condor_triage.config.loading import load_settings
from condor_triage.oncall.period import period_of
from condor_triage.oncall.times import PAST_FORMS, past_time
from condor_triage.report.period import document_of


@click.command("report")
@click.option("--since", metavar="TIME", required=True, help=f"Such as {PAST_FORMS}.")
@click.option("--until", metavar="TIME", help="Likewise. A date means the end of that day. Default: now.")
@click.option("--pool", metavar="NAME", help="Only this pool. Default: all.")
@on_call.three_formats
@on_call.html_file
@options.state
@options.shown_timezone
@options.config
def command(
    since: str,
    until: str | None,
    pool: str | None,
    output_format: str,
    html_file: Path | None,
    state: Path | None,
    timezone: str | None,
    config: Path | None,
) -> None:
    """Sum up a night or a month: availability, incidents by cause, repeat offenders, responses and notes.

    Set email.digest to have it mailed daily or weekly.

    \b
      condor-triage report --since 'yesterday 18:00'
      condor-triage report --since 2027-02-01 --until 2027-02-28 --html february.html
    """
    gc.disable()  # a year's incidents are no garbage, and looking through them takes a fifth of the time
    click.get_current_context().call_on_close(gc.enable)
    settings = load_settings(config, {"state": state, "timezone": timezone})
    zone, now = settings.zone(), datetime.now(UTC).replace(microsecond=0)
    first, last = past_time(since, zone), min(past_time(until, zone, is_end=True) if until else now, now)
    with on_call.acting(settings) as (view, _):
        warnings = on_call.add_archived(view, settings, first)
    period = period_of(view, first, last, on_call.chosen_pools(view, pool))
    period.warnings += warnings
    document = document_of(period, zone, settings.console.incidents_url())
    if html_file:
        on_call.write_html(html_file, document.as_html(zone))
    if output_format == "json":
        click.echo(period.model_dump_json(indent=2, ensure_ascii=True))
        warn(period.warnings)
    else:
        click.echo(document.as_text() if output_format == "text" else document.as_markdown(zone).rstrip())
