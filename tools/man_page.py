"""The man page, from the commands' own help."""

from collections.abc import Iterator
from importlib.metadata import version

import click

from condor_triage.cli.main import COMMANDS, main

FILES = {
    "/etc/condor-triage/settings.toml": "The settings, for the services and for users who may read the file.",
    "/var/lib/condor-triage": "Incidents, silences and the archive.",
    "/usr/share/doc/condor-triage": "The manual.",
}


def page() -> str:
    return "\n".join(_lines()) + "\n"


def _lines() -> Iterator[str]:
    yield f'.TH CONDOR-TRIAGE 1 "" "condor-triage {version("condor-triage")}"'
    yield from (".SH NAME", r"condor-triage \- diagnose an HTCondor pool")
    yield from (".SH SYNOPSIS", ".B condor-triage", "COMMAND [OPTIONS]", ".SH DESCRIPTION", _text(main.help or ""))
    for heading, group in COMMANDS.items():
        yield f".SH {heading.upper()}"
        for name in group:
            yield from _command(name)
    yield from (".SH EXIT STATUS", _text("0 if it ran, 1 if --fail-on was met, 2 for bad usage or input."), ".SH FILES")
    for path, meaning in FILES.items():
        yield from (".TP", f".I {path}", meaning)


def _command(name: str) -> Iterator[str]:
    command = main.get_command(click.Context(main), name)
    assert command
    context = click.Context(command, info_name=name)
    yield ".SS " + _text(" ".join([name, *command.collect_usage_pieces(context)]))
    for paragraph in (command.help or "").split("\n\n"):
        verbatim = "\b" in paragraph
        yield from (".PP", ".nf", _text(paragraph), ".fi") if verbatim else (".PP", _text(paragraph))
    for flags, meaning in filter(None, (option.get_help_record(context) for option in command.params)):
        yield from (".TP", rf"\fB{_text(flags)}\fR", _text(meaning))


def _text(words: str) -> str:
    escaped = words.replace("\b", "").replace("\\", r"\e").replace("-", r"\-")
    return "\n".join(rf"\&{line.strip()}" for line in escaped.strip().splitlines())
