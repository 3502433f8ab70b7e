"""`condor-triage why`."""

import gc
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Event

import click

from condor_triage.cli import options
from condor_triage.cli.terminal import warn
from condor_triage.config.loading import load_settings
from condor_triage.config.settings import Settings
from condor_triage.errors import UserError
from condor_triage.messages.queue import Answers
from condor_triage.queue.incident_links import KnownIncident, link_incidents, may_have_been_hit

PATIENCE = 45
EXAMPLES = """\b
Examples:
  condor-triage why 123.4
  condor-triage why alice
  condor-triage why node07
  condor-triage why --from jobs.json --from slots.json
"""


@click.command(epilog=EXAMPLES)
@click.argument("subject", metavar="[JOB | USER | NODE]", default="")
@click.option(
    "--from",
    "paths",
    metavar="PATH",
    multiple=True,
    help="Saved job and slot ads, history, event logs or dagman.out, in place of the live pool; may be repeated.",
)
@click.option("--schedd", metavar="NAME", help="The schedd to ask. Default: this host's, or else all of the pool.")
@options.collector
@options.timezone
@click.option("--all", "everything", is_flag=True, help="In text, show every group in full.")
@options.text_or_json
@options.state
@options.config
def command(
    subject: str,
    paths: tuple[str, ...],
    schedd: str | None,
    collector: str | None,
    timezone: str | None,
    everything: bool,
    output_format: str,
    state: Path | None,
    config: Path | None,
) -> None:
    """Say why jobs are where they are, and what to do about it.

    Ask about a job, a cluster, a DAGMan job, a user or a node, or about nothing for the whole queue.
    """
    settings = load_settings(config, {"timezone": timezone, "state": state, "collector.address": collector})
    gc.disable()  # ads are many, and all are needed to the end
    for afterwards in (gc.enable, gc.freeze):
        click.get_current_context().call_on_close(afterwards)
    subject = subject.strip()
    if "/" in subject:  # no job, user or node has one, and `analyze` takes its paths this way
        subject, paths = "", (subject, *paths)
    found, watched = (
        _from_saved(subject, paths, settings) if paths else (_from_pool(subject, schedd or "", settings), True)
    )
    if watched and subject[:1].isdigit() and any(map(may_have_been_hit, found.answers)):
        link_incidents(found.answers, _incidents(paths, settings))
    warn(found.warnings)
    _print(found, output_format, settings, everything)


def _from_saved(subject: str, paths: tuple[str, ...], settings: Settings) -> tuple[Answers, bool]:
    """And whether there are daemons' logs too."""
    from condor_triage.analyze.why_input import read_saved
    from condor_triage.queue.questions import answers_about

    saved = read_saved(paths, settings)
    try:
        return Answers(answers=answers_about(subject, saved.schedds), warnings=saved.warnings), saved.has_logs
    except UserError:
        warn(saved.warnings)
        raise


def _from_pool(subject: str, schedd: str, settings: Settings) -> Answers:
    from condor_triage.collector.deadline import NoAnswer, NotAsked, within
    from condor_triage.collector.queries import DaemonAddress
    from condor_triage.collector.why_input import live_answers
    from condor_triage.queue.expressions import NO_EVALUATOR, has_evaluator

    if not has_evaluator():
        raise UserError(f"{NO_EVALUATOR}, so only saved input can be read: give --from")
    collector = DaemonAddress(",".join(settings.collector.address), settings.collector.token_file)
    try:
        question = partial(live_answers, subject, collector, schedd, settings.zone())
        found, _ = within(PATIENCE, Event(), question, once=True)
    except (NoAnswer, NotAsked) as failure:
        raise UserError(
            f"the pool cannot be asked: {failure.args[0].rstrip('.')}; try `condor-triage analyze`"
        ) from None
    if isinstance(found, UserError):
        raise found
    return found


def _incidents(paths: tuple[str, ...], settings: Settings) -> Iterable[KnownIncident]:
    """An ordinary user can seldom read what `watch` has stored, and is answered without."""
    with suppress(UserError, OSError, ModuleNotFoundError):
        if paths and "-" not in paths:
            from condor_triage.analyze.run import analyze

            return analyze(paths, settings).incidents
        if not paths and (settings.kafka.servers or (settings.state / "bus").exists()):
            from condor_triage.bus.opening import existing_bus
            from condor_triage.oncall.view import View

            with existing_bus(settings) as bus:
                return View.of(bus, outlines_only=True).incidents.outlines()
    return []


def _print(found: Answers, output_format: str, settings: Settings, everything: bool) -> None:
    if output_format == "json":
        click.echo(found.model_dump_json(indent=2, ensure_ascii=True))
        return
    from condor_triage.report.answers import render

    width = max(min(shutil.get_terminal_size((100, 0)).columns, 120), 60)
    click.echo(
        render(found.answers, settings.zone(), width, everything), color=False if os.getenv("NO_COLOR") else None
    )
