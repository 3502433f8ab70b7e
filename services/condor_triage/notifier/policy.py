"""Decides what to send next. No I/O and no clock.

It compares how things are with what a destination was told, so there is no queue to lose or overflow:
whatever was not recorded as told is still owed, after an outage or a restart alike.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from condor_triage.config.notifier import NotifySettings
from condor_triage.messages.control import Told
from condor_triage.messages.incident import SEVERITY_RANK, Incident, Link
from condor_triage.notifier.notice import CLOSING, Event, Notice, gravity
from condor_triage.notifier.situation import RoutedIncident, Situation

MINUTE = 60
SETTLE = 1800
"""An incident that has come back once is called resolved only after this many quiet seconds."""
LONGEST_UPDATE_PAUSE = 3600
CLOCK_SLACK = 600
"""A delivery dated further ahead than this was dated by a wrong clock, and delays nothing."""
BACKLOG = 3
"""This many endings at once become one summary."""
MAX_REMEMBERED_CULPRITS = 30


@dataclass(frozen=True)
class RecentMessages:
    """When a destination's latest messages went."""

    sent: tuple[float, ...] = ()
    storm: float = -math.inf

    def after(self, now: float, storm: bool) -> "RecentMessages":
        recent = tuple(time for time in self.sent if 0 <= now - time < MINUTE)
        return RecentMessages((*recent, now), now if storm else self.storm)


@dataclass
class Decision:
    notice: Notice | None = None
    pace: RecentMessages = field(default_factory=RecentMessages)
    """The pace once the notice is sent."""
    passed_over: dict[str, Told] = field(default_factory=dict)
    """To be recorded without sending anything."""
    owed: int = 0
    """Messages that are due or will be, reminders aside."""
    wake_at: float = math.inf
    """When time alone changes the answer, silences aside."""


def decide(
    situation: Situation,
    destination: str,
    told: Mapping[str, Told],
    pace: RecentMessages,
    now: float,
    settings: NotifySettings,
    *,
    horizon: float = 0,
    set_aside: Mapping[str, float] | None = None,
    ungrouped: bool = False,
) -> Decision:
    """`set_aside` says until when a refused incident is to wait, so that it holds up no other.

    `ungrouped` is for a destination that groups, paces and reminds by itself: it gets all that is due at once.
    """
    decision = Decision(pace=pace)
    heard = []
    for routed in situation.incidents.values():
        incident, record = routed.incident, told.get(routed.incident.id)
        if record and record.state != "passed_over":
            heard.append(routed)
        elif destination not in routed.destinations or (
            incident.ended_at and (_is_dealt_with(incident, record) or incident.updated_at.timestamp() < horizon)
        ):
            continue
        elif not situation.silenced(incident, now):
            heard.append(routed)
        elif incident.ended_at:
            record = told_of(incident, None, incident.id, {}, now)
            decision.passed_over[incident.id] = record.model_copy(update={"state": "passed_over"})
    heard = [situation.as_told(routed, now) if routed.incident.nodes else routed for routed in heard]
    announced = {key: record for key, record in told.items() if record.state != "passed_over"}
    due = []
    threads = {routed.incident.id: [routed] for routed in heard} if ungrouped else _threads(heard, announced)
    if ungrouped:
        settings = settings.model_copy(update={"remind_every": 0, "gather": 0})
    for thread, members in threads.items():
        if news := _news(thread, members, announced, situation, now, settings):
            notice, when = news
            if set_aside:
                when = max(when, *(set_aside.get(incident.id, 0) for incident in notice.incidents))
            decision.owed += notice.event != "reminder"
            if when <= now:
                due.append(notice)
            else:
                decision.wake_at = min(decision.wake_at, when)
    if due and ungrouped:
        decision.notice = _summary(due)
    elif due:
        _choose(decision, due, now, settings.burst)
    return decision


def records_after(notice: Notice, handle: dict[str, str], told: Mapping[str, Told], now: float) -> dict[str, Told]:
    """What to remember once a notice is delivered. `handle` is what the destination returned."""
    records = {}
    for part in notice.each():
        for incident in part.incidents:
            old = told.get(incident.id)
            record = told_of(incident, old, part.thread, part.handle if notice.parts else handle, now)
            record.updates += part.event == "updated"
            records[incident.id] = record
    return records


def _is_dealt_with(incident: Incident, passed_over: Told | None) -> bool:
    """Not if it has begun again since, perhaps after the silence."""
    return passed_over is not None and incident.occurrences <= (passed_over.occurrences or incident.occurrences)


def _choose(decision: Decision, due: list[Notice], now: float, burst: int) -> None:
    pace = decision.pace
    due.sort(key=lambda notice: gravity(notice.incidents[0]))
    endings = [notice for notice in due if notice.event in CLOSING]
    folded = [notice for notice in due if notice.event not in CLOSING] + [_summary(endings)]
    messages = folded if len(endings) >= BACKLOG else due
    recent = [time for time in pace.sent if 0 <= now - time < MINUTE]
    if 0 <= now - pace.storm < MINUTE:
        decision.wake_at = min(decision.wake_at, pace.storm + MINUTE)
    elif len(messages) > burst or (len(due) > burst and len(recent) >= burst):
        decision.notice, decision.pace = _summary(due), pace.after(now, storm=True)
    elif len(recent) < burst:
        decision.notice, decision.pace = messages[0], pace.after(now, storm=False)
    else:
        decision.wake_at = min(decision.wake_at, recent[0] + MINUTE)


