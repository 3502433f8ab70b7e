"""What changes between the incidents of two replays."""

from collections.abc import Callable, Iterable, Iterator

from pydantic import Field

from condor_triage.archiver.layout import END_OF_TIME, TimeRange
from condor_triage.archiver.replay import is_within
from condor_triage.messages.base import Model
from condor_triage.messages.incident import Incident

COMPARED = ("kind", "severity", "started_at", "detected_at", "ended_at", "culprits")
_KINSHIPS: tuple[Callable[[Incident], tuple[str, ...]], ...] = (
    lambda incident: (incident.id,),
    lambda incident: (incident.pool, incident.host, incident.subject, incident.kind),
    lambda incident: (incident.pool, incident.host, incident.subject),
)


class MovedIncident(Model):
    before: Incident
    after: Incident
    changed: list[str]
    """Names of fields."""


class Backtest(Model):
    appeared: list[Incident] = Field(default_factory=list)
    vanished: list[Incident] = Field(default_factory=list)
    moved: list[MovedIncident] = Field(default_factory=list)
    unchanged: int = 0
    messages_before: int = 0
    messages_after: int = 0
    warnings: list[str] = Field(default_factory=list)


def compare(before: Iterable[Incident], after: Iterable[Incident]) -> Backtest:
    """An id follows from the start, so an incident that moves is recognised by its subject and its time."""
    old, new = ({item.id: item for item in sorted(side, key=lambda item: item.started_at)} for side in (before, after))
    result = Backtest()
    for kinship in _KINSHIPS:
        for former, latter in _pairs(old, new, kinship):
            if changed := [name for name in COMPARED if getattr(former, name) != getattr(latter, name)]:
                result.moved.append(MovedIncident(before=former, after=latter, changed=changed))
            else:
                result.unchanged += 1
    result.vanished, result.appeared = list(old.values()), list(new.values())
    result.moved.sort(key=lambda moved: moved.before.started_at)
    return result


def _pairs(
    old: dict[str, Incident], new: dict[str, Incident], kinship: Callable[[Incident], tuple[str, ...]]
) -> Iterator[tuple[Incident, Incident]]:
    """Takes them out of both."""
    kin: dict[tuple[str, ...], list[Incident]] = {}
    for incident in new.values():
        kin.setdefault(kinship(incident), []).append(incident)
    for former in list(old.values()):
        span = TimeRange(
            int(former.started_at.timestamp()), int(former.ended_at.timestamp()) if former.ended_at else END_OF_TIME
        )
        if latter := next(
            (item for item in kin.get(kinship(former), ()) if item.id in new and is_within(item, span)), None
        ):
            yield old.pop(former.id), new.pop(latter.id)
