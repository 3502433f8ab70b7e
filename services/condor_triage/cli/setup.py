"""`condor-triage setup`."""

import os
import subprocess
import sys
from pathlib import Path

import click
import tomlkit

from condor_triage.cli import options
from condor_triage.cli.service_unit import restart_if_running
from condor_triage.cli.token import give_token
from condor_triage.collector.pools import configured_pools
from condor_triage.config.loading import load_settings
from condor_triage.config.settings import Settings
from condor_triage.errors import UserError
from condor_triage.runtime.condor_host import condor_host


@click.command()
@options.config
def command(config: Path | None) -> None:
    """Prepare the packaged service: ask for a Slack webhook, get the token for reading ads, and test it all.

    Run it as root. The webhook is read from the terminal or standard input, so that no other user sees it.
    """
    if config is None or os.geteuid() != 0:
        raise UserError("run this as root where the package is installed, or give --config the service's settings")
    if webhook := _asked_webhook():
        load_settings(config, {"slack.webhook": webhook})  # a wrong one is refused before it is saved
        _save_webhook(config, webhook)
    if condor_host().collectors:
        try:
            give_token()
        except UserError as error:
            click.echo(f"No token, which a pool that lets anyone read does not need:\n{error}", err=True)
    restart_if_running()
    test = ["check", "--config", str(config), *(["--send-test"] if webhook else [])]
    status = subprocess.run([sys.executable, "-m", "condor_triage", *test], check=False).returncode
    then = "Mend what failed, then" if status else "Now"
    if not status and not _has_something_to_watch(load_settings(config)):
        then = "There is nothing to watch: mend the warning on the logs or the ad collector, then"
    click.echo(f"\n{then} start it: systemctl enable --now condor-triage-watch")
    sys.exit(status)


def _has_something_to_watch(settings: Settings) -> bool:
    return bool(settings.shipper.logs or condor_host().log or configured_pools(settings) or settings.hub.listen)


def _asked_webhook() -> str:
    if not sys.stdin.isatty():
        return sys.stdin.readline().strip()
    return str(click.prompt("Slack webhook URL (Enter for none)", "", hide_input=True, show_default=False)).strip()


def _save_webhook(config: Path, webhook: str) -> None:
    """In place, so that the file keeps its comments, owner and mode."""
    if config.stat().st_mode & 0o004:
        raise UserError(f"every user can read {config}; run `chmod o-r {config}` before a secret goes there")
    document = tomlkit.parse(config.read_text(encoding="utf-8-sig"))
    document.setdefault("slack", tomlkit.table())["webhook"] = webhook
    config.write_text(tomlkit.dumps(document), encoding="utf-8")
