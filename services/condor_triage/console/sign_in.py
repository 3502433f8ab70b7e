"""What a browser may fetch before it has signed in."""

from importlib.resources import files
from typing import Annotated
from urllib.parse import quote, unquote

from fastapi import APIRouter, Form, Request, Response
from pydantic import BaseModel, Field

from condor_triage.console.access import SESSION_SECONDS, Access
from condor_triage.console.rendering import Renderer
from condor_triage.oncall.actions import Actions
from condor_triage.report.templating import asset

PUBLIC_PATHS = {"/sign-in", "/style.css", "/console.js"}
REMEMBER_SECONDS = 3600


class SignIn(BaseModel):
    token: str = ""
    name: str = Field(default="", max_length=100)
    then: str = "/"


def ask_to_sign_in(request: Request, wanted: str, access: Access, render: Renderer) -> Response:
    """The page that was wanted is kept in a cookie too, for those who go on to open the printed link."""
    response = render.page(request, "sign_in_page", 401, then=wanted, refused=False)
    if "text/html" in request.headers.get("accept", ""):  # not an icon, or an open page that is refreshing
        response.set_cookie(_wanted_cookie(access), quote(wanted, safe=""), REMEMBER_SECONDS, httponly=True)
    return response


def _wanted_cookie(access: Access) -> str:
    return f"{access.cookie}-wanted"


def routes(access: Access, actions: Actions, render: Renderer) -> APIRouter:
    router = APIRouter(include_in_schema=False)
    style = asset("style.css")
    script = asset("charts.js") + (files(__package__) / "assets" / "console.js").read_text(encoding="utf-8")

    @router.get("/style.css")
    def style_sheet() -> Response:
        return Response(style, media_type="text/css")

    @router.get("/console.js")
    def scripts() -> Response:
        return Response(script, media_type="text/javascript")

    @router.get("/sign-in")
    def form(request: Request) -> Response:
        then = unquote(request.cookies.get(_wanted_cookie(access), "/"))
        return render.page(request, "sign_in_page", then=then, refused=False)

    @router.post("/sign-in")
    def sign_in(request: Request, form: Annotated[SignIn, Form()]) -> Response:
        if not access.is_token(form.token):
            return render.page(request, "sign_in_page", 401, then=form.then, refused=True)
        response = render.redirect("/" + quote(form.then.lstrip("/"), safe="/?&=%+"))  # never another site
        session, secure = access.new_session(form.name.strip()), access.is_secure(request)
        response.set_cookie(access.cookie, session, SESSION_SECONDS, httponly=True, secure=secure)
        response.delete_cookie(_wanted_cookie(access))
        return response

    @router.post("/sign-out")
    def sign_out(request: Request) -> Response:
        if session := access.session(request):
            actions.sign_out(session.id, session.expires)
        response = render.redirect("/sign-in")
        response.delete_cookie(access.cookie)
        return response

    return router
