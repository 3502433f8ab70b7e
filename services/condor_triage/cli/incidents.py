"""`condor-triage incidents`."""

import time
from collections.abc import Iterator, Sequence
from datetime import tzinfo
from pathlib import Path

import click

from condor_triage.bus.opening import existing_bus
from condor_triage.bus.results import UNWATCHED_AFTER
from condor_triage.cli import on_call, options
from condor_triage.cli.terminal import warn
from condor_triage.config.loading import load_settings
from condor_triage.diagnosis.evidence import duration, plural
from condor_triage.errors import UserError
from condor_triage.messages.control import UNEXPLAINED
from condor_triage.messages.coverage import Coverage
from condor_triage.oncall.incident_index import Outline
from condor_triage.oncall.period import meets
from condor_triage.oncall.times import PAST_FORMS, past_time
from condor_triage.oncall.view import View
from condor_triage.report import text
from condor_triage.report.analysis import Analysis, analysis_of, incidents_and_leads

MAX_ENDED = 20
MAX_ON_A_PAGE = 500


@click.command()
@click.argument("incident_id", metavar="[ID]", required=False)
@options.state
@click.option("--pool", metavar="NAME", help="Only in this pool. Default: in all.")
@click.option("--open", "only_open", is_flag=True, help="Leave out incidents that have ended.")
@click.option("--since", metavar="TIME", help=f"Only those still open at this time or later: {PAST_FORMS}.")
@click.option("--until", metavar="TIME", help="Only those that began by then. A date means the end of that day.")
@click.option("--all", "everything", is_flag=True, help=f"In text, list more than the last {MAX_ENDED} that ended.")
@options.shown_timezone
@on_call.three_formats
@on_call.html_file
@options.config
def command(
    incident_id: str | None,
    state: Path | None,
    pool: str | None,
    only_open: bool,
    since: str | None,
    until: str | None,
    everything: bool,
    timezone: str | None,
    output_format: str,
    html_file: Path | None,
    config: Path | None,
) -> None:
    """List the incidents found live: open ones in full, ended ones a line each.

    With an ID, or its first characters, show that incident in full.
    """
    settings = load_settings(config, {"state": state, "timezone": timezone})
    zone = settings.zone()
    first, last = past_time(since, zone) if since else None, past_time(until, zone, is_end=True) if until else None
    if first and last and first > last:
        raise UserError(f"--since {since} is later than --until {until}")
    bus = click.get_current_context().with_resource(existing_bus(settings))
    view = View.of(bus)
    warnings = on_call.add_archived(view, settings, first) if first else []
    pools = on_call.chosen_pools(view, pool)
    chosen = [
        outline
        for outline in (view.incidents.named(incident_id) if incident_id else view.incidents.outlines())
        if meets(outline, first, last) and not (only_open and outline.ended_at) and (not pools or outline.pool in pools)
    ]
    watched = {outline.pool for outline in chosen} if incident_id else pools
    coverage = [item for item in view.coverages() if not watched or item.pool in watched]
    warnings += _warnings(coverage)
    as_list = output_format == "text" and not incident_id
    if (html_file or output_format == "markdown") and len(chosen) > MAX_ON_A_PAGE:
        raise UserError(f"{len(chosen):,} incidents are too many for one page: give --since or --pool, or see `report`")
    listed = [outline for outline in chosen if html_file or not (as_list and outline.ended_at)]
    in_full = listed if html_file or output_format != "json" else []
    analysis = analysis_of(view.incidents.each(in_full), str(zone))
    analysis.coverage, analysis.warnings = coverage, warnings
    analysis.marks = {outline.id: view.marks[outline.id] for outline in listed if outline.id in view.marks}
    analysis.acknowledgements = {item.id: taken for item in listed if (taken := view.acknowledgement_of(item))}
    if html_file:
        from condor_triage.report import html

        on_call.write_html(html_file, html.render(analysis))
    if as_list:
        limit = None if everything or first or last else MAX_ENDED
        click.echo("\n\n".join(_listing(view, chosen, analysis, zone, limit)))
    elif output_format == "json":
        for part in _json(view, chosen, analysis):
            click.echo(part, nl=False)
    elif output_format == "markdown":
        from condor_triage.report import markdown

        click.echo(markdown.render(analysis), nl=False)
    else:
        click.echo(text.render_incidents([*analysis.incidents, *analysis.unexplained], zone, analysis, everything=True))
    warn(warnings)


def _json(view: View, chosen: list[Outline], analysis: Analysis) -> Iterator[str]:
    """An incident at a time, since a year's would take gigabytes together."""
    yield "{"
    for name, outlines in zip(("incidents", "unexplained"), incidents_and_leads(chosen), strict=True):
        yield f'\n  "{name}": ['
        comma = ""
        for incident in view.incidents.each(outlines):
            yield comma + f"\n{incident.model_dump_json(indent=2, ensure_ascii=True)}".replace("\n", "\n    ")
            comma = ","
        yield "\n  ]," if comma else "],"
    yield analysis.model_dump_json(indent=2, ensure_ascii=True, exclude={"incidents", "unexplained"})[1:] + "\n"


def _warnings(pools: list[Coverage]) -> Iterator[str]:
    if not pools:
        yield "no pool has reported yet, so this is no all-clear"
    for coverage in pools:
        if (age := time.time() - coverage.at) > UNWATCHED_AFTER:
            yield f"pool {coverage.pool} has not been watched for {duration(age)}, so this list may be out of date"
        for rule, error in coverage.failed_rules.items():
            yield f"rule {rule} is switched off in pool {coverage.pool}, so its fault may be missed: {error}"
        yield from (f"pool {coverage.pool}: {doubt}" for doubt in coverage.doubts[:3] + coverage.stopped_by_order[:3])


def _listing(view: View, chosen: list[Outline], analysis: Analysis, zone: tzinfo, limit: int | None) -> Iterator[str]:
    def lines(title: str, outlines: Sequence[Outline], limit: int | None) -> Iterator[str]:
        rows = [click.style(title, bold=True)]
        for incident in view.incidents.each(outlines[:limit]):
            facts = [
                f"pool {incident.pool}" if len(analysis.coverage) > 1 and incident.host else "",
                duration(incident.duration()) if incident.ended_at else "",
                "acknowledged" if not incident.ended_at and view.acknowledgement_of(incident) else "",
                "silenced" if view.silences_over([incident])[incident.id] else "",
                mark.verdict if (mark := view.marks.get(incident.id)) else "",
            ]
            rest = text.printable("".join(f", {fact}" for fact in facts if fact))
            rows.append(f"  {text.printable(incident.id)}  {text.headline(incident, zone)}{rest}")
        if limit is not None and len(outlines) > limit:
            rows.append(f"  and {len(outlines) - limit:,} earlier; --all lists them")
        if outlines:
            yield "\n".join(rows)

    latest = sorted(chosen, key=lambda outline: outline.started_at, reverse=True)
    ongoing = [incident for incident in analysis.incidents if incident.ended_at is None]
    if not ongoing:
        yield "No open incident."
    yield from lines(plural(len(ongoing), "open incident"), [view.incidents.outline(item.id) for item in ongoing], None)
    if serious := [incident for incident in ongoing if incident.severity != "info"][: text.MAX_IN_FULL]:
        yield text.render_incidents(serious, zone, analysis)
    ended = [outline for outline in latest if outline.ended_at and outline.kind != UNEXPLAINED]
    yield from lines("Ended (`condor-triage incidents ID` shows one in full)", ended, limit)
    yield from lines("Errors without a diagnosis", [item for item in latest if item.kind == UNEXPLAINED], limit)
