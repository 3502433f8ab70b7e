"""condor-triage silence"""

import json
from datetime import UTC, datetime, tzinfo
from pathlib import Path

import click

from condor_triage.cli import options
from condor_triage.cli.on_call import acting, user
from condor_triage.cli.terminal import warn
from condor_triage.config.loading import load_settings
from condor_triage.messages.control import Match, Silence
from condor_triage.oncall.planning import match_in, plan, this_fault, window_in
from condor_triage.report.text import printable


@click.command("silence")
@click.option("--pool", metavar="PATTERN", multiple=True, help="Incidents in this pool.")
@click.option("--host", metavar="PATTERN", multiple=True, help="This host is in maintenance.")
@click.option("--kind", metavar="PATTERN", multiple=True, shell_complete=options.kinds, help="Incidents of this kind.")
@click.option("--severity", metavar="PATTERN", multiple=True, help="Incidents of this severity.")
@click.option("--culprit", metavar="PATTERN", multiple=True, help="Incidents that blame this user, path, node or peer.")
@click.option("--subject", metavar="PATTERN", multiple=True, help="Incidents of this daemon, such as startd.")
@click.option("--incident", "incident_id", metavar="ID", help="This fault only. Other options replace its fields.")
@click.option("--for", "length", metavar="SPAN", default="", help="How long, such as 30m, 2h or 1d.")
@click.option("--until", metavar="TIME", default="", help="When it ends, such as 18:00 or '2027-03-01 18:00'.")
@click.option("--from", "start", metavar="TIME", default="", help="When it starts. Default: now.")
@click.option("--comment", default="", help="Why.")
@click.option("--dry-run", is_flag=True, help="Show what it would fit, and save nothing.")
@click.option("--end", "ended", metavar="ID", multiple=True, help="End this silence now.")
@options.text_or_json
@options.state
@options.config
def command(
    incident_id: str | None,
    length: str,
    until: str,
    start: str,
    comment: str,
    dry_run: bool,
    ended: tuple[str, ...],
    output_format: str,
    state: Path | None,
    config: Path | None,
    **patterns: tuple[str, ...],
) -> None:
    """Hold back notifications during maintenance. Without options, list the silences.

    An incident must fit every option that is given. Each takes a list, and the shell's patterns. Incidents are
    still diagnosed. One that hits other hosts too is told, and so is one that outlasts the silence.

    \b
      condor-triage silence --host 'ap1 ep[01-12]' --for 2h --comment 'new disks'
      condor-triage silence --incident 76f7c7 --until 'tomorrow 08:00'
      condor-triage silence --end 3fa85f64
    """
    settings, typed = load_settings(config, {"state": state}), match_in(patterns)
    adding = typed != Match() or any((incident_id, length, until, start, comment, dry_run))
    if adding and ended:
        raise click.UsageError("--end takes no other option but --state and --config")
    with acting(settings) as (view, actions):
        for silence_id in ended:
            actions.end_silence(silence_id)
            click.echo(printable(f"Ended the silence {silence_id}."), err=True)
        silences = view.current_silences()
        if adding:
            match = this_fault(view.incidents.the_one_named(incident_id), typed) if incident_id else typed
            planned = plan(view, settings, match, window_in(start, length, until, settings.zone()), user(), comment)
            silences = [planned.silence if dry_run else actions.add_silence(planned.silence)]
            click.echo(printable(planned.fit() + (" Nothing was saved." if dry_run else "")), err=True)
            warn(planned.warnings)
    if output_format == "json":
        click.echo(json.dumps({"silences": [silence.model_dump(mode="json") for silence in silences]}, indent=2))
    elif not ended:
        now = datetime.now(UTC)
        click.echo("\n".join(_line(silence, now, settings.zone()) for silence in silences) or "No silences.")


def _line(silence: Silence, now: datetime, zone: tzinfo) -> str:
    start = "" if silence.starts_at <= now else f"from {silence.starts_at.astimezone(zone):%Y-%m-%d %H:%M} "
    period = f"{start}until {silence.expires_at.astimezone(zone):%Y-%m-%d %H:%M %Z}"
    words = [silence.id, str(silence.match), period, silence.by and f"by {silence.by}", silence.comment]
    return printable("  ".join(filter(None, words)))
