"""The serve command."""

import os
import sys
from pathlib import Path

import click

from condor_triage.cli import options
from condor_triage.config.loading import load_settings
from condor_triage.config.settings import Settings
from condor_triage.console.links import Address, last_address, sign_in_link
from condor_triage.console.token import load_token, token_path
from condor_triage.errors import UserError


@click.command()
@options.config
@options.state
@options.console_listen
@click.option("--link", is_flag=True, help="Print the link that signs in to a running console, and exit.")
def command(config: Path | None, state: Path | None, listen: str | None, link: bool) -> None:
    """Run the web console."""
    settings = load_settings(config, {"state": state, "console.listen": listen})
    if link:
        _print_link(settings, settings.console.address() if listen else last_address(settings))
        return
    from condor_triage.cli.running import run_stages
    from condor_triage.console.service import run

    run_stages(settings, {"console": run})


def _print_link(settings: Settings, address: Address) -> None:
    path = token_path(settings)
    if not settings.console.token and not os.path.exists(path):
        raise UserError(f"no token at {path}; run this as the console's user, with its --state or --config")
    if not sys.stdout.isatty():
        place = "console.token" if settings.console.token else path
        raise UserError(f"the link is a secret, so it is printed only on a terminal; the token is in {place}")
    click.echo(sign_in_link(settings.console, address, load_token(settings)))
