"""What a run over saved input found. `--format json` prints this."""

from collections.abc import Iterable
from datetime import datetime
from typing import Protocol, TypeVar

from pydantic import Field

from condor_triage.messages.base import Model
from condor_triage.messages.control import UNEXPLAINED, Acknowledgement, Mark
from condor_triage.messages.coverage import Coverage
from condor_triage.messages.incident import SEVERITY_RANK, Incident, Severity
from condor_triage.messages.queue import Answer
from condor_triage.report.context import IncidentContext


class InputFile(Model):
    path: str
    content: str
    """`log`, `ads`, `failed poll`, `job ads`, `history`, `event log`, `DAG log` or `skipped`."""
    host: str = ""
    lines: int = 0
    first: int | None = None
    last: int | None = None
    note: str = ""


class Analysis(Model):
    incidents: list[Incident]
    unexplained: list[Incident] = Field(default_factory=list)
    """Errors that no rule explains, kept apart because they are leads and not diagnoses."""
    answers: list[Answer] = Field(default_factory=list)
    """What `why` says of the jobs that were last seen in trouble."""
    timezone: str
    warnings: list[str] = Field(default_factory=list)
    inputs: list[InputFile] = Field(default_factory=list)
    coverage: list[Coverage] = Field(default_factory=list)
    contexts: list[IncidentContext] = Field(default_factory=list)
    acknowledgements: dict[str, Acknowledgement] = Field(default_factory=dict)
    marks: dict[str, Mark] = Field(default_factory=dict)
    """These two by incident id, for incidents found live."""


class Listed(Protocol):
    """An incident, or an outline of one."""

    id: str
    kind: str
    severity: Severity
    started_at: datetime


L = TypeVar("L", bound=Listed)


def incidents_and_leads(standing: Iterable[L]) -> tuple[list[L], list[L]]:
    """The worst first."""
    ranked = sorted(standing, key=lambda item: (-SEVERITY_RANK[item.severity], item.started_at, item.id))
    return [item for item in ranked if item.kind != UNEXPLAINED], [item for item in ranked if item.kind == UNEXPLAINED]


def analysis_of(latest: Iterable[Incident], timezone: str) -> Analysis:
    """From the last revision of each incident."""
    incidents, leads = incidents_and_leads(incident for incident in latest if not incident.withdrawn)
    return Analysis(incidents=incidents, unexplained=leads, timezone=timezone)
