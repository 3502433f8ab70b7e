"""Turns the console's templates into responses."""

from urllib.parse import quote, urlsplit

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import PackageLoader

from condor_triage.config.settings import Settings
from condor_triage.console.access import TOKEN_HOLDER
from condor_triage.console.view import View
from condor_triage.report.templating import environment

HEALTH_WORDS = {"trouble": "in trouble", "unheard": "not heard from", "healthy": "healthy"}


class Renderer:
    def __init__(self, settings: Settings, view: View) -> None:
        self.root = urlsplit(settings.console.url).path
        """Where a proxy mounts the console, or empty."""
        self._templates = environment(settings.zone(), PackageLoader(__package__))
        self._templates.globals |= {
            "root": self.root,
            "notices": view.notices,
            "token_holder": TOKEN_HOLDER,
            "health_words": HEALTH_WORDS,
            "incident_url": lambda incident_id: f"{self.root}/incidents/{quote(incident_id, safe='')}",
            "pool_url": lambda pool: f"{self.root}/pools/{quote(pool, safe='')}",
        }

    def page(self, request: Request, name: str, status_code: int = 200, **values: object) -> HTMLResponse:
        user = getattr(request.state, "user", None)
        return HTMLResponse(self._templates.get_template(f"{name}.html").render(user=user, **values), status_code)

    def redirect(self, path: str) -> RedirectResponse:
        return RedirectResponse(self.root + path, 303)
