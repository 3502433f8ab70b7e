"""`condor-triage archive`."""

from pathlib import Path

import click

from condor_triage.archiver import service
from condor_triage.cli import archive_options, options
from condor_triage.cli.running import run_stages
from condor_triage.config.loading import load_settings
from condor_triage.runtime.memory import share_one_heap


@click.command()
@archive_options.archive
@options.state
@options.config
def command(archive: str | None, state: Path | None, config: Path | None) -> None:
    """Keep every raw line, observation and incident that passes over the bus."""
    share_one_heap()
    run_stages(load_settings(config, {"state": state, "archive.url": archive}), {"archiver": service.run})
