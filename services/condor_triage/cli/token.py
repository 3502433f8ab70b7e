"""`condor-triage token`."""

import grp
import os
import subprocess
import tempfile

import click

from condor_triage.cli.service_unit import ACCOUNT, restart_if_running
from condor_triage.collector.checks import CREATE
from condor_triage.collector.pools import OWN_TOKEN
from condor_triage.errors import UserError

# A host without the pool's signing key can have the collector narrow the host's own login down to reading.
FETCH = "condor_token_fetch -type collector -authz READ"
TIMEOUT = 30


@click.command()
def command() -> None:
    """Give the service a token with which it can read this host's pool, and do nothing else.

    Run it as root. The token goes to /etc/condor-triage/token, in place of any earlier one.
    """
    give_token()
    restart_if_running()
    click.echo(f"Wrote {OWN_TOKEN}. `condor-triage check` shows whether the pool lets it read.")


def give_token() -> None:
    if os.geteuid() != 0:
        raise UserError("only root can make a token; run this again with sudo")
    try:
        group = grp.getgrnam(ACCOUNT).gr_gid
    except KeyError:
        raise UserError(f"there is no group {ACCOUNT}; install the service first") from None
    token = _new_token()
    OWN_TOKEN.parent.mkdir(exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=OWN_TOKEN.parent, delete=False) as file:
        os.fchown(file.fileno(), 0, group)
        os.fchmod(file.fileno(), 0o640)
        file.write(token)
    os.replace(file.name, OWN_TOKEN)


def _new_token() -> str:
    problems = []
    for way in (CREATE, FETCH):
        try:
            done = subprocess.run(way, shell=True, capture_output=True, text=True, errors="replace", timeout=TIMEOUT)
        except subprocess.TimeoutExpired:
            problems.append(f"{way.split()[0]}: no answer in {TIMEOUT} s")
            continue
        if done.returncode == 0 and done.stdout.count(".") == 2:
            return done.stdout
        problems.append(f"{way.split()[0]}: {' '.join(done.stderr.split())[:300] or 'it gave no token'}")
    raise UserError(
        "\n".join(problems) + f"\nOn the central manager, run `{CREATE}`, and save what it prints"
        f" on this host with `install -m 640 -g {ACCOUNT} /dev/stdin {OWN_TOKEN}`."
    )
