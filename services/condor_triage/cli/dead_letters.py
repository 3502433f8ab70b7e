"""`condor-triage dead-letters`."""

import json
from datetime import datetime
from pathlib import Path

import click
from pydantic import ValidationError

from condor_triage.bus.dead_letters import original
from condor_triage.bus.interface import Bus, Outgoing, Topic
from condor_triage.bus.opening import existing_bus
from condor_triage.cli import options
from condor_triage.config.loading import load_settings
from condor_triage.diagnosis.evidence import plural
from condor_triage.errors import UserError
from condor_triage.logs.redaction import redact
from condor_triage.messages.dead_letter import DeadLetter
from condor_triage.report.text import printable


@click.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--retry", is_flag=True, help="Send them to their topics again, as after an upgrade.")
@click.option("--discard", is_flag=True, help="Delete them.")
@options.state
@options.text_or_json
@options.config
def command(
    ids: tuple[str, ...], retry: bool, discard: bool, state: Path | None, output_format: str, config: Path | None
) -> None:
    """List the records that a stage could not read, or feed them back in.

    Without IDs it takes them all. JSON includes each record's text.
    """
    if retry and discard:
        raise UserError("give --retry or --discard, not both")
    settings = load_settings(config, {"state": state})
    with existing_bus(settings) as bus:
        letters = _letters(bus, ids)
        if retry:
            _retry(bus, letters)
        elif discard:
            bus.publish([Outgoing(Topic.DEAD_LETTERS, name, None) for name in letters])
            click.echo(f"Discarded {plural(len(letters), 'record')}.")
        elif output_format == "json":
            click.echo(json.dumps({"dead_letters": [_plain(name, item) for name, item in letters.items()]}, indent=2))
        else:
            for name, letter in letters.items():
                when = f"{datetime.fromtimestamp(letter.at, settings.zone()):%Y-%m-%d %H:%M:%S}"
                what = f"{letter.size:,} bytes for {letter.key!r}, refused by the {letter.stage}: {letter.reason}"
                click.echo(printable(redact(f"{name}  {when}  {what}")))
            if not letters:
                click.echo("No dead letters.")


def _letters(bus: Bus, ids: tuple[str, ...]) -> dict[str, DeadLetter]:
    stored = bus.latest(Topic.DEAD_LETTERS)
    if unknown := [name for name in ids if name not in stored]:
        raise UserError(printable(f"no dead letter has the id {unknown[0]}"))
    letters = {}
    for name in ids or stored:
        try:
            letters[name] = DeadLetter.model_validate_json(stored[name])
        except ValidationError:
            reason = "this is no dead letter"
            letters[name] = DeadLetter(topic="", key="", stage="listing", reason=reason, at=0, size=0, value=b"")
    return dict(sorted(letters.items(), key=lambda item: item[1].at))


def _retry(bus: Bus, letters: dict[str, DeadLetter]) -> None:
    """A crash between the steps leaves the letters, and a second try sends repeats, which readers recognise."""
    records = {name: record for name, letter in letters.items() if (record := original(letter))}
    bus.publish(list(records.values()))
    bus.publish([Outgoing(Topic.DEAD_LETTERS, name, None) for name in records])
    click.echo(f"Fed {plural(len(records), 'record')} back in. Any that is still unreadable will be listed again.")
    if left := len(letters) - len(records):
        click.echo(f"Kept {plural(left, 'record')} that no bus would take; --discard deletes such records.")


def _plain(name: str, letter: DeadLetter) -> dict[str, object]:
    record = original(letter)
    text = redact((record.value or b"").decode(errors="replace")) if record else None
    return {"id": name, **letter.model_dump(exclude={"value", "format"}), "text": text}
