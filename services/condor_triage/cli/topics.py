"""`condor-triage topics`."""

from pathlib import Path

import click

from condor_triage.bus.interface import BusError
from condor_triage.bus.kafka.acls import commands
from condor_triage.bus.kafka.topics import ensure_topics
from condor_triage.cli import options
from condor_triage.config.loading import load_settings
from condor_triage.errors import UserError


@click.command()
@click.option("--partitions", type=int, help="For observations and state: at least one for each pool. Default: 24.")
@click.option("--replication", type=int, help="Replicas of new topics. Default: one for each broker, up to three.")
@click.option("--acls", is_flag=True, help="Change nothing; print a script that gives each service its least rights.")
@options.config
def command(partitions: int | None, replication: int | None, acls: bool, config: Path | None) -> None:
    """Create the Kafka topics that are missing, and add partitions up to the number asked for.

    It is safe to run at any time: no pool moves, and nothing is deleted.
    """
    kafka = load_settings(config, {"kafka.partitions": partitions, "kafka.replication": replication}).kafka
    if acls:
        click.echo("\n".join(commands(kafka.prefix)))
        return
    if not kafka.servers:
        raise UserError("no Kafka server is set: set kafka.servers or CONDOR_TRIAGE_KAFKA_SERVERS")
    try:
        click.echo("\n".join(ensure_topics(kafka, grow=True)) or "All topics exist; nothing to do.")
    except BusError as error:
        raise UserError(str(error)) from None
