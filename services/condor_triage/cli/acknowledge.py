"""condor-triage acknowledge"""

from pathlib import Path

import click

from condor_triage.cli import options
from condor_triage.cli.on_call import acting, user
from condor_triage.config.loading import load_settings
from condor_triage.report.text import printable


@click.command("acknowledge")
@click.argument("incident_ids", metavar="ID...", nargs=-1, required=True)
@click.option("--undo", is_flag=True, help="Let reminders resume.")
@options.state
@options.config
def command(incident_ids: tuple[str, ...], undo: bool, state: Path | None, config: Path | None) -> None:
    """Say that you are on an incident. Its reminders stop until it has been resolved.

    The first characters of an ID are enough.
    """
    with acting(load_settings(config, {"state": state})) as (view, actions):
        for incident in [view.incidents.the_one_named(start) for start in incident_ids]:
            if undo:
                actions.unacknowledge(incident.id)
            elif incident.ended_at:
                click.echo(printable(f"{incident.id} has ended already; `condor-triage mark` records what it was."))
                continue
            else:
                actions.acknowledge(incident, user())
            done = "No longer acknowledged" if undo else "Acknowledged"
            click.echo(printable(f"{done}: {incident.id} {incident.title or incident.kind}"))
