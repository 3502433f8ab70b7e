"""`condor-triage watch`."""

import logging
from pathlib import Path

import click

from condor_triage.archiver import service as archiver
from condor_triage.cli import options
from condor_triage.cli.running import Run, run_stages
from condor_triage.collector import pools
from condor_triage.collector import service as collector
from condor_triage.config.loading import load_settings
from condor_triage.config.settings import Settings
from condor_triage.console import service as console
from condor_triage.correlator import service as correlator
from condor_triage.diagnosis.catalogue import check_thresholds
from condor_triage.errors import UserError
from condor_triage.notifier import service as notifier
from condor_triage.runtime.condor_host import condor_host
from condor_triage.runtime.disk import exclusively
from condor_triage.runtime.service_log import start_logging
from condor_triage.shipper import service as shipper

OPTIONAL = ("collector", "hub", "archiver", "console")
"""Their failures are logged and retried, and never stop the watching, unless it has no other source."""
log = logging.getLogger(__name__)


@click.command()
@options.logs
@options.collector
@options.state
@options.pool
@options.timezone
@options.console_listen
@options.config
def command(
    logs: tuple[str, ...],
    collector: str | None,
    state: Path | None,
    pool: str | None,
    timezone: str | None,
    listen: str | None,
    config: Path | None,
) -> None:
    """Diagnose this machine's pool live, with every stage in one.

    On an HTCondor host it finds the logs and the collector by itself. It runs until it is stopped;
    `condor-triage incidents` lists what it has found.
    """
    flags = {"shipper.logs": list(logs) or None, "collector.address": collector, "console.listen": listen}
    settings = load_settings(config, {**flags, "state": state, "pool": pool, "timezone": timezone})
    check_thresholds(settings.rules)
    start_logging(settings)
    # Logs and ads must land in one pool, also where only --collector gives it a name.
    settings.pool = pools.own_pool_name(settings)
    with exclusively(settings, "watch"):
        stages = _stages(settings)
        run_stages(settings, stages, [name for name in OPTIONAL if name != next(iter(stages))])


def _stages(settings: Settings) -> dict[str, Run]:
    stages: dict[str, Run] = {}
    if settings.shipper.logs or condor_host().log:
        stages["shipper"] = shipper.run
    if pools.pools_to_poll(settings):
        stages["collector"] = collector.run
    elif settings.collector.address or settings.collector.pools:
        raise UserError(pools.NO_BINDINGS)
    if settings.hub.listen:
        from condor_triage.hub import service as hub

        stages["hub"] = hub.run
    if not stages:
        cause = condor_host().problem or "HTCondor defines no LOG"
        raise UserError(f"nothing to watch ({cause}); give --logs DIR, --collector HOST[:PORT] or both")
    if "collector" not in stages:
        log.info("watching logs alone: %s", pools.NO_BINDINGS if condor_host().collectors else pools.NO_POOL)
    if list(stages) == ["collector"]:
        log.info("watching ads alone: give --logs DIR to follow logs too")
    stages |= {"correlator": correlator.run, "notifier": notifier.run}
    if settings.archive.enabled:
        stages["archiver"] = archiver.run
    return stages | {"console": console.run}
