"""Sums up a night or a month. `report --format json` prints this."""

import bisect
import heapq
import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from operator import itemgetter
from typing import NamedTuple

from pydantic import AwareDatetime

from condor_triage.errors import UserError
from condor_triage.messages.base import Model
from condor_triage.messages.control import OWN_KIND_PREFIX, UNEXPLAINED, Judgement, Mark, Silence
from condor_triage.messages.incident import SEVERITY_RANK, Severity
from condor_triage.oncall.incident_index import Outline
from condor_triage.oncall.pool_status import SOURCE_LOST
from condor_triage.oncall.silencing import covers, touches
from condor_triage.oncall.view import View

MAX_LISTED = 30
"""Of warnings and worse, and again of `info`."""
MAX_OFFENDERS = 10
WATCHED_PAST_REPORT = 40
"""Seconds. Correlators report every 30, so a pool that is being watched was last reported on up to that long ago."""
Interval = tuple[float, float]
_END = itemgetter(1)


class PoolAvailability(Model):
    pool: str
    availability: float | None
    """Of the time observed and not in planned maintenance, the share with no critical incident."""
    observed_seconds: int
    not_observed_seconds: int
    down_seconds: int
    planned_seconds: int
    """With a critical incident that was marked `expected`, or began under a silence that names no kind."""
    incidents: int


class Cause(Model):
    kind: str
    title: str
    severity: Severity
    """The worst."""
    incidents: int
    seconds: int
    jobs_lost: int | None
    core_hours_lost: float | None
    """Null where no incident could count them."""


class Offender(Model):
    role: str
    name: str
    incidents: int
    kinds: list[str]


class ListedIncident(Model):
    id: str
    kind: str
    title: str
    pool: str
    host: str
    severity: Severity
    summary: str
    started_at: AwareDatetime
    ended_at: AwareDatetime | None
    seconds: int
    """Within the period, counting only its occurrences."""
    verdict: Judgement | None


class Responses(Model):
    """To the incidents of severity `warning` and worse."""

    alarms: int
    acknowledged: int
    median_seconds_to_acknowledge: int | None
    longest_seconds_to_acknowledge: int | None
    marked: int
    false_alarms: int
    false_alarm_share: float | None
    """Of all alarms, marked or not."""


class Period(Model):
    since: AwareDatetime
    until: AwareDatetime
    counts: dict[Severity, int]
    still_open: int
    unexplained: int
    """Errors that no rule explains. They are leads, and in no other figure."""
    pools: list[PoolAvailability]
    causes: list[Cause]
    """False alarms are left out, as they are of availability and of the offenders."""
    repeat_offenders: list[Offender]
    responses: Responses
    incidents: list[ListedIncident]
    """The gravest and longest."""
    notes: list[Mark]
    warnings: list[str]


class _CountedIncident(NamedTuple):
    incident: Outline
    intervals: list[Interval]
    seconds: float
    verdict: Judgement | None


def meets(incident: Outline, since: datetime | None, until: datetime | None) -> bool:
    """Whether it was open at some time from `since` to `until`."""
    if until and incident.started_at > until:
        return False
    return not (since and incident.ended_at and incident.ended_at < since)


def period_of(view: View, since: datetime, until: datetime, pools: Sequence[str] = ()) -> Period:
    """Of all pools, if none is named."""
    if since >= until:
        raise UserError("a report must begin before it ends, and before now")
    whole = since.timestamp(), until.timestamp()
    met = [it for it in view.incidents.outlines() if meets(it, since, until) and (not pools or it.pool in pools)]
    counted = [_counted(it, whole, view.marks.get(it.id)) for it in met if it.kind != UNEXPLAINED]
    true = [item for item in counted if item.verdict != "false-alarm"]
    alarms = [item for item in counted if item.incident.severity != "info"]
    counts = Counter(item.incident.severity for item in counted)
    ids = {incident.id for incident in met}
    notes = [
        mark
        for mark in view.marks.copy().values()
        if mark.incident_id in ids or (since <= mark.started_at <= until and (not pools or mark.pool in pools))
    ]
    return Period(
        since=since,
        until=until,
        counts=dict(sorted(counts.items(), key=lambda item: -SEVERITY_RANK[item[0]])),
        still_open=sum(item.incident.ended_at is None for item in counted),
        unexplained=len(met) - len(counted),
        pools=_availabilities(view, true, whole, pools),
        causes=_causes(true, since),
        repeat_offenders=_offenders(true),
        responses=_responses(alarms, view),
        incidents=[*_listed(alarms), *_listed(item for item in counted if item.incident.severity == "info")],
        notes=sorted(notes, key=lambda mark: mark.started_at),
        warnings=[f"{view.unreadable:,} unreadable records were left out"] if view.unreadable else [],
    )


