"""Turns the console's templates into responses."""

from datetime import UTC, datetime
from urllib.parse import quote, urlsplit

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import PackageLoader

from condor_triage.config.settings import Settings
from condor_triage.oncall.pool_status import HEALTH_WORDS
from condor_triage.oncall.view import View
from condor_triage.report.templating import environment


class Renderer:
    def __init__(self, settings: Settings, view: View) -> None:
        self.root = urlsplit(settings.console.url).path
        """Where a proxy mounts the console, or empty."""
        self._templates = environment(settings.zone(), PackageLoader(__package__))
        self._templates.globals |= {
            "root": self.root,
            "notices": view.notices,
            "now": lambda: datetime.now(UTC),
            "zone": settings.zone(),
            "health_words": HEALTH_WORDS,
            "incident_url": lambda incident_id: f"{self.root}/incidents/{quote(incident_id, safe='')}",
            "pool_url": lambda pool: f"{self.root}/pools/{quote(pool, safe='')}",
        }

    def page(self, request: Request, name: str, status_code: int = 200, **values: object) -> HTMLResponse:
        who = {field: getattr(request.state, field, None) for field in ("user", "session")}
        return HTMLResponse(self._templates.get_template(f"{name}.html").render(who | values), status_code)

    def redirect(self, path: str) -> RedirectResponse:
        return RedirectResponse(self.root + path, 303)
