"""Judges a pool at a glance. Unknown is never healthy."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, Self

from pydantic import AwareDatetime

from condor_triage.bus.results import UNWATCHED_AFTER
from condor_triage.diagnosis.evidence import duration, plural
from condor_triage.messages.base import Model
from condor_triage.messages.coverage import Coverage, SourceCoverage
from condor_triage.messages.incident import SEVERITY_RANK
from condor_triage.oncall.incident_index import Outline

MISSED_INTERVALS = 3
LEAST_SILENCE = 90  # as for source_lost
SOURCE_LOST = "source_lost"

Health = Literal["trouble", "unheard", "unknown", "stopped", "healthy"]
HEALTH_WORDS: dict[Health, str] = {
    "trouble": "in trouble",
    "unheard": "not heard from",
    "unknown": "unknown",
    "stopped": "stopped by order",
    "healthy": "healthy",
}


class PoolStatus(Model):
    pool: str
    health: Health
    detail: str
    open_incidents: int
    worst_incident: str | None
    """The id of the most severe open incident."""
    worst_title: str | None
    heard_at: AwareDatetime | None


def is_silent(source: SourceCoverage, now: float) -> bool:
    return now - source.heard > max(MISSED_INTERVALS * source.interval, LEAST_SILENCE)


def is_current(coverage: Coverage, now: float) -> bool:
    return abs(now - coverage.at) <= UNWATCHED_AFTER


@dataclass(frozen=True)
class BriefCoverage:
    """A large pool's Coverage lists thousands of logs, which the overview and the metrics do without."""

    coverage: Coverage
    """Without logs, and of the sources only those whose clock or stamps are off."""
    heard: int | None
    sources: int
    silent: int
    logs: int

    @classmethod
    def of(cls, coverage: Coverage) -> Self:
        off = [source for source in coverage.sources if source.clock_offset or source.stamp_offset]
        return cls(
            coverage.model_copy(update={"logs": [], "sources": off, "blind_spots": [], "changes": []}),
            heard=max((source.heard for source in coverage.sources), default=None),
            sources=len(coverage.sources),
            silent=sum(is_silent(source, coverage.at) for source in coverage.sources),
            logs=len(coverage.logs),
        )

    @property
    def has_ads(self) -> bool:
        return self.coverage.polls > self.coverage.failed_polls


def judge(pool: str, brief: BriefCoverage | None, still_open: Sequence[Outline], now: float) -> PoolStatus:
    worst = max(still_open, key=_gravity, default=None)
    health, detail = _health(brief, still_open, now)
    return PoolStatus(
        pool=pool,
        health=health,
        detail=detail,
        open_incidents=len(still_open),
        worst_incident=worst.id if worst else None,
        worst_title=worst.title or worst.kind if worst else None,
        heard_at=datetime.fromtimestamp(brief.heard, UTC) if brief and brief.heard else None,
    )


def _is_trouble(incident: Outline) -> bool:
    return incident.severity != "info" and incident.kind != SOURCE_LOST


def _gravity(incident: Outline) -> tuple[bool, int, datetime]:
    """A fault of the pool comes before one of its watching."""
    return _is_trouble(incident), SEVERITY_RANK[incident.severity], incident.started_at


def _health(brief: BriefCoverage | None, still_open: Sequence[Outline], now: float) -> tuple[Health, str]:
    if brief is None:
        return "unheard", "No correlator has reported on it."
    coverage = brief.coverage
    if not is_current(coverage, now):
        return "unheard", f"No correlator has reported on it for {duration(abs(now - coverage.at))}."
    if brief.silent == brief.sources:
        return "unheard", f"Nothing for {duration(now - brief.heard)}." if brief.heard else "It has no live source."
    detail = f"{plural(brief.sources, 'source')}, {plural(brief.logs, 'log')}{'' if brief.has_ads else ', no ads'}."
    if brief.silent:
        detail = f"No word from {brief.silent:,} of {plural(brief.sources, 'source')}."
    if coverage.failed_rules:
        detail += f" {plural(len(coverage.failed_rules), 'rule')} failed."
    if any(map(_is_trouble, still_open)):
        return "trouble", detail
    if brief.silent or not (brief.logs or brief.has_ads):
        return "unheard", detail
    if coverage.stopped_by_order:
        return "stopped", coverage.stopped_by_order[0]
    if any(incident.kind == SOURCE_LOST for incident in still_open):
        return "unheard", next(iter(coverage.doubts), detail)
    return ("unknown", coverage.doubts[0]) if coverage.doubts else ("healthy", detail)