def _counted(incident: Outline, whole: Interval, mark: Mark | None) -> _CountedIncident:
    (first, last), verdict = whole, mark.verdict if mark else None
    start, end = incident.started_at.timestamp(), incident.ended_at.timestamp() if incident.ended_at else last
    occurrences = [(start, end)]
    if len(incident.occurrence_times) > 1:
        occurrences = [
            (item.started_at.timestamp(), item.ended_at.timestamp() if item.ended_at else last)
            for item in incident.occurrence_times
        ]
    if first <= start and end <= last:  # the list of occurrences may have been cut short, unlike this sum
        return _CountedIncident(incident, occurrences, max(end - start - incident.seconds_between, 0), verdict)
    inside = _common(_joined(occurrences), [whole])
    return _CountedIncident(incident, inside, _length(inside), verdict)


def _availabilities(
    view: View, counted: Iterable[_CountedIncident], whole: Interval, only: Sequence[str]
) -> list[PoolAvailability]:
    watched: dict[str, list[Interval]] = defaultdict(list)
    for record in view.watched.copy().values():
        if record.since <= whole[1] and record.until >= whole[0]:
            watched[record.pool].append((record.since, min(record.until + WATCHED_PAST_REPORT, time.time())))
    incidents: dict[str, list[_CountedIncident]] = defaultdict(list)
    for item in counted:
        if not item.incident.kind.startswith(OWN_KIND_PREFIX):
            incidents[item.incident.pool].append(item)
    maintenance = _Maintenance(view.silences.copy().values())
    pools = [
        _availability(pool, incidents[pool], _common(_joined(watched[pool]), [whole]), maintenance, whole)
        for pool in only or sorted({*watched, *incidents, *view.brief_coverage.copy()})
    ]
    return sorted(pools, key=lambda pool: -1 if pool.availability is None else pool.availability)


class _Maintenance:
    """A silence that names a kind is taken for a response to a fault, and any other for planned work."""

    def __init__(self, silences: Iterable[Silence]) -> None:
        self._by_day: dict[int, list[Silence]] = defaultdict(list)
        for silence in silences:
            if not silence.match.kind:
                for day in range(_day(silence.starts_at), _day(silence.expires_at) + 1):
                    self._by_day[day].append(silence)

    def end_over(self, incident: Outline) -> float | None:
        """When the maintenance ended under which it was found."""
        found = incident.detected_at
        in_force = [it for it in self._by_day.get(_day(found), ()) if it.in_force(found) and touches(it, incident)]
        return max(it.expires_at for it in in_force).timestamp() if in_force and covers(in_force, incident) else None


def _day(moment: datetime) -> int:
    return int(moment.timestamp()) // 86400


def _availability(
    pool: str, counted: list[_CountedIncident], observed: list[Interval], maintenance: _Maintenance, whole: Interval
) -> PoolAvailability:
    unplanned: list[Interval] = []
    excused: list[Interval] = []
    for incident, intervals, _, verdict in counted:
        if incident.severity != "critical" or incident.kind == SOURCE_LOST:
            continue
        if planned_until := whole[1] if verdict == "expected" else maintenance.end_over(incident):
            excused += intervals
            intervals = _common(intervals, [(planned_until, whole[1])])
        unplanned += intervals
    down = _common(_joined(unplanned), observed)
    excused = _common(_joined(excused), observed)
    planned = _length(excused) - _length(_common(excused, down))
    judged = _length(observed) - planned
    return PoolAvailability(
        pool=pool,
        availability=1 - _length(down) / judged if judged > 0 else None,
        observed_seconds=round(_length(observed)),
        not_observed_seconds=round(_length([whole]) - _length(observed)),
        down_seconds=round(_length(down)),
        planned_seconds=round(planned),
        incidents=len(counted),
    )


