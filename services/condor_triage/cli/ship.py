"""condor-triage ship"""

from pathlib import Path

import click

from condor_triage.cli import options
from condor_triage.cli.running import run_stages
from condor_triage.config.loading import load_settings
from condor_triage.shipper.service import run


@click.command()
@options.logs
@options.pool
@options.timezone
@options.state
@options.config
def command(
    logs: tuple[str, ...], pool: str | None, timezone: str | None, state: Path | None, config: Path | None
) -> None:
    """Follow this host's logs and probe its daemons.

    Events, redacted text and heartbeats go to Kafka or to another host's `watch` if one is set, else to the
    embedded bus.
    """
    flags = {"shipper.logs": list(logs) or None, "pool": pool, "timezone": timezone, "state": state}
    run_stages(load_settings(config, flags), {"shipper": run})
