"""`condor-triage enroll`."""

import json
import os
import re
from datetime import UTC, datetime
from pathlib import Path

import click

from condor_triage.cli import options
from condor_triage.collector.pools import own_pool_name
from condor_triage.config.listening import address_of
from condor_triage.config.loading import load_settings
from condor_triage.config.settings import Settings
from condor_triage.errors import UserError
from condor_triage.hub.certificate import pin
from condor_triage.hub.enrolment import EnrolledHost, Enrolment
from condor_triage.runtime.condor_host import host_name
from condor_triage.runtime.disk import state_dir

HOST_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,252}", re.ASCII)
EVERY_ADDRESS = ("0.0.0.0", "::")


@click.command()
@click.argument("host", required=False)
@click.option("--revoke", is_flag=True, help="Take HOST's token away, at once.")
@click.option("--pool", metavar="NAME", help="HOST's pool. Default: that of this host.")
@options.state
@options.config
def command(host: str | None, revoke: bool, pool: str | None, state: Path | None, config: Path | None) -> None:
    """Let HOST's shipper send to this host's `watch`, and print the settings that it needs.

    Give HOST as `condor_config_val FULL_HOSTNAME` has it there. A token that it had stops working. With no HOST,
    list those that are enrolled.
    """
    settings = load_settings(config, {"state": state, "pool": pool})
    pool, own_name = own_pool_name(settings), host_name(settings)
    if host is None and revoke:
        raise UserError("name the host to revoke")
    if host is not None and not HOST_NAME.fullmatch(host):
        raise UserError(f"{host!r} is not a host name")
    if host and not revoke and not settings.hub.listen:
        raise UserError('this host takes no shippers: put listen = "0.0.0.0:8620" under [hub], and restart `watch`')
    _become_owner_of(settings.state)
    enrolment = Enrolment(state_dir(settings, "hub"))
    if host is None:
        listed = [f"{each.host}  pool {each.pool}  since {each.since:%Y-%m-%d}" for each in enrolment.hosts()]
        click.echo("\n".join(listed) or "No host is enrolled.")
    elif not revoke:
        enrolled = EnrolledHost(host=host, pool=pool, since=datetime.now(UTC))
        click.echo(_settings_for(enrolled, _url(settings, own_name), pin(settings), enrolment.add(enrolled)))
    elif enrolment.revoke(host):
        click.echo(f"{host} can no longer send. If it is retired, also run: condor-triage forget {host}")
    else:
        raise UserError(f"{host} is not enrolled; `condor-triage enroll` lists those that are")


def _become_owner_of(state: Path) -> None:
    """What root wrote there, the service could not read."""
    if os.geteuid() == 0 and state.exists():
        owner = state.stat()
        os.setgid(owner.st_gid)
        os.setuid(owner.st_uid)


def _url(settings: Settings, own_name: str) -> str:
    address, port = address_of(settings.hub.listen)
    by_name = address in EVERY_ADDRESS or settings.hub.cert_file
    return f"https://{own_name}:{port}" if by_name else f"https://{settings.hub.listen}"


def _settings_for(enrolled: EnrolledHost, url: str, pinned: str, token: str) -> str:
    lines = [
        f"# Save this on {enrolled.host} as /etc/condor-triage/settings.toml, hidden from its users, and run:",
        "#   systemctl enable --now condor-triage-ship",
        f"host = {json.dumps(enrolled.host)}",
        f"pool = {json.dumps(enrolled.pool, ensure_ascii=False)}",
        "",
        "[hub]",
        f'url = "{url}"',
        f'token = "{token}"',
    ]
    return "\n".join([*lines, f'pinned_certificate = "{pinned}"'] if pinned else lines)