def _causes(counted: Iterable[_CountedIncident], since: datetime) -> list[Cause]:
    by_kind: dict[str, list[_CountedIncident]] = defaultdict(list)
    for item in counted:
        by_kind[item.incident.kind].append(item)
    causes = []
    for kind, items in by_kind.items():
        # Losses have no times of their own, so they count once: in the period in which their incident began.
        begun = [item.incident for item in items if item.incident.started_at >= since]
        jobs = [incident.jobs_lost for incident in begun if incident.jobs_lost is not None]
        hours = [incident.core_hours_lost for incident in begun if incident.core_hours_lost is not None]
        cause = Cause(
            kind=kind,
            title=items[-1].incident.title or kind,
            severity=max({item.incident.severity for item in items}, key=SEVERITY_RANK.__getitem__),
            incidents=len(items),
            seconds=round(sum(item.seconds for item in items)),
            jobs_lost=sum(jobs) if jobs else None,
            core_hours_lost=round(sum(hours), 1) if hours else None,
        )
        causes.append(cause)
    return sorted(causes, key=lambda cause: (-SEVERITY_RANK[cause.severity], -cause.seconds, cause.kind))


def _offenders(counted: Iterable[_CountedIncident]) -> list[Offender]:
    kinds: dict[tuple[str, str], list[str]] = defaultdict(list)
    for incident, _, _, verdict in counted:
        for role, names in incident.culprits.items() if verdict != "expected" else ():
            if role == "daemon":  # every pool has a schedd
                names = [f"{name} on {incident.host or incident.pool}" for name in names]
            for name in names:
                kinds[role, name].append(incident.kind)
    worst = sorted((item for item in kinds.items() if len(item[1]) > 1), key=lambda item: (-len(item[1]), item[0]))
    return [
        Offender(role=role, name=name, incidents=len(found), kinds=[kind for kind, _ in Counter(found).most_common()])
        for (role, name), found in worst[:MAX_OFFENDERS]
    ]


def _responses(alarms: list[_CountedIncident], view: View) -> Responses:
    waits = [
        max(((taken.first_at or taken.at) - item.incident.detected_at).total_seconds(), 0)
        for item in alarms
        if (taken := view.acknowledgements.get(item.incident.id))
    ]
    verdicts = Counter(item.verdict for item in alarms if item.verdict)
    return Responses(
        alarms=len(alarms),
        acknowledged=len(waits),
        median_seconds_to_acknowledge=round(statistics.median(waits)) if waits else None,
        longest_seconds_to_acknowledge=round(max(waits)) if waits else None,
        marked=verdicts.total(),
        false_alarms=verdicts["false-alarm"],
        false_alarm_share=verdicts["false-alarm"] / len(alarms) if alarms else None,
    )


def _listed(counted: Iterable[_CountedIncident]) -> list[ListedIncident]:
    def gravity(item: _CountedIncident) -> tuple[bool, int, float]:
        return item.incident.ended_at is None, SEVERITY_RANK[item.incident.severity], item.seconds

    return [
        ListedIncident(
            **{field: getattr(incident, field) for field in ListedIncident.model_fields if hasattr(incident, field)},
            seconds=round(seconds),
            verdict=verdict,
        )
        for incident, _, seconds, verdict in heapq.nlargest(MAX_LISTED, counted, key=gravity)
    ]


def _joined(intervals: Iterable[Interval]) -> list[Interval]:
    """In order, and without overlaps."""
    joined: list[Interval] = []
    for start, end in sorted(intervals):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(joined[-1][1], end)
        else:
            joined.append((start, end))
    return joined


def _common(some: Sequence[Interval], others: Sequence[Interval]) -> list[Interval]:
    """The time that is in both. `others` must be joined."""
    common = []
    for start, end in some:
        index = bisect.bisect_right(others, start, key=_END)
        while index < len(others) and others[index][0] < end:
            common.append((max(start, others[index][0]), min(end, others[index][1])))
            index += 1
    return common


def _length(intervals: Iterable[Interval]) -> float:
    return sum(max(end - start, 0) for start, end in intervals)
