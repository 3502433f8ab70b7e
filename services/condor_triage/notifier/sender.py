"""Delivers to one destination. Each has a sender and a thread of its own, so one that is down delays no other."""

import logging
import math
import time
from collections.abc import Callable

from condor_triage.config.notifier import NotifySettings
from condor_triage.notifier.destinations.alertmanager import RENEW_EVERY, Alertmanager
from condor_triage.notifier.destinations.interface import DeliveryError, Refused, Unavailable
from condor_triage.notifier.destinations.opening import NamedDestination
from condor_triage.notifier.notice import Notice
from condor_triage.notifier.policy import RecentMessages, decide, records_after
from condor_triage.notifier.shared_state import Failure, SharedState
from condor_triage.runtime.stage import Stage

LOOK_EVERY = 1
FIRST_RETRY = 0.5
LONGEST_RETRY = 30
RETRY_REFUSED = 300
SAVE_WITHIN = 2
FIRST_LOOK_BACK = 3600
"""A new destination hears of what is open, and of what ended this recently."""
LOOK_BACK = 86400
ADVANCE_EVERY = 3600
log = logging.getLogger(__name__)


class Sender:
    def __init__(self, named: NamedDestination, shared: SharedState, settings: NotifySettings, stage: Stage) -> None:
        self._name, self._route, self._destination = named.name, named.route, named.destination
        self._shared, self._settings, self._stage = shared, settings, stage
        shared.untried.add(named.name)
        self._pace = RecentMessages()
        self._set_aside: dict[str, float] = {}
        self._attempts = 0
        self._retry_at, self._renewed = 0.0, -math.inf

    def run(self, running: Callable[[], bool]) -> None:
        while running():
            version = self._shared.version
            if not self.step(time.time()):
                waiting = self._retry_at - time.monotonic()
                self._shared.wait(version, min(waiting, LOOK_EVERY) if waiting > 0 else LOOK_EVERY)

    def step(self, now: float) -> bool:
        """Sends at most one message. True if there may be more to do at once."""
        shared = self._shared
        with shared.changed:
            in_charge, situation, told = (
                shared.in_charge,
                shared.view(self._name),
                dict(shared.told.get(self._name, {})),
            )
            # A horizon in the future was set by a wrong clock, and would hide all that ends before it.
            if in_charge and shared.horizons.get(self._name, math.inf) > now:
                shared.set_horizon(self._name, now - FIRST_LOOK_BACK)
            horizon = shared.horizons.get(self._name, 0)
        self._set_aside = {key: until for key, until in self._set_aside.items() if until > now}
        ungrouped = isinstance(self._destination, Alertmanager)
        decision = decide(
            situation,
            self._route,
            told,
            self._pace,
            now,
            self._settings,
            horizon=horizon,
            set_aside=self._set_aside,
            ungrouped=ungrouped,
        )
        shared.record(self._name, decision.passed_over)
        self._stage.gauge("messages_waiting", decision.owed, destination=self._name)
        if in_charge and not decision.owed and now - LOOK_BACK - horizon > ADVANCE_EVERY:
            shared.set_horizon(self._name, now - LOOK_BACK)
        if in_charge and not decision.owed and not decision.notice and not (ungrouped and self._attempts):
            self._recovered()
        if time.monotonic() < self._retry_at:
            return False
        try:
            if notice := decision.notice:
                handle = self._destination.send(notice, now)
                self._pace = decision.pace
                shared.record(self._name, records_after(notice, handle, told, now))
                self._delivered(notice)
                shared.wait_until_saved(SAVE_WITHIN)
                return True
            self._renew(now)
        except DeliveryError as error:
            self._failed(error, decision.notice, now)
        except Exception as error:  # one message that cannot be made must not hold up the rest
            log.exception("a message for %s could not be made", self._name)
            self._failed(Refused(f"a fault in condor-triage: {type(error).__name__}"), decision.notice, now)
        return False

    def _renew(self, now: float) -> None:
        if not isinstance(self._destination, Alertmanager) or time.monotonic() - self._renewed < RENEW_EVERY:
            return
        with self._shared.changed:
            incidents, told = self._shared.situation.incidents, self._shared.told.get(self._name, {})
            firing = [
                (incidents[key].incident, told[key]) for key in told.keys() & incidents if told[key].state == "open"
            ]
            # While the bus is down nobody is in charge, and the alerts must not lapse.
            if not firing or not (self._shared.in_charge or self._shared.bus_error):
                return
        self._destination.renew(firing, now)
        self._renewed = time.monotonic()
        self._recovered()

    def _delivered(self, notice: Notice) -> None:
        self._stage.count("messages_sent", destination=self._name)
        about = notice.incidents[0].id if len(notice.incidents) == 1 else f"{len(notice.incidents)} incidents"
        for part in notice.each():
            if part.event == "resolved":
                for incident in part.incidents:
                    self._shared.let_acknowledgement_lapse(incident.id)
        log.info("told %s: %s %s", self._name, "/".join(sorted({part.event for part in notice.each()})), about)
        self._recovered()

    def _recovered(self) -> None:
        self._attempts = 0
        with self._shared.changed:
            self._shared.untried.discard(self._name)
            if not self._set_aside:
                self._shared.failures.pop(self._name, None)

    def _failed(self, error: DeliveryError, notice: Notice | None, now: float) -> None:
        refused = isinstance(error, Refused)
        self._stage.count("messages_refused" if refused else "attempts_failed", destination=self._name)
        if refused and notice:
            self._set_aside |= dict.fromkeys((incident.id for incident in notice.incidents), now + RETRY_REFUSED)
        pause = min(FIRST_RETRY * 2 ** min(self._attempts, 10), LONGEST_RETRY)
        self._retry_at = time.monotonic() + max(pause, error.retry_after if isinstance(error, Unavailable) else 0)
        self._attempts += 1
        with self._shared.changed:
            old = self._shared.failures.get(self._name)
            self._shared.failures[self._name] = Failure(str(error), old.since if old else time.monotonic(), refused)
        if old is None or old.reason != str(error):
            verb = "refuses a message" if refused else "is not taking messages"
            log.log(logging.ERROR if refused else logging.WARNING, "%s %s; will try again: %s", self._name, verb, error)
