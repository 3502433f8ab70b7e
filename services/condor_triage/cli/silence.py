"""condor-triage silence"""

import difflib
import getpass
import json
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import Path

import click

from condor_triage.bus.opening import existing_bus
from condor_triage.bus.results import current_coverage, current_incidents, own_incidents
from condor_triage.bus.silences import add_silence, end_silence, list_silences
from condor_triage.cli import options
from condor_triage.cli.terminal import warn
from condor_triage.cli.times import UNITS, moment_in, seconds_in
from condor_triage.config.loading import load_settings
from condor_triage.config.settings import Settings
from condor_triage.diagnosis.catalogue import catalogue_for
from condor_triage.diagnosis.evidence import plural
from condor_triage.errors import UserError
from condor_triage.messages.control import Match, Silence
from condor_triage.messages.coverage import Coverage
from condor_triage.notifier.routing import OWN_KINDS
from condor_triage.report.text import printable


@click.command("silence")
@click.option("--pool", metavar="PATTERN", multiple=True, help="Incidents in this pool.")
@click.option("--host", metavar="PATTERN", multiple=True, help="Incidents on this host.")
@click.option("--kind", metavar="PATTERN", multiple=True, shell_complete=options.kinds, help="Incidents of this kind.")
@click.option("--severity", metavar="PATTERN", multiple=True, help="Incidents of this severity.")
@click.option("--culprit", metavar="PATTERN", multiple=True, help="Incidents that blame this user, path, node or peer.")
@click.option("--for", "span", metavar="SPAN", help="How long, such as 30m, 2h or 1d.")
@click.option("--until", metavar="TIME", help="When it ends, such as '2027-03-01 18:00'.")
@click.option("--from", "start", metavar="TIME", help="When it starts. Default: now.")
@click.option("--comment", default="", help="Why.")
@click.option("--end", "ended", metavar="ID", multiple=True, help="End this silence now.")
@options.text_or_json
@options.state
@options.config
def command(
    span: str | None,
    until: str | None,
    start: str | None,
    comment: str,
    ended: tuple[str, ...],
    output_format: str,
    state: Path | None,
    config: Path | None,
    **patterns: tuple[str, ...],
) -> None:
    """Hold back notifications during maintenance. Without options, list the silences.

    An incident must fit every option that is given; repeat one for alternatives. Patterns are the shell's, and
    case does not count. Incidents are still diagnosed, and one that outlasts the silence is told then.

    \b
      condor-triage silence --host 'ap1.*' --for 2h --comment 'new disks'
      condor-triage silence --end 3fa85f64
    """
    settings, now = load_settings(config, {"state": state}), datetime.now(UTC)
    match = Match(
        **{field: [item.strip() for value in values for item in value.split(",")] for field, values in patterns.items()}
    )
    adding = match != Match() or any((span, until, start, comment))
    if adding and ended:
        raise click.UsageError("--end takes no other option but --state and --config")
    with existing_bus(settings) as bus:
        for silence_id in ended:
            end_silence(bus, silence_id)
            click.echo(printable(f"Ended the silence {silence_id}."), err=True)
        if adding:
            _check_kinds(match, settings)
            _check_places(match, current_coverage(bus))
            times = _period(span, until, start, now, settings.zone())
            silences = [add_silence(bus, match, *times, by=_user(), comment=comment)]
            incidents = [*current_incidents(bus), *own_incidents(bus)]
            covered = sum(item.ended_at is None and match.fits(item) for item in incidents)
            click.echo(f"It fits {plural(covered, 'open incident')}.", err=True)
        else:
            silences = list_silences(bus, now)
    if output_format == "json":
        click.echo(json.dumps({"silences": [silence.model_dump(mode="json") for silence in silences]}, indent=2))
    elif not ended:
        click.echo("\n".join(_line(silence, now, settings.zone()) for silence in silences) or "No silences.")


def _period(
    span: str | None, until: str | None, start: str | None, now: datetime, zone: tzinfo
) -> tuple[datetime, datetime]:
    if (span is None) == (until is None):
        raise click.UsageError("say how long: either --for 2h or --until TIME")
    begins = _time("--from", start, zone) if start else now
    ends = begins + _span(span) if span is not None else _time("--until", until or "", zone)
    if ends <= now:
        raise UserError(f"that silence would have ended already, at {ends.astimezone(zone):%Y-%m-%d %H:%M %Z}")
    return begins, ends


def _span(text: str) -> timedelta:
    if (seconds := seconds_in(text)) is None:
        raise UserError(f"--for: {text!r} is no length of time such as 30m, 2h, 1h30m or 1d")
    return timedelta(seconds=min(seconds, 100 * UNITS["w"]))


def _time(option: str, text: str, zone: tzinfo) -> datetime:
    if (time := moment_in(text, zone)) and 2000 <= time.year < 3000:
        return time.astimezone(UTC)
    raise UserError(f"{option}: {text!r} is no time such as '2027-03-01 18:00' or 2027-03-01T18:00+01:00")


def _check_kinds(match: Match, settings: Settings) -> None:
    """Only a warning: the correlator may know site rules that these settings lack."""
    kinds = [*catalogue_for(settings.rules).runbooks, *OWN_KINDS] if match.kind else []
    for pattern in match.kind:
        if not Match.allows([pattern], kinds):
            hint = "".join(f"; did you mean {close}?" for close in difflib.get_close_matches(pattern, kinds, 1))
            warn([f"no known kind fits {pattern}{hint}"])


def _check_places(match: Match, watched: list[Coverage]) -> None:
    """Most execute nodes ship nothing, so an unknown host is suspect only as the short name of a known one."""
    pools = [coverage.pool for coverage in watched]
    for pattern in match.pool:
        if pools and not Match.allows([pattern], pools):
            warn([f"no watched pool fits {pattern}; there are: {', '.join(pools)}"])
    hosts = sorted({source.host for coverage in watched for source in coverage.sources})
    for pattern in match.host:
        longer = [host for host in hosts if Match.allows([f"{pattern}.*"], [host])]
        if longer and not Match.allows(match.host, longer):
            warn([f"{pattern} does not fit {longer[0]}: give the whole name, or '{pattern}.*'"])


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return ""


def _line(silence: Silence, now: datetime, zone: tzinfo) -> str:
    start = "" if silence.starts_at <= now else f"from {silence.starts_at.astimezone(zone):%Y-%m-%d %H:%M} "
    period = f"{start}until {silence.expires_at.astimezone(zone):%Y-%m-%d %H:%M %Z}"
    words = [silence.id, str(silence.match), period, silence.by and f"by {silence.by}", silence.comment]
    return printable("  ".join(filter(None, words)))
