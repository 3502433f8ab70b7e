"""`condor-triage archive`."""

from pathlib import Path

import click

from condor_triage.archiver import service
from condor_triage.cli import archive_options, options
from condor_triage.cli.running import run_stages
from condor_triage.config.loading import load_settings


@click.command()
@archive_options.archive
@options.state
@options.config
def command(archive: str | None, state: Path | None, config: Path | None) -> None:
    """Keep every raw line, observation and incident that passes over the bus."""
    run_stages(load_settings(config, {"state": state, "archive.url": archive}), {"archiver": service.run})
