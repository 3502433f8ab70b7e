"""What a browser may fetch before it has signed in."""

from importlib.resources import files
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Form, Request, Response

from condor_triage.console.access import SESSION_SECONDS, Access
from condor_triage.console.rendering import Renderer
from condor_triage.report.templating import asset

PUBLIC_PATHS = {"/sign-in", "/style.css", "/console.js"}


def routes(access: Access, render: Renderer) -> APIRouter:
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
        return render.page(request, "sign_in_page", then="/", refused=False)

    @router.post("/sign-in")
    def sign_in(request: Request, token: Annotated[str, Form()] = "", then: Annotated[str, Form()] = "/") -> Response:
        if not access.is_token(token):
            return render.page(request, "sign_in_page", 401, then=then, refused=True)
        response = render.redirect("/" + quote(then.lstrip("/"), safe="/?&=%+"))  # never another site
        secure = access.is_secure(request)
        response.set_cookie(access.cookie, access.new_session(), SESSION_SECONDS, httponly=True, secure=secure)
        return response

    @router.post("/sign-out")
    def sign_out() -> Response:
        response = render.redirect("/sign-in")
        response.delete_cookie(access.cookie)
        return response

    return router
