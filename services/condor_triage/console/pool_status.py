"""Judges a pool at a glance. Unknown is never healthy."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, Self

from pydantic import AwareDatetime

from condor_triage.bus.results import UNWATCHED_AFTER
from condor_triage.diagnosis.evidence import duration, plural
from condor_triage.messages.base import Model
from condor_triage.messages.coverage import Coverage, SourceCoverage
from condor_triage.messages.incident import Incident

MISSED_INTERVALS = 3
LEAST_SILENCE = 90  # as for source_lost

Health = Literal["trouble", "unheard", "healthy"]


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


@dataclass(frozen=True)
class Hearing:
    """The little of a Coverage that the overview needs; a large pool's lists thousands of logs."""

    at: int
    heard: int | None
    sources: int
    silent: int
    logs: int
    good_polls: int
    failed_rules: int

    @classmethod
    def of(cls, coverage: Coverage) -> Self:
        return cls(
            at=coverage.at,
            heard=max((source.heard for source in coverage.sources), default=None),
            sources=len(coverage.sources),
            silent=sum(is_silent(source, coverage.at) for source in coverage.sources),
            logs=len(coverage.logs),
            good_polls=coverage.polls - coverage.failed_polls,
            failed_rules=len(coverage.failed_rules),
        )


def judge(pool: str, hearing: Hearing | None, still_open: tuple[int, Incident] | None, now: float) -> PoolStatus:
    open_count, worst = still_open or (0, None)
    health, detail = _health(hearing, worst, now)
    return PoolStatus(
        pool=pool,
        health=health,
        detail=detail,
        open_incidents=open_count,
        worst_incident=worst.id if worst else None,
        worst_title=worst.title or worst.kind if worst else None,
        heard_at=datetime.fromtimestamp(hearing.heard, UTC) if hearing and hearing.heard else None,
    )


def _health(hearing: Hearing | None, worst: Incident | None, now: float) -> tuple[Health, str]:
    if hearing is None:
        return "unheard", "No correlator has reported on it."
    if now - hearing.at > UNWATCHED_AFTER:
        return "unheard", f"No correlator has reported on it for {duration(now - hearing.at)}."
    if hearing.silent == hearing.sources:
        return "unheard", f"Nothing for {duration(now - hearing.heard)}." if hearing.heard else "It has no live source."
    detail = f"{plural(hearing.sources, 'source')}, {plural(hearing.logs, 'log')}"
    detail += "." if hearing.good_polls else ", no ads."
    if hearing.silent:
        detail = f"No word from {hearing.silent:,} of {plural(hearing.sources, 'source')}."
    if hearing.failed_rules:
        detail += f" {plural(hearing.failed_rules, 'rule')} failed."
    if worst and worst.severity != "info" and worst.kind != "source_lost":
        return "trouble", detail
    blind = hearing.silent or not (hearing.logs or hearing.good_polls) or (worst and worst.kind == "source_lost")
    return "unheard" if blind else "healthy", detail
