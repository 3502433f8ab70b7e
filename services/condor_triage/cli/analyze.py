"""`condor-triage analyze`."""

import gc
import os
import shutil
import signal
import sys
from functools import partial
from pathlib import Path
from zoneinfo import ZoneInfo

import click

from condor_triage.analyze.run import analyze
from condor_triage.archiver.layout import END_OF_TIME, Span
from condor_triage.cli import options
from condor_triage.cli.archive_options import span_of
from condor_triage.cli.terminal import ProgressLine, warn
from condor_triage.config.loading import load_settings
from condor_triage.diagnosis.catalogue import check_thresholds
from condor_triage.diagnosis.evidence import plural
from condor_triage.errors import UserError
from condor_triage.messages.incident import SEVERITY_RANK, Incident
from condor_triage.report import text
from condor_triage.report.analysis import Analysis
from condor_triage.report.known_names import KnownNames

EXAMPLES = """\b
Examples:
  condor-triage analyze /var/log/condor --since 12h
  condor-triage analyze ap1.tar.gz cm.tar.gz ads/ --timezone America/Chicago
  ssh ap1 tail -n 50000 /var/log/condor/SchedLog | condor-triage analyze -
  condor-triage analyze logs/ --format markdown --anonymize > report.md

Exit status: 0 if it ran, 1 if --fail-on was met, 2 for bad usage or input.
"""


@click.command(epilog=EXAMPLES)
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(allow_dash=True, readable=False))
@options.timezone
@options.pool
@click.option("--since", metavar="TIME", help="Report only from then on, such as 12h or '2026-08-06 18:00'.")
@click.option("--until", metavar="TIME", help="Report only up to then. All input is still read.")
@click.option(
    "--format", "output_format", type=click.Choice(["text", "json", "markdown"]), default="text", show_default=True
)
@click.option("--all", "everything", is_flag=True, help="In text, shorten nothing: all incidents, evidence and files.")
@click.option("--html", type=click.Path(dir_okay=False, path_type=Path), help="Also write a page with charts here.")
@click.option("--anonymize", is_flag=True, help="Replace names of users, hosts and paths, for a report to share.")
@click.option(
    "--fail-on", type=click.Choice(list(SEVERITY_RANK)), help="Exit with 1 if an incident is this bad or worse."
)
@options.config
def command(
    paths: tuple[str, ...],
    timezone: str | None,
    pool: str | None,
    since: str | None,
    until: str | None,
    output_format: str,
    everything: bool,
    html: Path | None,
    anonymize: bool,
    fail_on: str | None,
    config: Path | None,
) -> None:
    """Diagnose saved logs and ads.

    A PATH is a daemon log, saved output of `condor_status -any -json` or `-long`, a syslog file, or a folder or tar
    archive of those. Any may be compressed. `-` is standard input.
    """
    settings = load_settings(config, {"timezone": timezone, "pool": pool})
    check_thresholds(settings.rules)
    if html and not html.parent.is_dir():
        raise UserError(f"{html}: its folder does not exist")
    if since or until:
        span_of(since, until, settings.zone())  # a mistyped time is refused before the reading
    gc.set_threshold(100_000)  # a run makes millions of short-lived tuples and next to no cycles
    _clean_up_when_interrupted()
    known = KnownNames()
    with ProgressLine() as line:
        on_read = known.add if anonymize else lambda _: None
        analysis = analyze(paths, settings, partial(_show_progress, line), output_format == "markdown", on_read)
    if since or until:
        _narrow(analysis, span_of(since, until, ZoneInfo(analysis.timezone)))
    if anonymize:
        from condor_triage.report import anonymize as anonymizing

        analysis = anonymizing.anonymize(analysis, known)
    _print(analysis, output_format, everything)
    if html:
        _write_page(analysis, html)
    if fail_on and any(SEVERITY_RANK[item.severity] >= SEVERITY_RANK[fail_on] for item in analysis.incidents):
        sys.exit(1)


def _narrow(analysis: Analysis, span: Span) -> None:
    """Afterwards, because the rules need the time before for their baselines and for a hang's beginning."""
    times = [at for item in analysis.inputs for at in (item.first, item.last) if at is not None] or [0, END_OF_TIME]
    first, last = min(times), max(times)

    def within(incident: Incident) -> bool:
        return span.meets(incident.started_at.timestamp(), incident.ended_at.timestamp() if incident.ended_at else last)

    if not span.meets(first, last):
        analysis.warnings.append("nothing that was read is of the time given by --since and --until")
    if others := sum(not within(incident) for incident in analysis.incidents):
        click.echo(f"Leaving out {plural(others, 'incident')} of other times.", err=True)
    analysis.incidents = list(filter(within, analysis.incidents))
    analysis.unexplained = list(filter(within, analysis.unexplained))


def _clean_up_when_interrupted() -> None:
    """Unpacked logs must not stay behind, and the status must not be that of --fail-on."""
    for number in (signal.SIGINT, signal.SIGTERM):
        usual = signal.signal(number, lambda received, _: sys.exit(128 + received))
        click.get_current_context().call_on_close(partial(signal.signal, number, usual))


def _print(analysis: Analysis, output_format: str, everything: bool) -> None:
    if output_format == "text":
        width = min(shutil.get_terminal_size((text.WIDTH, 0)).columns, 120)
        click.echo(text.render(analysis, max(width, 60), everything), color=False if os.getenv("NO_COLOR") else None)
        return
    if output_format == "json":
        click.echo(analysis.model_dump_json(indent=2, ensure_ascii=True))
    else:
        from condor_triage.report import markdown

        click.echo(markdown.render(analysis), nl=False)
    warn(analysis.warnings)


def _write_page(analysis: Analysis, path: Path) -> None:
    from condor_triage.report import html

    try:
        path.write_text(html.render(analysis), encoding="utf-8")
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None


def _show_progress(line: ProgressLine, done: int, expected: int) -> None:
    line.show(f"Read {done / 1e6:,.0f} MB ({min(done / expected, 0.99):.0%})" if expected else "Unpacking")
