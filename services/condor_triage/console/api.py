"""The JSON API. The docstrings of its functions go into the OpenAPI description."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Self

from fastapi import APIRouter, Depends, HTTPException, Query, Request
from fastapi.security import HTTPBearer
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, model_validator

from condor_triage.config.settings import Settings
from condor_triage.messages.control import Acknowledgement, Judgement, Mark, Match, Silence
from condor_triage.messages.coverage import Coverage
from condor_triage.messages.incident import Incident
from condor_triage.oncall.actions import Actions
from condor_triage.oncall.incident_index import Filter
from condor_triage.oncall.planning import LONGEST_SILENCE, SilencePlan, match_in, plan, this_fault, window_of
from condor_triage.oncall.pool_status import PoolStatus
from condor_triage.oncall.view import View


class IncidentState(Incident):
    acknowledgement: Acknowledgement | None
    mark: Mark | None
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

    match: StrictMatch = Field(default_factory=StrictMatch)
    incident_id: str = Field(default="", description="This fault only. The fields of `match` replace its own.")
    starts_at: AwareDatetime | None = Field(default=None, description="Default: now.")
    hours: float | None = Field(default=None, gt=0, le=LONGEST_SILENCE / timedelta(hours=1))
    expires_at: AwareDatetime | None = Field(default=None, description="Instead of `hours`.")
    comment: str = ""

    @model_validator(mode="after")
    def _has_one_end(self) -> Self:
        if (self.hours is None) == (self.expires_at is None):
            raise ValueError("give either hours or expires_at")
        return self


class SilencePreview(BaseModel):
    silence: Silence
    open_incidents: list[str] = Field(description="The ids of those that it would hold back.")
    hosts: list[str] = Field(description="The known hosts that it names.")
    warnings: list[str]


class NewMark(BaseModel):
    model_config = ConfigDict(extra="forbid")

    verdict: Judgement
    note: str | None = Field(default=None, description="Default: the note that it has.")


def routes(settings: Settings, view: View, actions: Actions) -> APIRouter:
    # This dependency only documents the scheme; the guard around the whole app enforces it.
    router = APIRouter(prefix="/api/v1", dependencies=[Depends(HTTPBearer(auto_error=False))])

    def with_state(incidents: list[Incident]) -> list[IncidentState]:
        silences = view.silences_over(incidents)
        return [
            IncidentState(
                **dict(incident),
                acknowledgement=view.acknowledgement_of(incident),
                mark=view.marks.get(incident.id),
                silenced_by=[silence.id for silence in silences[incident.id]],
            )
            for incident in incidents
        ]

    def planned(new: NewSilence, request: Request) -> SilencePlan:
        match, begins = match_in(dict(new.match)), new.starts_at or datetime.now(UTC)
        if new.incident_id:
            match = this_fault(view.incidents.outline(new.incident_id), match)
        seconds = (new.expires_at - begins).total_seconds() if new.expires_at else (new.hours or 0) * 3600
        return plan(view, settings, match, window_of(begins, seconds), request.state.user, new.comment)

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
        return actions.acknowledge(view.incidents.outline(incident_id), request.state.user)

    @router.delete("/incidents/{incident_id}/acknowledgement", status_code=204)
    def unacknowledge(incident_id: str) -> None:
        """Lets reminders resume."""
        actions.unacknowledge(incident_id)

    @router.put("/incidents/{incident_id}/mark")
    def mark(incident_id: str, new: NewMark, request: Request) -> Mark:
        """Records what it turned out to be."""
        return actions.mark(view.incidents.outline(incident_id), new.verdict, new.note, request.state.user)

    @router.get("/silences")
    def list_silences() -> list[Silence]:
        """Those in force or still to come."""
        return view.current_silences()

    @router.post("/silences", status_code=201)
    def add_silence(new: NewSilence, request: Request) -> Silence:
        """Holds back notifications of matching incidents."""
        return actions.add_silence(planned(new, request).silence)

    @router.post("/silences/preview")
    def preview_silence(new: NewSilence, request: Request) -> SilencePreview:
        """Says what a silence would fit, and saves nothing."""
        draft = planned(new, request)
        ids = [incident.id for incident in draft.open_incidents]
        return SilencePreview(silence=draft.silence, open_incidents=ids, hosts=draft.hosts, warnings=draft.warnings)

    @router.delete("/silences/{silence_id}", status_code=204)
    def end_silence(silence_id: str) -> None:
        """Ends it now."""
        actions.end_silence(silence_id)

    return router
