"""condor-triage collect"""

from pathlib import Path

import click

from condor_triage.cli import options
from condor_triage.cli.running import run_stages
from condor_triage.collector import service
from condor_triage.config.loading import load_settings


@click.command()
@options.collector
@options.pool
@options.state
@options.config
def command(collector: str | None, pool: str | None, state: Path | None, config: Path | None) -> None:
    """Poll pools for their ads, and ask their schedds how they are."""
    settings = load_settings(config, {"collector.address": collector, "pool": pool, "state": state})
    run_stages(settings, {"collector": service.run})
