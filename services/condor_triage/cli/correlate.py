"""`condor-triage correlate`."""

from pathlib import Path

import click

from condor_triage.cli import options
from condor_triage.cli.running import run_stages
from condor_triage.config.loading import load_settings
from condor_triage.correlator.service import run


@click.command()
@options.state
@options.config
def command(state: Path | None, config: Path | None) -> None:
    """Turn observations into incidents.

    On Kafka, run as many as you like: they share the pools, and take over from one that stops.
    """
    run_stages(load_settings(config, {"state": state}), {"correlator": run})
