"""What keeps each of the monitor's own sources from showing the pool."""

from dataclasses import replace
from typing import NamedTuple

from condor_triage.diagnosis.evidence import duration
from condor_triage.diagnosis.signatures.daemons import SERVERS
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.timeline.pool import BEHIND, Source
from condor_triage.diagnosis.view import View

AD_COLLECTOR = "ad collector"
ROLES = {"collector": AD_COLLECTOR, "receiver": "log agent"}
MISSED_INTERVALS = 3
PATIENCE = 90
"""A restart or an upgrade of a source takes less."""
LONGEST_IDLE = 3600
"""Even an idle access point or central manager logs its statistics or cycles every five minutes."""
BETWEEN_BATCHES = 60
"""A source that is catching up sends more often than this."""


class SourceProblem(NamedTuple):
    since: int
    text: str
    """Completes "The shipper on HOST ..."."""


def role_of(source: Source) -> str:
    name = source.name.partition("@")[0]
    return ROLES.get(name, name)


def identity(host: str, role: str) -> tuple[str, str]:
    """One ad collector is as good as another, and in a container it has a new host name at each start."""
    return ("" if role == AD_COLLECTOR else host, role)


def current_sources(view: View) -> dict[tuple[str, str], Source]:
    sources = {}
    for source in sorted(view.timeline.sources.values(), key=lambda source: (source.heard, source.name)):
        role = role_of(source)
        if (
            role != AD_COLLECTOR
            and view.timeline.now - source.heard > source.interval
            and (sent := _last_sent(view, source)) > source.heard
        ):
            source = replace(source, heard=sent)  # one that is catching up sends batches before heartbeats
        sources[identity(source.host, role)] = source
    return sources


def _last_sent(view: View, source: Source) -> int:
    return min(max((log.touched for log in view.logs(host=source.host)), default=0), view.timeline.now)


def patience_with(source: Source, at_least: float = PATIENCE) -> int:
    return max(int(at_least), MISSED_INTERVALS * source.interval)


def silence(view: View, source: Source) -> SourceProblem | None:
    silent = view.timeline.now - source.heard
    if source.stopping:
        return SourceProblem(source.heard, "was stopped")
    return (
        SourceProblem(source.heard, f"has been silent for {duration(silent)}")
        if silent >= patience_with(source)
        else None
    )


def unreadable_logs(view: View, source: Source) -> SourceProblem | None:
    if source.blind_since is None:
        return None
    if source.unreadable:
        path, reason = min(source.unreadable.items())
        more = f" and {len(source.unreadable) - 1} more" if len(source.unreadable) > 1 else ""
        return SourceProblem(source.blind_since, f"cannot read {path} ({reason}){more}")
    sent = _last_sent(view, source)
    return (
        SourceProblem(sent, "reads none of its logs") if sent and view.timeline.now - sent > BETWEEN_BATCHES else None
    )


def ended_logs(view: View, source: Source) -> SourceProblem | None:
    last = max((log.last_line or 0 for log in view.logs(host=source.host)), default=0)
    age = view.timeline.now - last
    if not last or age <= LONGEST_IDLE or set(SERVERS).isdisjoint(source.daemons) or is_catching_up(view, source.host):
        return None
    return SourceProblem(last, f"finds no line newer than {duration(age)} in any log")


def is_catching_up(view: View, host: str) -> bool:
    """Old lines of the host, or of any without one, are still coming in, so nobody knows yet how things stand."""
    timeline = view.timeline

    def is_behind(log: Log) -> bool:
        arriving = timeline.now - max(log.touched, timeline.resumed) < BETWEEN_BATCHES
        return arriving and log.through < timeline.now - BEHIND

    return any(map(is_behind, view.logs(host=host or None)))
