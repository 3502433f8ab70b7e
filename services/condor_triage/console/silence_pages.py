"""The page of silences, and its form."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response
from pydantic import BaseModel

from condor_triage.config.settings import Settings
from condor_triage.console.rendering import Renderer
from condor_triage.errors import UserError
from condor_triage.messages.control import Match
from condor_triage.oncall.actions import Actions
from condor_triage.oncall.planning import SilencePlan, match_in, plan, window_in
from condor_triage.oncall.view import View

USUAL_LENGTH = "2h"


class SilenceForm(BaseModel):
    pool: str = ""
    host: str = ""
    kind: str = ""
    severity: str = ""
    subject: str = ""
    culprit: str = ""
    start: str = ""
    until: str = ""
    length: str = USUAL_LENGTH
    comment: str = ""

    def typed(self) -> dict[str, list[str]]:
        return {field: [text] for field in Match.model_fields if (text := getattr(self, field).strip())}


def routes(settings: Settings, view: View, actions: Actions, render: Renderer) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    def planned(request: Request, form: SilenceForm) -> SilencePlan:
        until = form.until.strip()
        window = window_in(form.start.strip(), "" if until else form.length, until, settings.zone())
        return plan(view, settings, match_in(form.typed()), window, request.state.user, form.comment)

    def page(request: Request, form: SilenceForm, status: int = 200) -> Response:
        """With what the form, as it is filled in, would fit."""
        preview, mistake = None, ""
        try:
            preview = planned(request, form) if form.typed() or status != 200 else None
        except UserError as error:
            mistake = str(error)
        silences = view.current_silences()
        return render.page(
            request, "silences_page", status, silences=silences, form=form, plan=preview, mistake=mistake
        )

    @router.get("/silences")
    def silences(request: Request, form: Annotated[SilenceForm, Query()]) -> Response:
        return page(request, form)

    @router.post("/silences")
    def add_silence(request: Request, form: Annotated[SilenceForm, Form()]) -> Response:
        try:
            actions.add_silence(planned(request, form).silence)
        except UserError:
            return page(request, form, 422)
        return render.redirect("/silences")

    @router.post("/silences/{silence_id}/end")
    def end_silence(silence_id: str) -> Response:
        if silence_id in view.silences:  # not after a double click
            actions.end_silence(silence_id)
        return render.redirect("/silences")

    return router
