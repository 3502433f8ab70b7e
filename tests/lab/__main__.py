"""python -m tests.lab SCENARIO OUT: records one scenario."""

from pathlib import Path

import click

from tests.lab.lab import Lab
from tests.lab.root import DEFAULT_SERIES, SUITES, LabUnavailable


@click.command()
@click.argument("scenario", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
@click.option("--condor", type=click.Choice(list(SUITES)), default=DEFAULT_SERIES, help="The series of HTCondor.")
def record(scenario, out, condor):
    """Runs SCENARIO on a private pool. OUT gets its logs and ads in input/, and the injected faults in truth.json."""
    try:
        with Lab(out, scenario, condor) as lab:
            lab.play()
    except LabUnavailable as error:
        raise click.ClickException(str(error)) from None


record()
