"""Gives faults lasting identities, and decides when a change is worth publishing."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from condor_triage.diagnosis.describing import charts_of, describe
from condor_triage.diagnosis.evidence import moment
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.folding import Fault
from condor_triage.diagnosis.occurrences import carry_over
from condor_triage.diagnosis.runbook import Runbook
from condor_triage.diagnosis.sources import is_catching_up
from condor_triage.diagnosis.view import View
from condor_triage.messages.incident import Incident

REFRESH_EVERY = 60
"""Seconds between revisions that change only the wording."""
LATE_AFTER = 900
"""A fault that has been over for this long is history, not news."""
BEFORE_WATCHING = 120
"""So is one that ended this long before its host was first watched."""
MAX_IDS = 2000
URGENT_FIELDS = (
    "kind",
    "host",
    "severity",
    "confidence",
    "ended_at",
    "culprits",
    "symptoms",
    "alternatives",
    "late",
    "external_cause",
)

Footprint = tuple[str, str, str, int, int]
"""A finding's kind, host, subject, start and last evidence."""


@dataclass
class TrackedIncident:
    incident: Incident
    footprints: list[Footprint]
    """Those of its cause first."""
    origin: str = ""
    expired_start: int | None = None
    """Occurrences that began by this time have lost their findings, and live on in `incident` alone."""


@dataclass
class Tracker:
    tracked: list[TrackedIncident] = field(default_factory=list)
    """Oldest first."""
    used_ids: list[str] = field(default_factory=list)
    pending: bool = False
    """Some change is not published yet."""

    def update(
        self, faults: Sequence[Fault], pool: str, runbooks: Mapping[str, Runbook], view: View, flush: bool
    ) -> list[Incident]:
        self.pending = False
        owners: dict[int, TrackedIncident] = {}
        absorbed: list[tuple[TrackedIncident, int | None]] = []
        for tracked in self.tracked:
            index = _heir(tracked, faults)
            if index is None or index in owners:
                absorbed.append((tracked, index))
            else:
                owners[index] = tracked
        updates = []
        for index, fault in enumerate(faults):
            draft = describe(fault, pool, runbooks, view)
            is_new = index not in owners
            if is_new:
                draft.id, draft.revision, draft.late = self._new_id(draft), 0, view.timeline.ticking
                owners[index] = TrackedIncident(draft.model_copy(), [])
                self.tracked.append(owners[index])
            if self._revise(owners[index], draft, fault, view, is_new or flush):
                draft.charts = charts_of(draft, fault.cause.last_seen, runbooks, view) or draft.charts
                updates.append(draft)
        for tracked, index in absorbed:
            self.tracked.remove(tracked)
            updates.append(_withdrawn(tracked.incident, owners[index].incident.id if index is not None else "", view))
        return updates

    def set_free(self, faults: Sequence[Fault]) -> set[Footprint]:
        """The findings that stood under another cause, and would now be told as a fault of their own."""
        absorbed = {
            mark for tracked in self.tracked for mark in tracked.footprints if mark[:3] != _name(tracked.incident)
        }
        causes = (member for fault in faults for member in fault.members if _name(member) == _name(fault.cause))
        return absorbed.intersection(map(footprint, causes)) if absorbed else absorbed

    def expire(self, expired: Sequence[Finding]) -> None:
        """Lets go of findings that are too old to change, and of incidents that have no others."""
        gone = {footprint(finding) for finding in expired}
        for tracked in list(self.tracked):
            own = [mark for mark in tracked.footprints if mark in gone and mark[0] == tracked.footprints[0][0]]
            tracked.footprints = [mark for mark in tracked.footprints if mark not in gone]
            if own:
                tracked.expired_start = max(tracked.expired_start or 0, *(mark[3] for mark in own))
            if not tracked.footprints:
                self.tracked.remove(tracked)

    def retime(self, host: str, true_time: Callable[[int], int]) -> None:
        self.pending = True
        for tracked in self.tracked:
            tracked.footprints = [
                (*mark[:3], true_time(mark[3]), true_time(mark[4])) if mark[1] == host else mark
                for mark in tracked.footprints
            ]

    def _revise(self, tracked: TrackedIncident, draft: Incident, fault: Fault, view: View, force: bool) -> bool:
        old, now = tracked.incident, view.timeline.now
        tracked.footprints = sorted(map(footprint, fault.members), key=lambda mark: (mark[0] != draft.kind, mark[3]))
        tracked.origin = fault.cause.origin
        draft.id, draft.revision, draft.charts = old.id, old.revision, old.charts
        draft.late = old.late and _is_old_news(fault, view)
        self.pending |= draft.late and draft.ended_at is None
        if tracked.expired_start is not None:
            carry_over(old, draft, moment(tracked.expired_start))
        if old.revision and draft == old.model_copy(update={"updated_at": draft.updated_at}):
            return False
        due = abs(now - old.updated_at.timestamp()) >= REFRESH_EVERY
        if not (force or due or any(getattr(draft, name) != getattr(old, name) for name in URGENT_FIELDS)):
            self.pending = True
            return False
        draft.revision += 1
        tracked.incident = draft
        return True

    def _new_id(self, incident: Incident) -> str:
        name = f"{incident.pool}|{incident.kind}|{incident.host}|{incident.subject}|{incident.started_at.timestamp()}"
        while (candidate := hashlib.sha256(name.encode()).hexdigest()[:12]) in self.used_ids:
            name += "+"
        self.used_ids = [*self.used_ids, candidate][-MAX_IDS:]
        return candidate


def _is_old_news(fault: Fault, view: View) -> bool:
    if fault.cause.ended is None and not is_catching_up(view, fault.cause.host):
        return False
    last_seen = max(member.last_seen for member in fault.members)
    watched_since = min((log.known_since for log in view.logs(host=fault.cause.host or None)), default=0)
    return last_seen < max(view.timeline.now - LATE_AFTER, watched_since - BEFORE_WATCHING)


def footprint(finding: Finding) -> Footprint:
    return finding.kind, finding.host, finding.subject, finding.started, finding.last_seen


def _name(fault: Finding | Incident) -> tuple[str, str, str]:
    return fault.kind, fault.host, fault.subject


def _heir(tracked: TrackedIncident, faults: Sequence[Fault]) -> int | None:
    """The fault that now holds an incident's cause, or else one of its symptoms."""
    for exact in (True, False):
        for kind, host, subject, started, last_seen in tracked.footprints:
            for index, fault in enumerate(faults):
                for member in fault.members:
                    # A rule that changes its mind names the old kind as ruled out or still possible.
                    alike = member.kind == kind if exact else kind in (*member.ruled_out, *member.alternatives)
                    overlaps = member.started <= last_seen and started <= member.until
                    same = (member.host, member.subject) == (host, subject)
                    if (
                        alike
                        and overlaps
                        and same
                        and (kind != fault.cause.kind or fault.cause.may_come_from(tracked.origin))
                    ):
                        return index
    return None


def _withdrawn(incident: Incident, merged_into: str, view: View) -> Incident:
    now = moment(view.timeline.now)
    changes = {"revision": incident.revision + 1, "updated_at": now, "withdrawn": True, "merged_into": merged_into}
    return incident.model_copy(update={**changes, "ended_at": incident.ended_at or max(now, incident.started_at)})
