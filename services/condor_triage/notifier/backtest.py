"""How many messages past incidents would have made."""

import math
from collections.abc import Iterable
from itertools import groupby

from condor_triage.config.settings import Settings
from condor_triage.messages.control import Told
from condor_triage.messages.incident import Incident
from condor_triage.notifier.notice import Notice
from condor_triage.notifier.policy import SETTLE, RecentMessages, decide, records_after
from condor_triage.notifier.routing import OWNER, Router, router_for
from condor_triage.notifier.situation import Situation

READER = "reader"


class Simulation:
    """Runs the policy on a clock of its own, for one reader who gets all that is routed anywhere."""

    def __init__(self, settings: Settings) -> None:
        self.situation = Situation()
        self.sent: list[tuple[float, Notice]] = []
        self._settings = settings.notify
        self._router = router_for(settings)
        if not self._router.destinations:
            self._router = Router(settings.notify, [READER])
        self._told: dict[str, Told] = {}
        self._pace = RecentMessages()
        self._now = self._wake_at = -math.inf

    def add(self, revisions: Iterable[Incident], now: float) -> None:
        self.run_until(now)
        for incident in revisions:
            self.situation.pools.add(incident.pool)
            self.situation.add(
                incident, frozenset([READER] if self._router.route(incident) - {OWNER} else []), self._now
            )
        self._send_what_is_due()

    def run_until(self, end: float) -> None:
        while -math.inf < self._wake_at < end:
            self._now = self._wake_at
            self._send_what_is_due()
        self._now = max(self._now, end)

    def _send_what_is_due(self) -> None:
        while True:
            decision = decide(self.situation, READER, self._told, self._pace, self._now, self._settings)
            self._told |= decision.passed_over
            if not decision.notice:
                break
            self.sent.append((self._now, decision.notice))
            self._told |= records_after(decision.notice, {"thread": decision.notice.thread}, self._told, self._now)
            self._pace = decision.pace
        self._wake_at = decision.wake_at
        if not decision.owed:
            for key, routed in list(self.situation.incidents.items()):
                if routed.incident.ended_at and self._now - routed.since > 4 * SETTLE:
                    del self.situation.incidents[key]
                    self._told.pop(key, None)


def count_messages(revisions: Iterable[Incident], settings: Settings) -> int:
    """Counts reminders too, up to half an hour after the last revision."""
    simulation, time = Simulation(settings), -math.inf
    in_order = sorted(revisions, key=lambda incident: incident.updated_at)
    for time, group in groupby(in_order, key=lambda incident: incident.updated_at.timestamp()):
        simulation.add(group, time)
    simulation.run_until(time + SETTLE + 1)
    return len(simulation.sent)
