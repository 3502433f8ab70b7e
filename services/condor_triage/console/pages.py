"""The pages of pools, incidents and reports, and the forms on them."""

import time
from collections import Counter
from datetime import UTC, datetime, tzinfo
from typing import Annotated
from urllib.parse import quote, urlencode

from fastapi import APIRouter, Form, HTTPException, Query, Request, Response

from condor_triage.config.settings import Settings
from condor_triage.console.rendering import Renderer
from condor_triage.errors import UserError
from condor_triage.messages.control import Judgement
from condor_triage.messages.coverage import Coverage, SourceCoverage
from condor_triage.messages.host_report import Change
from condor_triage.messages.incident import Incident
from condor_triage.oncall.actions import Actions
from condor_triage.oncall.false_alarms import export_command, quieting_setting
from condor_triage.oncall.incident_index import Filter, FilterWithoutTimes, SearchResult
from condor_triage.oncall.period import period_of
from condor_triage.oncall.planning import this_fault
from condor_triage.oncall.pool_status import is_current, is_silent, judge
from condor_triage.oncall.times import past_time
from condor_triage.oncall.view import View
from condor_triage.report.period import document_of

RELATED_SHOWN = 5
ROWS_SHOWN = 200
TIMELINE_SHOWN = 30


class TypedFilter(FilterWithoutTimes):
    """A Filter whose times are as people type them."""

    since: str = ""
    until: str = ""

    def filter(self, zone: tzinfo) -> Filter:
        since = past_time(self.since, zone) if self.since.strip() else None
        until = past_time(self.until, zone, is_end=True) if self.until.strip() else None
        return Filter(**self.model_dump() | {"since": since, "until": until})


def routes(settings: Settings, view: View, actions: Actions, render: Renderer) -> APIRouter:
    router, zone = APIRouter(include_in_schema=False), settings.zone()

    def badges(incidents: list[Incident]) -> dict[str, list[str]]:
        silences = view.silences_over(incidents)
        return {
            incident.id: ["acknowledged"] * bool(view.acknowledgement_of(incident))
            + ["silenced"] * bool(silences[incident.id])
            + ([view.marks[incident.id].verdict] if incident.id in view.marks else [])
            for incident in incidents
        }

    def back_to(incident_id: str, place: str = "") -> Response:
        return render.redirect(f"/incidents/{quote(incident_id)}{place}")

    @router.get("/")
    def overview(request: Request) -> Response:
        pools = view.pools()
        return render.page(request, "pools_page", pools=pools, tally=Counter(status.health for status in pools))

    @router.get("/pools/{name:path}")
    def pool(request: Request, name: str, host: str = "") -> Response:
        status = next((status for status in view.pools() if status.pool == name), None)
        found = view.incidents.search(Filter(pool=name, limit=TIMELINE_SHOWN))
        if status is None and not found.total:
            raise HTTPException(404, "There is no such pool.")
        coverage, host = view.coverage(name), host.strip().lower()
        return render.page(
            request,
            "pool_page",
            status=status or judge(name, None, [], time.time()),
            total=found.total,
            incidents=found.incidents[:RELATED_SHOWN],
            marks=badges(found.incidents[:RELATED_SHOWN]),
            coverage=coverage,
            is_current=coverage and is_current(coverage, time.time()),
            timeline=_timeline(coverage.changes, found.incidents, host) if coverage else [],
            host=host,
            sources=_sources(coverage, host) if coverage else [],
            logs=[log for log in coverage.logs if host in log.host.lower()][:ROWS_SHOWN] if coverage else [],
        )

    @router.get("/incidents")
    def incidents(request: Request, wanted: Annotated[TypedFilter, Query()]) -> Response:
        try:
            found, mistake = view.incidents.search(wanted.filter(zone)), ""
        except UserError as error:
            found, mistake = SearchResult(0, []), str(error)
        return render.page(
            request,
            "incidents_page",
            wanted=wanted,
            found=found,
            mistake=mistake,
            marks=badges(found.incidents),
            pools=view.incidents.distinct("pool"),
            kinds=view.incidents.distinct("kind"),
            from_offset=lambda offset: "?" + urlencode({**request.query_params, "offset": max(offset, 0)}),
        )

    @router.get("/incidents/{incident_id}")
    def incident(request: Request, incident_id: str) -> Response:
        outline, shown = view.incidents.outline(incident_id), view.incidents.get(incident_id)
        if shown is None:
            raise HTTPException(404, "This incident's record is unreadable.")
        return render.page(
            request,
            "incident_page",
            incident=shown,
            acknowledgement=view.acknowledgement_of(shown),
            mark=view.marks.get(incident_id),
            quieting_setting=quieting_setting(outline),
            export_command=export_command(outline),
            silences=view.silences_over([shown])[incident_id],
            silence_query=urlencode({field: ", ".join(names) for field, names in this_fault(outline) if names}),
            earlier=view.incidents.earlier(shown, RELATED_SHOWN),
            elsewhere=view.incidents.same_outside_cause(shown, RELATED_SHOWN),
        )

    @router.post("/incidents/{incident_id}/acknowledge")
    def acknowledge(request: Request, incident_id: str) -> Response:
        actions.acknowledge(view.incidents.outline(incident_id), request.state.user)
        return back_to(incident_id)

    @router.post("/incidents/{incident_id}/unacknowledge")
    def unacknowledge(incident_id: str) -> Response:
        actions.unacknowledge(incident_id)
        return back_to(incident_id)

    @router.post("/incidents/{incident_id}/mark")
    def mark(
        request: Request, incident_id: str, verdict: Annotated[Judgement, Form()], note: Annotated[str, Form()] = ""
    ) -> Response:
        actions.mark(view.incidents.outline(incident_id), verdict, note, request.state.user)
        return back_to(incident_id, "#verdict" if verdict == "false-alarm" else "")

    @router.get("/report")
    def report(request: Request, since: str = "24h", until: str = "", pool: str = "") -> Response:
        now, document, mistake = datetime.now(UTC), None, ""
        try:
            first, last = past_time(since, zone), past_time(until, zone, is_end=True) if until.strip() else now
            period = period_of(view, first, min(last, now), [pool] if pool else [])
            document = document_of(period, zone, render.root + "/incidents/")
        except UserError as error:
            mistake = str(error)
        wanted = {"since": since, "until": until, "pool": pool}
        pools = view.pool_names()
        return render.page(request, "report_page", document=document, mistake=mistake, wanted=wanted, pools=pools)

    return router


def _sources(coverage: Coverage, host: str) -> list[tuple[SourceCoverage, bool]]:
    """Each with whether it is silent. Those that need attention first."""
    unwatched = not is_current(coverage, time.time())
    rows = [(it, unwatched or is_silent(it, coverage.at)) for it in coverage.sources if host in it.host.lower()]
    return sorted(rows, key=lambda row: (not (row[1] or row[0].problem), row[0].name))[:ROWS_SHOWN]


def _timeline(changes: list[Change], incidents: list[Incident], host: str) -> list[Change | Incident]:
    """The newest changes, among the incidents that began meanwhile."""
    shown = [change for change in changes if host in change.host.lower()][:TIMELINE_SHOWN]
    dated: list[tuple[float, Change | Incident]] = [(change.at, change) for change in shown]
    oldest = min((change.at for change in shown), default=time.time())
    dated += [(it.started_at.timestamp(), it) for it in incidents if shown and it.started_at.timestamp() >= oldest]
    return [item for _, item in sorted(dated, key=lambda pair: pair[0])][::-1]
