"""condor-triage notify"""

from pathlib import Path

import click

from condor_triage.cli import options


@click.command("notify")
@options.config
@options.state
def command(config: Path | None, state: Path | None) -> None:
    """Send incidents to Slack, email, Alertmanager, a webhook or Fluentd.

    CONDOR_TRIAGE_SLACK_WEBHOOK alone is enough. Of several notifiers on one bus, one sends and the others stand by.
    """
    from condor_triage.cli.running import run_stages
    from condor_triage.config.loading import load_settings
    from condor_triage.errors import UserError
    from condor_triage.notifier import service
    from condor_triage.notifier.destinations.opening import HOW_TO_SET_UP, open_destinations

    settings = load_settings(config, {"state": state})
    if not (open_destinations(settings) or settings.email.digest or settings.email.owner_domain):
        raise UserError(f"there is nobody to notify: {HOW_TO_SET_UP}")
    run_stages(settings, {"notifier": service.run})
