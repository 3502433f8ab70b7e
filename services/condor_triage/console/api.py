"""The JSON API. The docstrings of its functions go into the OpenAPI description."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Request
from fastapi.security import HTTPBearer
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from condor_triage.console.actions import LONGEST_HOURS, Actions
from condor_triage.console.incident_index import Filter
from condor_triage.console.pool_status import PoolStatus
from condor_triage.console.view import View
from condor_triage.messages.control import Acknowledgement, Match, Silence
from condor_triage.messages.coverage import Coverage
from condor_triage.messages.incident import Incident


class IncidentState(Incident):
    acknowledgement: Acknowledgement | None
    silenced_by: list[str]
    """The ids of the silences in force over it."""


class IncidentPage(BaseModel):
    total: int
    complete: bool = Field(description="False while the console is catching up with the bus, or cannot read it.")
    incidents: list[IncidentState]


class StrictFilter(Filter):
    model_config = ConfigDict(extra="forbid")


class StrictMatch(Match):
    """Shell patterns, compared without case."""

    model_config = ConfigDict(extra="forbid")  # a misspelt field would silence more than was meant


class NewSilence(BaseModel):
    model_config = ConfigDict(extra="forbid")

    match: StrictMatch
    hours: float = Field(gt=0, le=LONGEST_HOURS)
    starts_at: AwareDatetime | None = Field(default=None, description="Default: now.")
    comment: str = ""


def routes(view: View, actions: Actions) -> APIRouter:
    # This dependency only documents the scheme; the guard around the whole app enforces it.
    router = APIRouter(prefix="/api/v1", dependencies=[Depends(HTTPBearer(auto_error=False))])

    def with_state(incidents: list[Incident]) -> list[IncidentState]:
        silences = view.silences_over(incidents)
        return [
            IncidentState(
                **dict(incident),
                acknowledgement=view.acknowledgements.get(incident.id),
                silenced_by=[silence.id for silence in silences[incident.id]],
            )
            for incident in incidents
        ]

    @router.get("/pools")
    def list_pools() -> list[PoolStatus]:
        """Every pool's health, those that need attention first."""
        return view.pools()

    @router.get("/pools/{pool:path}/coverage")
    def get_coverage(pool: str) -> Coverage:
        """The hosts, logs and ads that are read, and what they cannot show."""
        if coverage := view.coverage(pool):
            return coverage
        raise HTTPException(404, "No correlator has reported on this pool.")

    @router.get("/incidents")
    def list_incidents(wanted: Annotated[StrictFilter, Query()]) -> IncidentPage:
        """Open ones first, then the latest. Withdrawn ones are left out."""
        complete = view.caught_up
        total, incidents = view.incidents.search(wanted)
        return IncidentPage(total=total, complete=complete, incidents=with_state(incidents))

    @router.get("/incidents/{incident_id}")
    def get_incident(incident_id: str) -> IncidentState:
        """Its current revision, even if withdrawn."""
        if incident := view.incidents.get(incident_id):
            return with_state([incident])[0]
        raise HTTPException(404, "There is no such incident.")

    @router.put("/incidents/{incident_id}/acknowledgement")
    def acknowledge(incident_id: str, request: Request) -> Acknowledgement:
        """Says that someone is on it, which stops reminders."""
        return actions.acknowledge(incident_id, request.state.user)

    @router.delete("/incidents/{incident_id}/acknowledgement", status_code=204)
    def unacknowledge(incident_id: str) -> None:
        """Lets reminders resume."""
        actions.unacknowledge(incident_id)

    @router.get("/silences")
    def list_silences() -> list[Silence]:
        """Those in force or still to come."""
        return view.current_silences()

    @router.post("/silences", status_code=201)
    def add_silence(new: NewSilence, request: Request) -> Silence:
        """Holds back notifications of matching incidents."""
        return actions.silence(Match(**dict(new.match)), new.hours, request.state.user, new.comment, new.starts_at)

    @router.delete("/silences/{silence_id}", status_code=204)
    def end_silence(silence_id: str) -> None:
        """Ends it now."""
        actions.end_silence(silence_id)

    return router
