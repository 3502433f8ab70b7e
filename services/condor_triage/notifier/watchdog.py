"""Raises incidents about the monitor itself. They go straight to the destinations, not by way of the bus."""

import logging
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256

from condor_triage.config.notifier import NotifySettings
from condor_triage.diagnosis.evidence import duration
from condor_triage.messages.control import BUS_DOWN, CORRELATOR_QUIET, DESTINATION_FAILING, OWN_KIND_PREFIX
from condor_triage.messages.incident import Incident, Severity
from condor_triage.notifier.bus_link import OWN_PROBE, PROBE_KEY
from condor_triage.notifier.policy import SETTLE
from condor_triage.notifier.shared_state import SharedState

DOWN_FOR = 600
"""Seconds for which a destination may be unavailable before the others are told."""
PROBES_PER_TIMEOUT = 4
STANDBY_WAITS = 1800
"""Seconds for which an outage of the bus is left to the notifier in charge, which may have died with it."""
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MonitorFault:
    title: str
    summary: str
    advice: str
    lasted: float
    severity: Severity = "critical"


class Watchdog:
    def __init__(self, shared: SharedState, settings: NotifySettings, pool: str, host: str) -> None:
        self._shared, self._settings, self._pool, self._host = shared, settings, pool, host
        self._awake_since = self._listening_since = time.monotonic()
        self._probed = 0.0
        self.all_well = False

    def look(self, now: float, clock: float) -> None:
        """`clock` is monotonic, so that setting the time raises no alarm."""
        shared = self._shared
        with shared.changed:
            if shared.wake(clock):
                log.warning("this process stood still for a while")
                self._awake_since = clock
            if shared.in_charge and clock - self._probed >= self._settings.bus_timeout / PROBES_PER_TIMEOUT:
                shared.store(PROBE_KEY, OWN_PROBE)
                self._probed = clock
            troubles = self._troubles(clock)
            shared.reports_bus_down = (BUS_DOWN, "") in troubles
            own = [routed.incident for routed in shared.situation.incidents.values()]
            own = [incident for incident in own if incident.kind.startswith(OWN_KIND_PREFIX)]
            for incident in own:
                if not incident.ended_at and (incident.kind, incident.subject) not in troubles and self._over(incident):
                    log.info("over: %s", incident.title)
                    self._revise(incident, now, ended_at=datetime.fromtimestamp(now, UTC))
            for (kind, subject), trouble in troubles.items():
                self._raise(kind, subject, trouble, own, now)
            self.all_well = shared.in_charge and not troubles and shared.correlator_heard > 0

    def _troubles(self, clock: float) -> dict[tuple[str, str], MonitorFault]:
        shared, settings, troubles = self._shared, self._settings, {}
        down = clock - max(shared.bus_worked, self._awake_since)
        if down > settings.bus_timeout / 2 or not shared.caught_up:
            self._listening_since = clock
        if down > settings.bus_timeout + STANDBY_WAITS * shared.another_leads:
            troubles[BUS_DOWN, ""] = MonitorFault(
                "condor-triage cannot use its bus",
                f"The bus has not worked for {duration(down)}, so new faults in the pools may go unreported."
                f" The last error: {shared.bus_error or 'no answer'}",
                f"Run `condor-triage check` on {self._host}: it tests Kafka, or the disk under --state.",
                down,
            )
        if not shared.in_charge:
            return troubles
        quiet = clock - max(shared.correlator_heard, self._listening_since)
        if quiet > settings.correlator_timeout:
            troubles[CORRELATOR_QUIET, ""] = MonitorFault(
                "The correlator of condor-triage has gone quiet",
                f"No correlator has reported on any pool for {duration(quiet)}, so nothing is being diagnosed.",
                "See that `condor-triage correlate` or `watch` runs and that some pool sends to it, and read its log.",
                quiet,
            )
        for name, failure in shared.failures.items():
            failing = clock - max(failure.since, self._awake_since)
            if failure.refused or failing > DOWN_FOR:
                troubles[DESTINATION_FAILING, name] = MonitorFault(
                    f"condor-triage cannot deliver to {name}",
                    f"{name} {'refuses messages' if failure.refused else 'does not answer'}: {failure.reason}",
                    "Mend that, then run `condor-triage check --send-test`. What was not delivered is kept.",
                    max(failing, 0),
                    "warning",
                )
        return troubles

    def _over(self, incident: Incident) -> bool:
        """After a restart or a pause, not seeing a trouble yet is no proof that it has gone."""
        shared = self._shared
        if not shared.in_charge:
            return False
        if incident.kind == BUS_DOWN:
            return shared.bus_worked > self._awake_since
        if incident.kind == CORRELATOR_QUIET:
            return shared.correlator_heard >= self._listening_since
        return incident.subject not in shared.failures.keys() | shared.untried

    def _raise(self, kind: str, subject: str, trouble: MonitorFault, own: list[Incident], now: float) -> None:
        alike = [incident for incident in own if (incident.kind, incident.subject) == (kind, subject)]
        if any(incident.ended_at is None for incident in alike):
            return
        log.error("%s. %s", trouble.title, trouble.summary)
        for incident in alike:
            if incident.ended_at and now - incident.ended_at.timestamp() < SETTLE:
                self._revise(
                    incident, now, ended_at=None, summary=trouble.summary, occurrences=incident.occurrences + 1
                )
                return
        moment = datetime.fromtimestamp(now, UTC)
        incident = Incident(
            id=sha256(f"{kind}|{subject}|{self._host}|{now}".encode()).hexdigest()[:12],
            kind=kind,
            title=trouble.title,
            pool=self._pool,
            host=self._host,
            subject=subject,
            severity=trouble.severity,
            confidence="high",
            summary=trouble.summary,
            started_at=datetime.fromtimestamp(now - trouble.lasted, UTC),
            detected_at=moment,
            updated_at=moment,
            advice=[trouble.advice],
        )
        self._shared.add_own(incident, now)

    def _revise(self, incident: Incident, now: float, **changes: object) -> None:
        changes |= {"revision": incident.revision + 1, "updated_at": datetime.fromtimestamp(now, UTC)}
        self._shared.add_own(incident.model_copy(update=changes), now)
