"""Keeps an incident's occurrences on record after the findings behind them have expired."""

from datetime import datetime

from condor_triage.diagnosis.merging import SAME_OCCURRENCE
from condor_triage.messages.incident import Incident, Occurrence

MAX_EXPIRED = 30
"""A fault that comes back for weeks must still fit a record. The rest count, but are not listed."""


def carry_over(old: Incident, new: Incident, expired_through: datetime) -> None:
    """Puts in front of the new revision's occurrences those of the old one that began by that time."""
    listed = old.occurrence_times or [Occurrence(started_at=old.started_at)]
    unlisted = old.occurrences - len(listed) if old.occurrence_times else max(old.occurrences - new.occurrences, 0)
    unlisted_seconds = _seconds_between(listed) - old.seconds_between
    first, *later = new.occurrence_times
    past = [item for item in listed if item.started_at <= min(expired_through, first.started_at)]
    if past and (past[-1].ended_at is None or _seconds(past[-1].ended_at, first.started_at) <= SAME_OCCURRENCE):
        first = first.model_copy(update={"started_at": past.pop().started_at})
    while len(past) > MAX_EXPIRED:
        unlisted += 1
        unlisted_seconds += _length(past.pop(1))
    new.occurrence_times = [*past, first, *later]
    new.occurrences = len(new.occurrence_times) + unlisted
    new.seconds_between = _seconds_between(new.occurrence_times) - unlisted_seconds
    new.started_at, new.detected_at = new.occurrence_times[0].started_at, min(new.detected_at, old.detected_at)


def _seconds_between(occurrences: list[Occurrence]) -> int:
    return _seconds(occurrences[0].started_at, occurrences[-1].started_at) - sum(map(_length, occurrences[:-1]))


def _length(occurrence: Occurrence) -> int:
    return _seconds(occurrence.started_at, occurrence.ended_at or occurrence.started_at)


def _seconds(start: datetime, end: datetime) -> int:
    return int((end - start).total_seconds())
