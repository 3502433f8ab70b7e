"""Puts the routes together behind one guard, so that a new route is protected unless it is listed as public."""

from collections.abc import Awaitable, Callable
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse
from starlette.exceptions import HTTPException

from condor_triage.bus.interface import Bus, BusError
from condor_triage.config.settings import Settings
from condor_triage.console import api, pages, sign_in, silence_pages
from condor_triage.console.access import Access
from condor_triage.console.rendering import Renderer
from condor_triage.errors import UserError
from condor_triage.oncall.actions import Actions
from condor_triage.oncall.incident_index import NotFound
from condor_triage.oncall.planning import encodable
from condor_triage.oncall.view import View

MAX_BODY_BYTES = 65_536
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; "
    "img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def create_app(settings: Settings, bus: Bus, view: View, token: str) -> FastAPI:
    access = Access(settings.console, token, view.signed_out)
    actions, render = Actions(bus, view), Renderer(settings, view)
    app = FastAPI(
        title="condor-triage",
        version=version("condor-triage"),
        redirect_slashes=False,
        openapi_url="/api/openapi.json",
        docs_url=None,  # both viewers load their scripts from the internet
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.include_router(sign_in.routes(access, actions, render))
    app.include_router(pages.routes(settings, view, actions, render))
    app.include_router(silence_pages.routes(settings, view, actions, render))
    app.include_router(api.routes(settings, view, actions))

    def route_of(request: Request) -> str:
        """A proxy may strip its path or leave it, and people leave out the slash after it."""
        path: str = request.scope["path"]
        stripped = path.removeprefix(render.root) if f"{path}/".startswith(f"{render.root}/") else path
        return "/" + stripped.lstrip("/")

    def refuse(request: Request, error: Exception) -> Response:
        status, message = _explain(error)
        route, query = request.scope["path"], request.scope["query_string"].decode("latin-1")
        if route.startswith("/api/"):
            return JSONResponse({"detail": encodable(message)}, status, getattr(error, "headers", None))
        if status == 401:
            then = f"{route}?{query}".rstrip("?") if request.method == "GET" else "/"
            return sign_in.ask_to_sign_in(request, then, access, render)
        if not hasattr(request.state, "user"):
            return PlainTextResponse(message, status)
        return render.page(request, "error_page", status, message=message)

    for kind in (HTTPException, RequestValidationError, UserError, BusError):
        app.add_exception_handler(kind, refuse)

    @app.middleware("http")
    async def guard(request: Request, handle: Callable[[Request], Awaitable[Response]]) -> Response:
        request.scope["path"] = route_of(request)
        try:
            access.check_host(request)
            if request.scope["path"] not in sign_in.PUBLIC_PATHS:
                request.state.user, request.state.session = access.user(request), access.session(request)
            access.check_origin(request)
            _check_size(request)
        except HTTPException as error:
            response = refuse(request, error)
        else:
            response = await handle(request)
        response.headers.update(HEADERS)
        return response

    return app


def _check_size(request: Request) -> None:
    if "transfer-encoding" in request.headers:
        raise HTTPException(411, "Send the body with a Content-Length.")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise HTTPException(413, f"A request holds at most {MAX_BODY_BYTES:,} bytes.")


def _explain(error: Exception) -> tuple[int, str]:
    match error:
        case HTTPException():
            return error.status_code, error.detail
        case RequestValidationError():
            problems = (f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors())
            return 422, "; ".join(problems)
        case NotFound():
            return 404, str(error)
        case BusError():
            return 503, "The bus did not confirm the change. Look whether it took effect, then try again."
    return 422, str(error)
