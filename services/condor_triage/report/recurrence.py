"""Finds what else in a report bears on an incident: the same fault before, and other faults meanwhile."""

from collections.abc import Sequence
from datetime import timedelta

from condor_triage.messages.incident import Incident

NEAR = timedelta(minutes=10)


def earlier(incident: Incident, incidents: Sequence[Incident]) -> list[Incident]:
    """The same kind on the same host, the latest first."""
    place = (incident.pool, incident.kind, incident.host)
    same = [it for it in incidents if it.started_at < incident.started_at and (it.pool, it.kind, it.host) == place]
    return sorted(same, key=lambda other: other.started_at, reverse=True)


def coinciding(incident: Incident, incidents: Sequence[Incident]) -> list[Incident]:
    def begins_before_end(first: Incident, second: Incident) -> bool:
        return second.ended_at is None or first.started_at - NEAR <= second.ended_at

    return [
        other
        for other in incidents
        if other.id != incident.id and begins_before_end(other, incident) and begins_before_end(incident, other)
    ]
