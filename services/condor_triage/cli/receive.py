"""condor-triage receive"""

from pathlib import Path

import click

from condor_triage.cli import options


@click.command("receive")
@options.config
@options.state
@click.option("--pool", metavar="NAME", help="The pool's name.")
@options.timezone
@click.option("--listen", metavar="HOST:PORT", help="Where agents connect. Default: 127.0.0.1:24224.")
def command(
    config: Path | None, state: Path | None, pool: str | None, timezone: str | None, listen: str | None
) -> None:
    """Take logs from Fluent Bit or Fluentd, by the Forward protocol.

    Agents must know CONDOR_TRIAGE_RECEIVER_SHARED_KEY, or show a client certificate. --pool and --timezone apply
    to records that have no field of that name.
    """
    from condor_triage.cli.running import run_stages
    from condor_triage.config.loading import load_settings
    from condor_triage.receiver import service
    from condor_triage.receiver.access import access_for

    settings = load_settings(config, {"state": state, "pool": pool, "timezone": timezone, "receiver.listen": listen})
    access_for(settings.receiver)
    run_stages(settings, {"receiver": service.run})
