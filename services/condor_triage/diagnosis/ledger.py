"""One rule's findings, kept from run to run."""

from dataclasses import dataclass, field, replace

from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.timeline.series import END_OF_TIME, MAX_ROWS
from condor_triage.messages.incident import SEVERITY_RANK

MAX_FINDINGS = 300
SWEEP_EVERY = 5
"""Seconds between looks at which rules are due, and the least between runs of a rule with an open finding."""
ROWS_PER_SECOND = 200
"""Each run reads an open fault whole. Runs are spaced by its size, so that its cost does not grow with its age."""
AGE_PER_PAUSE = 60
"""The end of a fault may be noticed this fraction of its age late."""


@dataclass(slots=True)
class Ledger:
    version: int
    findings: list[Finding] = field(default_factory=list)
    changed_since: int = END_OF_TIME
    last_run: int = 0
    overflow: int = 0
    rows: int = 0
    """How many events the last run had to read for what is open."""
    woken_by: list[str] = field(default_factory=list)
    """The hosts whose news has made it run since a finding opened."""
    expired: list[tuple[str, str, int, int]] = field(default_factory=list)
    """The host, subject, start and end of the last findings that were let go. Some evidence outlives them."""

    def open_since(self) -> int | None:
        """When the newest open finding was detected."""
        if not self.findings:
            return None
        return max((finding.detected for finding in self.findings if finding.ended is None), default=None)

    def pause(self, every: int, age: int, woken_by: str | None) -> int:
        """Between runs while a finding is open. Urgent news from yet another host may be a new fault."""
        if woken_by is not None and woken_by not in self.woken_by:
            return SWEEP_EVERY
        for_age = min(age // AGE_PER_PAUSE, every) if woken_by is None else 0
        return max(SWEEP_EVERY, for_age, min(self.rows, MAX_ROWS) // ROWS_PER_SECOND)

    def note_run(self, now: int, woken_by: str | None) -> None:
        self.changed_since, self.last_run = END_OF_TIME, now
        if self.woken_by and self.open_since() is None:
            self.woken_by = []
        elif woken_by is not None and woken_by not in self.woken_by:
            self.woken_by.append(woken_by)

    def close(self, version: int, host: str | None = None) -> None:
        """Ends what the rule can no longer vouch for: everything, or all on one host."""
        self.version = version
        self.findings = [
            replace(old, ended=old.last_seen) if old.ended is None and host in (None, old.host) else old
            for old in self.findings
        ]

    def let_go(self, findings: list[Finding]) -> None:
        gone = set(map(id, findings))
        self.expired += [(old.host, old.subject, old.started, old.until) for old in self.findings if id(old) in gone]
        del self.expired[:-MAX_FINDINGS]
        self.findings = [old for old in self.findings if id(old) not in gone]

    def _was_let_go(self, new: Finding) -> bool:
        return any(
            (host, subject) == (new.host, new.subject) and started <= new.last_seen <= until
            for host, subject, started, until in self.expired
        )

    def window_start(self, lookback: int, complete_after: int) -> int:
        """Far enough back to see whole every finding that the news could touch."""
        start = self.changed_since - lookback
        reach = start
        for finding in sorted(self.findings, key=lambda finding: -finding.until):
            if finding.until >= reach and (finding.ended is None or finding.started > complete_after):
                reach = min(reach, finding.started - 1)
        return start if reach == start else min(start, reach - lookback)

    def revise(self, found: list[Finding], since: int, complete_after: int) -> bool:
        """Replaces the findings in the window; True if anything changed.

        A finding that began before `complete_after`, or before the window, cannot be derived in full any more,
        so it is continued or closed but never withdrawn.
        """
        if not (found or self.findings):
            return False
        revised: list[Finding] = []
        for old in self.findings:
            if old.started >= since and old.started > complete_after:
                continue
            successors = [new for new in found if new.same_subject(old) and new.overlaps(old)]
            found = [new for new in found if not any(new is successor for successor in successors)]
            revised.append(_continued(old, successors))
        found = [new for new in found if not self._was_let_go(new)]
        room = max(MAX_FINDINGS - len(revised), 0)
        self.overflow = max(self.overflow, len(found) - room)
        kept = sorted(found, key=lambda item: -SEVERITY_RANK[item.severity])[:room] if len(found) > room else found
        revised = sorted(revised + kept, key=lambda item: (item.started, item.host, item.subject, item.kind))
        changed, self.findings = revised != self.findings, revised
        return changed


def _continued(old: Finding, successors: list[Finding]) -> Finding:
    newest = max(successors, key=lambda new: new.last_seen, default=None)
    if newest is None:
        return old if old.ended is not None else replace(old, ended=old.last_seen)
    breaks = list(dict.fromkeys([*old.breaks, *newest.breaks]))  # its earlier symptoms are still its own
    if newest.last_seen <= old.last_seen:
        return replace(old, ended=old.ended or newest.ended, breaks=breaks)
    started, detected = min(old.started, newest.started), min(old.detected, newest.detected)
    return replace(newest, started=started, detected=detected, breaks=breaks)
