"""`condor-triage replay`."""

import gc
from collections.abc import Callable, Iterator
from datetime import datetime, tzinfo
from functools import partial
from pathlib import Path

import click

from condor_triage.archiver.archive import Archive
from condor_triage.archiver.backtest import Backtest, compare
from condor_triage.archiver.layout import Stream, TimeRange
from condor_triage.archiver.opening import open_for_reading
from condor_triage.archiver.replay import replay
from condor_triage.archiver.run_replay import ReplayRequest
from condor_triage.cli import archive_options, options
from condor_triage.cli.terminal import warn
from condor_triage.config.loading import load_settings
from condor_triage.config.settings import Settings
from condor_triage.diagnosis.catalogue import check_thresholds
from condor_triage.diagnosis.evidence import plural
from condor_triage.errors import UserError
from condor_triage.messages.incident import Incident
from condor_triage.report import text
from condor_triage.report.analysis import Analysis, analysis_of
from condor_triage.runtime.worker import workers

RARELY = 200_000
EXAMPLES = """\b
Examples:
  condor-triage replay --since '2026-08-06 09:00' --until '2026-08-06 10:00'
  condor-triage replay --since 30d --reparse --config with-new-rule.toml
  condor-triage replay --since 30d --config now.toml --compare stricter.toml
"""


@click.command(epilog=EXAMPLES)
@options.state
@archive_options.archive
@archive_options.pools
@archive_options.since
@archive_options.until
@click.option("--current-rules", is_flag=True, help="Use today's rule settings, not those in force at the time.")
@click.option("--reparse", is_flag=True, help="Also scan the raw lines again, with today's signatures.")
@click.option(
    "--compare",
    "other_config",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Backtest: show what would change with this file of settings instead of --config.",
)
@click.option("--all", "everything", is_flag=True, help="In text, show every incident in full.")
@options.shown_timezone
@options.text_or_json
@options.config
def command(
    state: Path | None,
    archive: str | None,
    pools: tuple[str, ...],
    since: str | None,
    until: str | None,
    current_rules: bool,
    reparse: bool,
    other_config: Path | None,
    everything: bool,
    timezone: str | None,
    output_format: str,
    config: Path | None,
) -> None:
    """Run the archive through the engine. It notifies nobody and changes nothing."""
    gc.set_threshold(RARELY)  # the engine holds many objects and makes next to no cycles
    settings = archive_options.settings_from(config, state, archive, timezone=timezone)
    other = load_settings(other_config) if other_config else None
    for each in filter(None, (settings, other)):
        check_thresholds(each.rules)
    if other and _sought(other) != _sought(settings):
        reparse = True  # the archived events cannot hold what nobody was looking for
    zone, source = settings.zone(), open_for_reading(settings)
    run = partial(_replay, source, source.chosen_pools(pools), archive_options.span_of(since, until, zone), reparse)
    result: Analysis | Backtest
    if other:
        result = _backtest(run, settings, other)
        lines = _changes(result, zone)
    else:
        result, _ = run(settings, current_rules)
        lines = _findings(result, zone, everything)
    click.echo(result.model_dump_json(indent=2, ensure_ascii=True) if output_format == "json" else "\n".join(lines))
    warn(result.warnings)


def _sought(settings: Settings) -> set[str]:
    """What the site's rules look for in the logs."""
    rules = settings.rules.signatures
    return {repr((name, rule.match, rule.daemons, rule.pools)) for name, rule in rules.items()}


