"""Options that several commands share."""

from pathlib import Path

import click

config = click.option(
    "--config",
    type=click.Path(dir_okay=False, path_type=Path),
    envvar="CONDOR_TRIAGE_CONFIG",
    help="TOML file with settings.",
)
state = click.option("--state", type=click.Path(file_okay=False, path_type=Path), help="Where stored data is kept.")
pool = click.option("--pool", metavar="NAME", help="The pool's name.")
timezone = click.option("--timezone", metavar="ZONE", help="Zone of the logs' stamps, such as UTC. Default: local.")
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
