"""The pages, and the forms on them."""

import glob
import time
from collections import Counter
from typing import Annotated
from urllib.parse import quote, urlencode

from fastapi import APIRouter, Form, HTTPException, Query, Request, Response
from pydantic import BaseModel, Field, TypeAdapter

from condor_triage.bus.results import UNWATCHED_AFTER
from condor_triage.config.section import Names
from condor_triage.console.actions import LONGEST_HOURS, Actions
from condor_triage.console.incident_index import Filter
from condor_triage.console.pool_status import is_silent
from condor_triage.console.rendering import Renderer
from condor_triage.console.view import View
from condor_triage.messages.control import Match
from condor_triage.messages.incident import Incident

RELATED_SHOWN = 5
ROWS_SHOWN = 200


class SilenceForm(BaseModel):
    pool: str = ""
    host: str = ""
    kind: str = ""
    culprit: str = ""
    hours: float = Field(gt=0, le=LONGEST_HOURS)
    comment: str = ""

    def match(self) -> Match:
        patterns = TypeAdapter(dict[str, Names]).validate_python(self.model_dump(exclude={"hours", "comment"}))
        return Match(**patterns)


def routes(view: View, actions: Actions, render: Renderer) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    def marks(incidents: list[Incident]) -> dict[str, list[str]]:
        return {
            incident_id: ["acknowledged"] * (incident_id in view.acknowledgements) + ["silenced"] * bool(silences)
            for incident_id, silences in view.silences_over(incidents).items()
        }

    @router.get("/")
    def overview(request: Request) -> Response:
        pools = view.pools()
        return render.page(request, "pools_page", pools=pools, tally=Counter(status.health for status in pools))

    @router.get("/pools/{name:path}")
    def pool(request: Request, name: str, host: str = "") -> Response:
        status = next((status for status in view.pools() if status.pool == name), None)
        found = view.incidents.search(Filter(pool=name, limit=RELATED_SHOWN))
        if status is None:
            raise HTTPException(404, "There is no such pool.")
        coverage, host = view.coverage(name), host.strip().lower()
        sources = [
            (source, is_silent(source, coverage.at) or time.time() - coverage.at > UNWATCHED_AFTER)
            for source in (coverage.sources if coverage else [])
            if coverage and host in source.host.lower()
        ]
        return render.page(
            request,
            "pool_page",
            status=status,
            found=found,
            marks=marks(found.incidents),
            coverage=coverage,
            host=host,
            sources=sorted(sources, key=lambda row: (not row[1], row[0].name))[:ROWS_SHOWN],
            logs=[log for log in coverage.logs if host in log.host.lower()][:ROWS_SHOWN] if coverage else [],
        )

    @router.get("/incidents")
    def incidents(request: Request, wanted: Annotated[Filter, Query()]) -> Response:
        found = view.incidents.search(wanted)
        return render.page(
            request,
            "incidents_page",
            wanted=wanted,
            found=found,
            marks=marks(found.incidents),
            pools=view.incidents.distinct("pool"),
            kinds=view.incidents.distinct("kind"),
            from_offset=lambda offset: "?" + urlencode({**request.query_params, "offset": max(offset, 0)}),
        )

    @router.get("/incidents/{incident_id}")
    def incident(request: Request, incident_id: str) -> Response:
        shown = view.incidents.get(incident_id)
        if shown is None:
            raise HTTPException(404, "There is no such incident. It may be older than what the bus keeps.")
        place = {"pool": shown.pool, "host": shown.host, "kind": shown.kind}
        return render.page(
            request,
            "incident_page",
            incident=shown,
            acknowledgement=view.acknowledgements.get(incident_id),
            silences=view.silences_over([shown])[incident_id],
            silence_query=urlencode({field: glob.escape(value) for field, value in place.items()}),
            earlier=view.incidents.earlier(shown, RELATED_SHOWN),
            elsewhere=view.incidents.same_outside_cause(shown, RELATED_SHOWN),
        )

    @router.post("/incidents/{incident_id}/acknowledge")
    def acknowledge(request: Request, incident_id: str) -> Response:
        actions.acknowledge(incident_id, request.state.user)
        return render.redirect(f"/incidents/{quote(incident_id)}")

    @router.post("/incidents/{incident_id}/unacknowledge")
    def unacknowledge(incident_id: str) -> Response:
        actions.unacknowledge(incident_id)
        return render.redirect(f"/incidents/{quote(incident_id)}")

    @router.get("/silences")
    def silences(request: Request) -> Response:
        return render.page(request, "silences_page", silences=view.current_silences(), draft=request.query_params)

    @router.post("/silences")
    def add_silence(request: Request, form: Annotated[SilenceForm, Form()]) -> Response:
        actions.silence(form.match(), form.hours, request.state.user, form.comment)
        return render.redirect("/silences")

    @router.post("/silences/{silence_id}/end")
    def end_silence(silence_id: str) -> Response:
        actions.end_silence(silence_id)
        return render.redirect("/silences")

    return router