def _replay(
    source: Archive, pools: list[str], span: TimeRange, reparse: bool, settings: Settings, trial: bool
) -> tuple[Analysis, list[Incident]]:
    """In a trial, also gives the revisions, without their bulk."""
    revisions: list[Incident] = []

    def keep(incident: Incident) -> None:
        if trial and incident.updated_at.timestamp() >= span.since:
            revisions.append(incident.model_copy(update={"evidence": [], "charts": [], "advice": [], "ruled_out": []}))

    with archive_options.progress("Replaying") as show:
        outcome = replay(source, ReplayRequest(pools, span, settings.rules, trial, reparse, keep, show))
    if not (outcome.records or source.damaged):
        days = [folder.day for pool in pools for folder in source.folders(Stream.OBSERVATIONS, pool)]
        held = f"its days go from {min(days)} to {max(days)} (UTC)" if days else "it has log text only"
        raise UserError(f"the archive holds no observations for that time; {held}")
    analysis = analysis_of(outcome.latest.values(), str(settings.zone()))
    analysis.coverage, analysis.warnings = outcome.coverage, archive_options.damage_in(source)
    if outcome.unreadable:
        analysis.warnings.append(f"{plural(outcome.unreadable, 'record')} could not be used by this version")
    if outcome.without_text:
        count = plural(outcome.without_text, "batch", "batches")
        analysis.warnings.append(f"{count} of log lines had no raw text in the archive, and kept the events found then")
    for coverage in outcome.coverage:
        for rule, error in coverage.failed_rules.items():
            analysis.warnings.append(f"rule {rule} was switched off in pool {coverage.pool}: {error}")
    return analysis, revisions


def _backtest(
    run: Callable[[Settings, bool], tuple[Analysis, list[Incident]]], settings: Settings, other: Settings
) -> Backtest:
    from condor_triage.notifier.backtest import count_messages

    with workers(1) as beside:
        other_side = beside.submit(run, other, True)
        (before, old_revisions), (after, new_revisions) = run(settings, True), other_side.result()
    result = compare(before.incidents, after.incidents)
    result.messages_before = count_messages(old_revisions, settings)
    result.messages_after = count_messages(new_revisions, other)
    result.warnings = list(dict.fromkeys(before.warnings + after.warnings))
    return result


def _findings(analysis: Analysis, zone: tzinfo, everything: bool) -> Iterator[str]:
    incidents, pools = analysis.incidents, sorted({coverage.pool for coverage in analysis.coverage})
    found = plural(len(incidents), "incident") if incidents else "No incident"
    yield click.style(text.printable(f"{found} in {', '.join(pools) or 'what could be read'}"), bold=True)
    for incident in sorted(incidents, key=lambda incident: incident.started_at):
        yield _row(incident, zone, len(pools) > 1)
    if analysis.unexplained:
        yield click.style("Errors that no rule explains", bold=True)
        yield from (_row(incident, zone, len(pools) > 1) for incident in analysis.unexplained)
    serious = [incident for incident in incidents if incident.severity != "info"]
    if in_full := incidents if everything else (serious or incidents)[: text.MAX_IN_FULL]:
        yield "\n" + text.render_incidents(in_full, zone)
    if len(in_full) < len(incidents):
        yield f"\n{plural(len(incidents) - len(in_full), 'more incident')} in the list above; --all shows each in full."


def _changes(result: Backtest, zone: tzinfo) -> Iterator[str]:
    counts = f"{len(result.appeared):,} appear, {len(result.vanished):,} vanish, {len(result.moved):,} move"
    yield click.style(f"Incidents: {counts}, {result.unchanged:,} stay the same", bold=True)
    yield click.style(f"Messages: {result.messages_before:,} before, {result.messages_after:,} after", bold=True)
    for title, incidents in ("Appear", result.appeared), ("Vanish", result.vanished):
        if incidents:
            yield f"\n{title}"
            yield from (_row(incident, zone, True) for incident in incidents)
    if result.moved:
        yield "\nMove"
    for moved in result.moved:
        yield _row(moved.before, zone, True)
        for name in moved.changed:
            old, new = (_shown(getattr(side, name), zone) for side in (moved.before, moved.after))
            yield text.printable(f"      {name}: {old} -> {new}")


def _row(incident: Incident, zone: tzinfo, with_pool: bool) -> str:
    where = f", pool {incident.pool}" if with_pool else ""
    return f"  {text.printable(incident.id)}  {text.headline(incident, zone)}{text.printable(where)}"


def _shown(value: object, zone: tzinfo) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{role} {', '.join(names)}" for role, names in value.items()) or "none"
    return f"{value.astimezone(zone):%Y-%m-%d %H:%M:%S}" if isinstance(value, datetime) else str(value or "none")
