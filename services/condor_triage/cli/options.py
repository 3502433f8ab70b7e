"""Options that several commands share."""

from pathlib import Path
from zoneinfo import available_timezones

import click


def zones(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    return sorted(zone for zone in available_timezones() if zone.lower().startswith(typed.lower()))


def kinds(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    from condor_triage.diagnosis.catalogue import built_in

    return [kind for kind in sorted(built_in().runbooks) if kind.startswith(typed)]


config = click.option(
    "--config",
    type=click.Path(dir_okay=False, path_type=Path),
    envvar="CONDOR_TRIAGE_CONFIG",
    help="TOML file with settings. Default: $CONDOR_TRIAGE_CONFIG.",
)
state = click.option(
    "--state",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where stored data is kept. Default: /var/lib/condor-triage for root, else ~/.local/state/condor-triage.",
)
pool = click.option("--pool", metavar="NAME", help="The pool's name. Default: its collector's host name.")
timezone = click.option(
    "--timezone", metavar="ZONE", shell_complete=zones, help="Zone of the logs' stamps, such as UTC. Default: local."
)
shown_timezone = click.option(
    "--timezone", metavar="ZONE", shell_complete=zones, help="Zone of the times given and shown. Default: local."
)
text_or_json = click.option(
    "--format", "output_format", type=click.Choice(["text", "json"]), default="text", show_default=True
)
logs = click.option(
    "--logs",
    type=click.Path(exists=True, file_okay=False),
    multiple=True,
    help="A directory of daemon logs; may be repeated. Default: HTCondor's LOG.",
)
collector = click.option(
    "--collector", metavar="HOST[:PORT]", help="The pool's collector. Default: this host's COLLECTOR_HOST."
)
console_listen = click.option(
    "--listen", metavar="HOST:PORT", help="Where the console listens. Default: 127.0.0.1:8618."
)