def _summary(parts: list[Notice]) -> Notice:
    return Notice("summary", sorted((item for part in parts for item in part.incidents), key=gravity), parts=parts)


def _threads(heard: list[RoutedIncident], told: Mapping[str, Told]) -> dict[str, list[RoutedIncident]]:
    """An incident stays in its thread. A new one joins the open thread of its outside cause, if there is one."""
    threads: dict[str, list[RoutedIncident]] = {}
    of_cause: dict[str, str] = {}
    for routed in sorted(heard, key=lambda routed: routed.incident.id not in told):
        cause, record = routed.incident.external_cause, told.get(routed.incident.id)
        thread = record.thread if record else of_cause.get(cause, routed.incident.id)
        if cause and (record is None or record.state == "open"):
            of_cause.setdefault(cause, thread)
        threads.setdefault(thread, []).append(routed)
    return threads


def _news(
    thread: str,
    members: list[RoutedIncident],
    told: Mapping[str, Told],
    situation: Situation,
    now: float,
    settings: NotifySettings,
) -> tuple[Notice, float] | None:
    """A thread's next message, and the earliest time for it."""
    incidents = sorted((routed.incident for routed in members), key=gravity)
    records = [told[incident.id] for incident in incidents if incident.id in told]
    is_open = incidents[0].ended_at is None

    def notice(event: Event, changes: list[str] | None = None) -> Notice:
        return Notice(event, incidents, thread, records[0] if records else None, changes or [])

    if not records:
        gather = settings.gather if incidents[0].external_cause and len(situation.pools) > 1 else 0
        return notice("opened" if is_open else "missed"), min(routed.since for routed in members) + gather
    was_open = any(record.state == "open" for record in records)
    if was_open and not is_open:
        if all(incident.withdrawn for incident in incidents):
            return notice("withdrawn"), now
        settle = SETTLE if any(record.reopened for record in records) else 0
        return notice("resolved"), max(routed.since for routed in members) + settle
    audible = [item for item in incidents if not item.withdrawn and not situation.silenced(item, now)]
    if is_open and not was_open:
        return (notice("reopened"), now) if audible else None
    last = max(record.at if record.at < now + CLOCK_SLACK else 0 for record in records)
    if changes := [change for item in audible for change in _changes(item, told.get(item.id), len(incidents) > 1)]:
        peak = max(SEVERITY_RANK[record.peak] for record in records)
        updates = max(record.updates for record in records)
        urgent = not updates or any(
            SEVERITY_RANK[item.severity] > peak or _new_symptoms(item, told.get(item.id)) for item in audible
        )
        pause = 0 if urgent else min(MINUTE * 2 ** min(updates - 1, 10), LONGEST_UPDATE_PAUSE)
        return notice("updated", changes), last + pause
    unattended = (item for item in audible if item.ended_at is None and item.id not in situation.acknowledged)
    if settings.remind_every and any(item.severity == "critical" for item in unattended):
        return notice("reminder"), last + settings.remind_every
    return None


def _changes(incident: Incident, record: Told | None, several: bool) -> Iterator[str]:
    where = " ".join(dict.fromkeys((incident.pool, incident.host))).strip()  # a pool may be named after the host
    if record is None:
        yield f"It also affects {where}."
        return
    suffix = f" ({where})." if several else "."
    if incident.kind != record.kind:
        yield f"The diagnosis changed from {record.kind} to {incident.kind}{suffix}"
    for link in _new_symptoms(incident, record):
        yield f"New symptom{f' on {link.host}' if link.host else ''}: {link.summary}"
    if incident.ended_at and SEVERITY_RANK[incident.severity] <= SEVERITY_RANK[record.peak]:
        return
    if incident.severity != record.severity:
        yield f"Severity changed from {record.severity} to {incident.severity}{suffix}"
    if fresh := [name for name in _first_culprits(incident) if name not in record.culprits]:
        yield f"The culprit is now {', '.join(fresh)}{suffix}"


def _serious_symptoms(incident: Incident) -> dict[str, Link]:
    """One of each kind, so that a symptom that spreads over a thousand nodes is news once."""
    return {link.kind: link for link in reversed(incident.chain) if link.severity != "info"}


def _new_symptoms(incident: Incident, record: Told | None) -> list[Link]:
    if record is None or record.symptoms is None:
        return []
    known = (*record.symptoms, record.kind, incident.kind)
    return [link for kind, link in _serious_symptoms(incident).items() if kind not in known]


def _first_culprits(incident: Incident) -> list[str]:
    return [f"{role} {names[0]}" for role, names in incident.culprits.items() if names]


def told_of(incident: Incident, old: Told | None, thread: str, handle: dict[str, str], now: float) -> Told:
    old = old if old and old.state != "passed_over" else None
    culprits = dict.fromkeys([*_first_culprits(incident), *(old.culprits if old else [])])
    return Told(
        state="ended" if incident.ended_at else "open",
        at=now,
        thread=thread,
        handle=handle,
        kind=incident.kind,
        severity=incident.severity,
        peak=max(incident.severity, old.peak if old else "info", key=SEVERITY_RANK.__getitem__),
        culprits=list(culprits)[:MAX_REMEMBERED_CULPRITS],
        symptoms=sorted({*_serious_symptoms(incident), *((old and old.symptoms) or [])}),
        occurrences=incident.occurrences,
        updates=old.updates if old else 0,
        reopened=bool(old and (old.reopened or (old.state == "ended" and incident.ended_at is None))),
    )
