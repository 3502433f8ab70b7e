"""Which incidents the silences hold back. No I/O and no clock."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from itertools import filterfalse

from condor_triage.messages.control import Match, Matchable, Silence, host_matcher
from condor_triage.messages.incident import Incident
from condor_triage.oncall.names import listed

CLOSES_WITHIN = timedelta(minutes=10)
"""How long a rule may keep an incident open after its last evidence, to see whether more comes."""


def covers(silences: Iterable[Silence], incident: Matchable) -> bool:
    """Whatever their times."""
    return all_fit((silence.match for silence in silences), incident)


def all_fit(matches: Iterable[Match], incident: Matchable) -> bool:
    """Whether they fit the host that it is on, or together every node that it hits."""
    fitting = [match for match in matches if match.fits_but_for_host(incident)]
    if not fitting or not all(match.host for match in fitting):
        return bool(fitting)
    is_named = host_matcher(pattern for match in fitting for pattern in match.host)
    if incident.host not in incident.nodes and is_named(incident.host):
        return True
    # Nodes that are mere victims say nothing of a fault on another host.
    nodes = incident.nodes if "node" in incident.culprits or not incident.host else []
    return bool(nodes) and all(map(is_named, nodes))


def touches(silence: Silence, incident: Matchable) -> bool:
    """Whether it fits the incident, or some of its nodes."""
    return silence.match.fits(incident) or bool(_nodes_in_maintenance([silence], incident))


def holds_back(silences: Iterable[Silence], incident: Incident, now: datetime) -> bool:
    """Silences in force count, and so do past ones that held all that was seen of the fault."""
    last_seen, until = incident.last_seen_at, incident.ended_at or now
    if last_seen and until < last_seen + CLOSES_WITHIN:
        until = min(until, last_seen)
    held = (
        silence
        for silence in silences
        if silence.in_force(now) or (silence.starts_at <= incident.detected_at and silence.in_force(until))
    )
    return covers(held, incident)


def without_maintenance(silences: Iterable[Silence], incident: Incident, now: datetime) -> Incident:
    """For a message about a fault that hits other nodes too: it names those, and says which to disregard."""
    excused = _nodes_in_maintenance([silence for silence in silences if silence.in_force(now)], incident)
    others = list(filterfalse(set(excused).__contains__, incident.nodes))
    if not (excused and others):
        return incident
    role = "culprits" if "node" in incident.culprits else "affected"
    summary = f"{incident.summary} In maintenance: {listed(excused)}."
    return incident.model_copy(update={"summary": summary, role: getattr(incident, role) | {"node": others}})


def _nodes_in_maintenance(silences: Sequence[Silence], incident: Matchable) -> list[str]:
    is_named = host_matcher(
        pattern for silence in silences if silence.match.fits_but_for_host(incident) for pattern in silence.match.host
    )
    return list(filter(is_named, incident.nodes))
