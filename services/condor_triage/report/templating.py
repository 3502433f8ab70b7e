"""The templates that the console and the reports share, and the filters that they use."""

import re
from datetime import datetime, tzinfo
from importlib.resources import files

from jinja2 import BaseLoader, ChoiceLoader, Environment, PackageLoader, StrictUndefined, select_autoescape
from markupsafe import Markup

from condor_triage.diagnosis.evidence import duration, offset_in_words, plural
from condor_triage.oncall.names import listed
from condor_triage.report.charts import plot
from condor_triage.report.text import losses

CULPRIT_ROLES = {"user": "User", "path": "Path", "daemon": "Daemon", "node": "Node", "peer": "Peer"}


def environment(zone: tzinfo, *more_templates: BaseLoader) -> Environment:
    """Whoever renders a page adds the global `incident_url(id)`."""

    def stamp(time: datetime | int, form: str = "%Y-%m-%d %H:%M:%S %Z") -> str:
        moment = time.astimezone(zone) if isinstance(time, datetime) else datetime.fromtimestamp(time, zone)
        return moment.strftime(form)

    templates = Environment(
        loader=ChoiceLoader([*more_templates, PackageLoader(__package__)]),
        autoescape=select_autoescape(["html"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters |= {
        "stamp": stamp,
        "duration": duration,
        "plural": plural,
        "number": _number,
        "with_code": _with_code,
        "listed": listed,
        "offset": offset_in_words,
        "losses": losses,
        "changed_at": lambda change: (
            stamp(change.at) if change.earliest is None else f"between {stamp(change.earliest)} and {stamp(change.at)}"
        ),
        "words": lambda kind: kind.replace("_", " "),
        "plot": lambda incident: plot(incident, zone),
    }
    templates.globals |= {"culprit_roles": CULPRIT_ROLES}
    return templates


def asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _with_code(text: str) -> Markup:
    """Advice puts commands between backticks."""
    parts = re.split(r"`([^`]+)`", text)
    return Markup().join(Markup("<code>{}</code>").format(part) if n % 2 else part for n, part in enumerate(parts))
