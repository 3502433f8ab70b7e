"""Writes an analysis as one HTML file that needs no network."""

import base64
import hashlib
from datetime import tzinfo
from zoneinfo import ZoneInfo

from markupsafe import Markup

from condor_triage.report import recurrence
from condor_triage.report.analysis import Analysis
from condor_triage.report.templating import asset, environment


def render(analysis: Analysis) -> str:
    incidents = [incident for incident in analysis.incidents if not incident.withdrawn]
    zone = ZoneInfo(analysis.timezone)
    return page("report.html", zone, analysis=analysis, incidents=incidents, earlier=recurrence.earlier)


def page(template: str, zone: tzinfo, **values: object) -> str:
    templates = environment(zone)
    templates.globals["incident_url"] = lambda incident_id: f"#incident-{incident_id}"
    style, script = asset("style.css"), asset("charts.js")
    policy = f"default-src 'none'; img-src data:; style-src '{_digest(style)}'; script-src '{_digest(script)}'"
    return templates.get_template(template).render(style=Markup(style), script=Markup(script), policy=policy, **values)


def _digest(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
