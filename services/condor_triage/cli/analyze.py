"""`condor-triage analyze`."""

import gc
import os
import shutil
import signal
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from zoneinfo import ZoneInfo

import click

from condor_triage.analyze.formats.gathering import RECENT, STUCK_FOR, Manifest, manifest_in
from condor_triage.analyze.run import analyze
from condor_triage.archiver.layout import END_OF_TIME, TimeRange
from condor_triage.cli import options
from condor_triage.cli.archive_options import span_of
from condor_triage.cli.terminal import ProgressLine, warn
from condor_triage.config.loading import load_settings
from condor_triage.config.settings import Settings
from condor_triage.diagnosis.catalogue import check_thresholds
from condor_triage.diagnosis.evidence import plural
from condor_triage.errors import UserError
from condor_triage.messages.incident import SEVERITY_RANK, Incident
from condor_triage.report import text
from condor_triage.report.analysis import Analysis
from condor_triage.report.known_names import KnownNames

EXAMPLES = """\b
Examples:
  condor-triage analyze
  condor-triage analyze --save ap1.tar.gz
  condor-triage analyze /var/log/condor --since 12h
  condor-triage analyze ap1.tar.gz cm.tar.gz ads/ --timezone America/Chicago
  ssh ap1 tail -n 50000 /var/log/condor/SchedLog | condor-triage analyze -
  condor-triage analyze logs/ --format markdown --anonymize > report.md

Exit status: 0 if it ran, 1 if --fail-on was met, 2 for bad usage or input.
"""


@click.command(epilog=EXAMPLES)
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(allow_dash=True, readable=False))
@options.timezone
@options.pool
@click.option("--since", metavar="TIME", help="Report only from then on, such as 12h or '2026-08-06 18:00'.")
@click.option("--until", metavar="TIME", help="Report only up to then. All input is still read.")
@click.option(
    "--format", "output_format", type=click.Choice(["text", "json", "markdown"]), default="text", show_default=True
)
@click.option("--all", "everything", is_flag=True, help="In text, shorten nothing: all incidents, evidence and files.")
@click.option("--html", type=click.Path(dir_okay=False, path_type=Path), help="Also write a page with charts here.")
@click.option(
    "--save", type=click.Path(dir_okay=False, path_type=Path), help="With no PATH, keep what is gathered here."
)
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
    save: Path | None,
    anonymize: bool,
    fail_on: str | None,
    config: Path | None,
) -> None:
    """Diagnose this host now, or saved logs and ads.

    With no PATH it reads this host's logs, asks the collector and the schedd, and looks at the processes, disks and
    configuration. A PATH is what --save wrote, a daemon log, a syslog file, saved output of `condor_status -any -json`,
    `condor_q -json`, `condor_config_val -summary` or `df -P`, or a folder, tar or zip archive of those. Any may be
    compressed. `-` is standard input.
    """
    gc.set_threshold(100_000)  # a run makes millions of short-lived tuples and next to no cycles
    settings = load_settings(config, {"timezone": timezone, "pool": pool})
    check_thresholds(settings.rules)
    for output in filter(None, (html, save)):
        if not output.parent.is_dir():
            raise UserError(f"{output}: its folder does not exist")
    if save and paths:
        raise UserError("--save keeps what is gathered on this host, so it goes with no PATH")
    if save and anonymize:
        raise UserError("--save keeps the real names; give --anonymize when the archive is analyzed")
    if since or until:
        span_of(since, until, settings.zone())  # a mistyped time is refused before the reading
    _clean_up_when_interrupted()
    known = KnownNames()
    with ProgressLine() as line:
        on_read = known.add if anonymize else lambda _: None
        run = partial(
            analyze, progress=partial(_show_progress, line), with_context=output_format == "markdown", on_read=on_read
        )
        if paths:
            manifest = manifest_in(paths[0]) if len(paths) == 1 and os.path.isfile(paths[0]) else None
            analysis = run(paths, _as_gathered(settings, manifest) if manifest else settings)
        else:
            line.show("Looking at this host")
            analysis, manifest = _of_this_host(settings, save, run)
    if since or until:
        _narrow(analysis, span_of(since, until, ZoneInfo(analysis.timezone)))
    elif manifest:
        _narrow(analysis, TimeRange(manifest.at - RECENT, END_OF_TIME))
    if anonymize:
        from condor_triage.report import anonymize as anonymizing

        analysis = anonymizing.anonymize(analysis, known)
    _print(analysis, output_format, everything)
    if html:
        _write_page(analysis, html)
    if fail_on and any(SEVERITY_RANK[item.severity] >= SEVERITY_RANK[fail_on] for item in analysis.incidents):
        sys.exit(1)


def _of_this_host(
    settings: Settings, save: Path | None, run: Callable[[list[Path], Settings], Analysis]
) -> tuple[Analysis, Manifest]:
    from condor_triage.gathering import host

    with TemporaryDirectory(prefix="condor-triage-", ignore_cleanup_errors=True) as scratch:
        folder, manifest = host.gather(settings, Path(scratch))
        if save:
            host.save(folder, save)
        found = run([folder], _as_gathered(settings, manifest)).model_dump_json()
    # The copies are gone, and the logs themselves are where to look.
    return Analysis.model_validate_json(
        found.replace(f"{folder}/{host.LOGS}/", "/").replace(f"{folder}/", "")
    ), manifest


def _as_gathered(settings: Settings, manifest: Manifest) -> Settings:
    """One short look has seen no wait last as long as a shipper would want it to."""
    thresholds = {
        **settings.rules.thresholds,
        "probe_waits": dict.fromkeys(("blocked_seconds", "hung_seconds"), STUCK_FOR),
    }
    thresholds["probe_limits"] = dict.fromkeys(("seconds", "execute_seconds"), 0)
    return settings.model_copy(
        update={
            "host": manifest.host,
            "pool": settings.pool or manifest.pool,
            "timezone": settings.timezone or manifest.timezone,
            "rules": settings.rules.model_copy(update={"thresholds": thresholds}),
        }
    )


def _narrow(analysis: Analysis, span: TimeRange) -> None:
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
