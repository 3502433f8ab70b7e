"""Finds the command. Each is a module of this package with a click command named `command`."""

import gc
import importlib
import logging
import os
from functools import cache

import click
from click.shell_completion import CompletionItem

from condor_triage.errors import UserError

# Listed here so that --help and completion import none of them.
COMMANDS = {
    "Diagnose": {
        "analyze": "Diagnose this host now, or saved logs and ads.",
        "why": "Say why jobs do not run, and what to do.",
        "watch": "Diagnose this machine's pool live, with every stage in one.",
        "incidents": "List the incidents found live.",
        "review": "List what in HTCondor's configuration will hurt.",
        "explain": "Print the runbook of a kind of incident.",
    },
    "Operate": {
        "setup": "Prepare the packaged service: Slack, the token for ads, a test.",
        "check": "Test the settings and every connection.",
        "token": "Give the service a token for reading this host's pool.",
        "acknowledge": "Say that you are on an incident, which stops its reminders.",
        "silence": "Hold back notifications during maintenance.",
        "enroll": "Let another host's shipper send to this watch.",
        "forget": "Stop expecting a retired host.",
        "topics": "Create the Kafka topics, or print the ACLs that services need.",
        "dead-letters": "List unreadable records, or feed them back in.",
    },
    "Look back": {
        "report": "Sum up a night or a month: availability, causes and responses.",
        "mark": "Record whether an incident was real, with a note.",
        "replay": "Run the archive through the engine, or backtest settings.",
        "search": "Find log lines in the archive.",
        "load": "Add existing logs and ads to the archive.",
        "export": "Write an incident's window as a folder for analyze.",
    },
    "Run one stage as a service": {
        "ship": "Follow this host's logs and probe its daemons.",
        "collect": "Poll pools for their ads.",
        "correlate": "Turn observations into incidents.",
        "notify": "Send incidents to Slack, email and other systems.",
        "archive": "Keep every record in the archive.",
        "receive": "Take logs from Fluent Bit or Fluentd.",
        "serve": "Run the web console.",
    },
}
LIVE_PACKAGES = {
    "fastapi",
    "fluent",
    "httpx",
    "kafka",
    "msgpack",
    "prometheus_client",
    "slack_sdk",
    "tomlkit",
    "uvicorn",
}


class BadInput(click.ClickException):
    exit_code = 2


@cache
def _loaded(name: str) -> click.Command:
    """Imports leave next to no garbage, and searching what they made for it takes a tenth of a short run."""
    gc.disable()
    try:
        command: click.Command = importlib.import_module(f"{__package__}.{name.replace('-', '_')}").command
    finally:
        gc.enable()
    gc.freeze()
    return command


class LazyCommands(click.Group):
    """Its `commands` are only names and summaries, for completion and for hints at a misspelt one."""

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.commands:
            return None
        try:
            return _loaded(cmd_name)
        except ModuleNotFoundError:
            if not ctx.resilient_parsing:
                raise
            return self.commands[cmd_name]  # the shell is completing, and has no place for an error

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        fitting = [command for name, command in self.commands.items() if name.startswith(incomplete)]
        names = [CompletionItem(command.name, help=command.help) for command in fitting]
        return names + click.Command.shell_complete(self, ctx, incomplete)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, group in COMMANDS.items():
            with formatter.section(heading):
                formatter.write_dl(list(group.items()))

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except UserError as error:
            from condor_triage.logs.printable import printable

            raise BadInput("\n".join(map(printable, str(error).split("\n")))) from None
        except ModuleNotFoundError as error:
            if error.name not in LIVE_PACKAGES:
                raise
            raise BadInput(
                f"this command needs the `live` extra ({error.name} is missing). Install condor-triage again with"
                " [live] after its path, as in: pip install '.[live]'"
            ) from None


@click.group(
    cls=LazyCommands,
    commands=[click.Command(name, help=summary) for group in COMMANDS.values() for name, summary in group.items()],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="condor-triage")
def main() -> None:
    """Says what is wrong with an HTCondor pool, who or what causes it, and how to fix it."""
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # it would look through every installed package for them
    logging.basicConfig(format="%(levelname)s: %(message)s")
