"""`condor-triage check`."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from pathlib import Path
from subprocess import SubprocessError

import click

from condor_triage.archiver import checks as archiver
from condor_triage.bus import checks as bus
from condor_triage.cli import credential_checks, options
from condor_triage.cli.service_unit import own_unit
from condor_triage.collector import checks as collector
from condor_triage.config.loading import load_settings
from condor_triage.config.settings import Settings
from condor_triage.console import checks as console
from condor_triage.correlator import checks as correlator
from condor_triage.errors import UserError
from condor_triage.hub import checks as hub
from condor_triage.notifier import checks as notifier
from condor_triage.receiver import checks as receiver
from condor_triage.report.text import printable
from condor_triage.runtime.checks import Check
from condor_triage.runtime.service_log import SecretFilter
from condor_triage.shipper import checks as shipper

Checks = Callable[[Settings], Iterable[Check]]
SUBJECT_WIDTH = 24
COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


@click.command()
@options.logs
@options.collector
@options.state
@options.pool
@options.timezone
@options.console_listen
@click.option("--send-test", is_flag=True, help="Also send a test message to every destination.")
@click.option("--as-me", is_flag=True, help="As root, test with this shell's user and settings, not the service's.")
@options.text_or_json
@options.config
def command(
    logs: tuple[str, ...],
    collector: str | None,
    state: Path | None,
    pool: str | None,
    timezone: str | None,
    listen: str | None,
    send_test: bool,
    as_me: bool,
    output_format: str,
    config: Path | None,
) -> None:
    """Test the settings and every connection, and say how to mend what fails.

    Run by root where the systemd unit is installed, it tests as that unit will run: with its user, settings and
    sandbox. Exit status: 0 if nothing failed, else 2.
    """
    if not as_me and (unit := own_unit()):
        click.echo(f"Testing as {unit.name} runs, as the user {unit.user}.", err=True)
        known = [name for parameter in command.params for name in parameter.opts]
        given = sys.argv[sys.argv.index("check") + 1 :]
        sys.exit(unit.run(["check", "--as-me", *unit.options(known), *given]))
    flags = {"shipper.logs": list(logs) or None, "collector.address": collector, "console.listen": listen}
    settings = load_settings(config, {**flags, "state": state, "pool": pool, "timezone": timezone})
    found = []
    for check in _all(settings, config, send_test):
        found.append(check)
        if output_format != "json":
            _print(check)
    if output_format == "json":
        click.echo(json.dumps({"checks": [asdict(check) for check in found]}, indent=2))
    if any(check.status == "failed" for check in found):
        sys.exit(2)


def _all(settings: Settings, config: Path | None, send_test: bool) -> Iterator[Check]:
    """The parts run at once, and each is told as soon as those before it have been."""
    source = f"read from {config}" if config else "no --config file; the environment and defaults apply"
    yield Check("settings", "ok", source)
    with ThreadPoolExecutor() as threads:
        for checks in threads.map(partial(_run, settings), _parts(send_test).items()):
            yield from checks


def _parts(send_test: bool) -> dict[str, Checks]:
    return {
        "state": bus.checks,
        "logs": shipper.checks,
        "ad collector": collector.checks,
        "credentials": credential_checks.checks,
        "rules": correlator.checks,
        "notifier": partial(notifier.checks, send_test=send_test),
        "archive": archiver.checks,
        "hub": hub.checks,
        "receiver": receiver.checks,
        "console": console.checks,
    }


def _run(settings: Settings, part: tuple[str, Checks]) -> list[Check]:
    """A part that fails hides neither its earlier results nor the other parts'."""
    subject, checks = part
    found: list[Check] = []
    try:
        found += checks(settings)
    except (UserError, OSError, SubprocessError) as error:
        found.append(Check(subject, "failed", str(error)))
    clean = SecretFilter(settings).clean
    return [Check(check.subject, check.status, clean(check.detail), clean(check.remedy)) for check in found]


def _print(check: Check) -> None:
    status = click.style(f"{check.status:8}", fg=COLOURS[check.status], bold=True)
    click.echo(f"{status} {printable(check.subject):{SUBJECT_WIDTH}}  {printable(check.detail)}")
    if check.remedy and check.status != "ok":
        click.echo(f"{'':8} {'':{SUBJECT_WIDTH}}  -> {printable(check.remedy)}")
