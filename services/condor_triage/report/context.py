"""What experts ask about any incident, whatever its diagnosis rests on: two logs, the duty cycle, hung processes."""

from collections.abc import Callable, Iterable, Sequence
from datetime import tzinfo

from pydantic import Field

from condor_triage.logs.stamps import Calendar
from condor_triage.messages.base import Model
from condor_triage.messages.incident import Incident
from condor_triage.messages.observations import Observation
from condor_triage.messages.raw import RawLines
from condor_triage.messages.snapshot import Snapshot

QUOTED_LOGS = {"schedd": "SchedLog", "shadow": "ShadowLog"}
HUNG = "appears hung"
NEAR = 600
LINES_BEFORE, LINES_AFTER, HUNG_LINES = 5, 10, 5
LONGEST_LINE = 400
MAX_INCIDENTS = 50
Reading = Callable[[Callable[[RawLines], object]], Iterable[Observation]]
"""Goes through the input, and hands its text to the function that it is given."""


class Excerpt(Model):
    """The lines on either side of an incident's start."""

    host: str
    daemon: str
    name: str
    before: list[str] = Field(default_factory=list)
    after: list[str] = Field(default_factory=list)


class DutyCycle(Model):
    host: str
    low: float
    high: float


class IncidentContext(Model):
    id: str
    """The incident's."""
    excerpts: list[Excerpt]
    duty_cycles: list[DutyCycle]
    hung_lines: list[str]
    hung_count: int


def gather(incidents: Sequence[Incident], zone: tzinfo, read: Reading) -> list[IncidentContext]:
    """Takes a pass of its own, since the times to look at are known only after the diagnosis."""
    windows = [_Window(incident) for incident in incidents[:MAX_INCIDENTS]]

    def take_text(raw: RawLines) -> None:
        if raw.log.daemon in QUOTED_LOGS or HUNG in raw.text:
            wanting = [window for window in windows if window.wants(raw)]
            lines = _timed_lines(raw, zone) if wanting else []
            for window in wanting:
                window.take_lines(raw, lines)

    for observation in read(take_text) if windows else ():
        if isinstance(observation, Snapshot):
            for window in windows:
                window.take_ads(observation)
    return [window.context() for window in windows]


class _Window:
    def __init__(self, incident: Incident) -> None:
        self._incident = incident
        self._start = incident.started_at.timestamp()
        self._since = self._start - NEAR
        self._until = incident.ended_at.timestamp() + NEAR if incident.ended_at else float("inf")
        self._excerpts: dict[tuple[str, str], Excerpt] = {}
        self._duty_cycles: dict[str, DutyCycle] = {}
        self._hung_lines: list[str] = []
        self._hung_count = 0

    def wants(self, raw: RawLines) -> bool:
        excerpt = self._excerpts.get((raw.host, raw.log.name))
        unfinished = excerpt is None or len(excerpt.after) < LINES_AFTER
        return raw.first <= self._until and raw.through >= self._since and (unfinished or HUNG in raw.text)

    def take_lines(self, raw: RawLines, timed_lines: list[tuple[int, str]]) -> None:
        near = [(time, line) for time, line in timed_lines if self._since <= time <= self._until]
        hung = [line for _, line in near if HUNG in line]
        self._hung_count += len(hung)
        self._hung_lines = (self._hung_lines + hung)[:HUNG_LINES]
        if near and raw.log.daemon in QUOTED_LOGS:
            empty = Excerpt(host=raw.host, daemon=raw.log.daemon, name=raw.log.name)
            excerpt = self._excerpts.setdefault((raw.host, raw.log.name), empty)
            excerpt.before = (excerpt.before + [line for time, line in near if time < self._start])[-LINES_BEFORE:]
            excerpt.after = (excerpt.after + [line for time, line in near if time >= self._start])[:LINES_AFTER]

    def take_ads(self, snapshot: Snapshot) -> None:
        for ad in snapshot.ads if self._since <= snapshot.at <= self._until else ():
            value = ad.attributes.get("RecentDaemonCoreDutyCycle")
            if ad.type == "Scheduler" and isinstance(value, int | float):
                cycle = self._duty_cycles.setdefault(ad.host, DutyCycle(host=ad.host, low=value, high=value))
                cycle.low, cycle.high = min(cycle.low, value), max(cycle.high, value)

    def context(self) -> IncidentContext:
        """Of the incident's host or, if that has no schedd, of the busiest that has."""
        cycles = sorted(self._duty_cycles.values(), key=lambda cycle: -cycle.high)
        excerpts = [excerpt for _, excerpt in sorted(self._excerpts.items())]
        ranked = [self._incident.host, *(cycle.host for cycle in cycles), *(excerpt.host for excerpt in excerpts)]
        host = next((host for host in ranked if any(excerpt.host == host for excerpt in excerpts)), None)
        return IncidentContext(
            id=self._incident.id,
            excerpts=[excerpt for excerpt in excerpts if excerpt.host == host],
            duty_cycles=[cycle for cycle in cycles if cycle.host == self._incident.host] or cycles[:1],
            hung_lines=self._hung_lines,
            hung_count=self._hung_count,
        )


def _timed_lines(raw: RawLines, zone: tzinfo) -> list[tuple[int, str]]:
    """A line without a stamp has the time of the one above. The chunk's own times settle day and month."""
    lines = raw.text.rstrip("\n").split("\n")
    calendar = Calendar(zone, near=raw.through)
    first = next(filter(None, map(calendar.read, lines)), None)
    if first and abs(first.time - raw.first) > 86400:
        calendar = Calendar(zone, near=raw.through, day_first=True)
    timed, time = [], raw.first
    for line in lines:
        if stamp := calendar.read(line, time):
            time = stamp.time
        # Cut between words, or half a name would escape the anonymizer.
        timed.append((time, line if len(line) <= LONGEST_LINE else line[:LONGEST_LINE].rpartition(" ")[0] + " ..."))
    return timed
