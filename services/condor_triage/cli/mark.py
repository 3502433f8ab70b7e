"""condor-triage mark"""

from pathlib import Path
from typing import get_args

import click

from condor_triage.cli import options
from condor_triage.cli.on_call import acting, user
from condor_triage.config.loading import load_settings
from condor_triage.messages.control import OWN_KIND_PREFIX, Judgement
from condor_triage.oncall.false_alarms import export_command, quieting_setting
from condor_triage.report.text import printable


@click.command("mark")
@click.argument("incident_id", metavar="ID")
@click.argument("verdict", type=click.Choice(get_args(Judgement), case_sensitive=False))
@click.option("--note", metavar="TEXT", help="What it was and what was done. Default: the note that it has.")
@options.state
@options.config
def command(incident_id: str, verdict: Judgement, note: str | None, state: Path | None, config: Path | None) -> None:
    """Record what an incident turned out to be, for the console and for reports.

    `expected` is a true diagnosis of something that was planned. For a false alarm, it prints the narrowest setting
    that would have kept it quiet.
    """
    with acting(load_settings(config, {"state": state})) as (view, actions):
        incident = view.incidents.the_one_named(incident_id)
        actions.mark(incident, verdict, note, user())
    lines = [f"Marked {verdict}: {incident.id} {incident.title or incident.kind}"]
    if verdict == "false-alarm":
        lines += ["", "This in your settings would have kept it quiet. Leave out a line to widen it:", ""]
        lines += quieting_setting(incident).split("\n")
        if not incident.kind.startswith(OWN_KIND_PREFIX):
            given = [word for name, path in (("--state", state), ("--config", config)) if path for word in (name, path)]
            lines += ["", "To keep it as a test case:", "", f"  {export_command(incident, list(map(str, given)))}"]
    click.echo("\n".join(map(printable, lines)))
