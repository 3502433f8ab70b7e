"""Raises incidents about the monitor itself. They go straight to the destinations, not by way of the bus."""

import logging
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256

from condor_triage.config.notifier import NotifySettings
from condor_triage.diagnosis.evidence import duration
from condor_triage.messages.base import Message
from condor_triage.messages.control import OWN_KIND_PREFIX
from condor_triage.messages.incident import Incident, Severity
from condor_triage.notifier.board import Board
from condor_triage.notifier.bus_link import PROBE_KEY
from condor_triage.notifier.policy import SETTLE
from condor_triage.notifier.routing import BUS_DOWN, CORRELATOR_QUIET, DESTINATION_FAILING

DOWN_FOR = 600
"""Seconds for which a destination may be unavailable before the others are told."""
PROBES_PER_TIMEOUT = 4
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trouble:
    title: str
    summary: str
    advice: str
    lasted: float
    severity: Severity = "critical"


class Watchdog:
    def __init__(self, board: Board, settings: NotifySettings, pool: str, host: str) -> None:
        self._board, self._settings, self._pool, self._host = board, settings, pool, host
        self._started = self._listening_since = time.monotonic()
        self._probed = 0.0
        self.all_well = False

    def look(self, now: float, clock: float) -> None:
        """`clock` is monotonic, so that setting the time raises no alarm."""
        board = self._board
        with board.changed:
            if board.in_charge and clock - self._probed >= self._settings.bus_timeout / PROBES_PER_TIMEOUT:
                # A bus that is down can look merely idle. It works if this comes back, to those who stand by too.
                board.store(PROBE_KEY, Message())
                self._probed = clock
            troubles = self._troubles(now, clock)
            own = [seen.incident for seen in board.situation.incidents.values()]
            own = [incident for incident in own if incident.kind.startswith(OWN_KIND_PREFIX)]
            for incident in own:
                if not incident.ended_at and (incident.kind, incident.subject) not in troubles and self._over(incident):
                    log.info("over: %s", incident.title)
                    self._revise(incident, now, ended_at=datetime.fromtimestamp(now, UTC))
            for (kind, subject), trouble in troubles.items():
                self._raise(kind, subject, trouble, own, now)
            self.all_well = board.in_charge and not troubles and board.correlator_heard > 0

    def _troubles(self, now: float, clock: float) -> dict[tuple[str, str], Trouble]:
        board, settings, troubles = self._board, self._settings, {}
        down = clock - (board.bus_worked or self._started)
        if down > settings.bus_timeout / 2 or not board.caught_up:
            self._listening_since = clock
        if down > settings.bus_timeout:
            troubles[BUS_DOWN, ""] = Trouble(
                "condor-triage cannot use its bus",
                f"The bus has not worked for {duration(down)}, so new faults in the pools may go unreported."
                f" The last error: {board.bus_error or 'no answer'}",
                f"Run `condor-triage check` on {self._host}: it tests Kafka, or the disk under --state.",
                down,
            )
        if not board.in_charge:
            return troubles
        quiet = clock - max(board.correlator_heard, self._listening_since)
        if quiet > settings.correlator_timeout:
            troubles[CORRELATOR_QUIET, ""] = Trouble(
                "The correlator of condor-triage has gone quiet",
                f"No correlator has reported on any pool for {duration(quiet)}, so nothing is being diagnosed.",
                "See that `condor-triage correlate` or `watch` runs and that some pool sends to it, and read its log.",
                quiet,
            )
        for name, failure in board.failures.items():
            if failure.refused or now - failure.since > DOWN_FOR:
                troubles[DESTINATION_FAILING, name] = Trouble(
                    f"condor-triage cannot deliver to {name}",
                    f"{name} {'refuses messages' if failure.refused else 'does not answer'}: {failure.reason}",
                    "Mend that, then run `condor-triage check --send-test`. What was not delivered is kept.",
                    now - failure.since,
                    "warning",
                )
        return troubles

    def _over(self, incident: Incident) -> bool:
        """After a restart, not seeing a trouble yet is no proof that it has gone."""
        board = self._board
        if incident.kind == BUS_DOWN:
            return board.bus_worked > 0
        if incident.kind == CORRELATOR_QUIET:
            return board.in_charge and board.correlator_heard >= self._listening_since
        return board.in_charge and incident.subject not in board.failures.keys() | board.untried

    def _raise(self, kind: str, subject: str, trouble: Trouble, own: list[Incident], now: float) -> None:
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
        self._board.add_own(incident, now)

    def _revise(self, incident: Incident, now: float, **changes: object) -> None:
        changes |= {"revision": incident.revision + 1, "updated_at": datetime.fromtimestamp(now, UTC)}
        self._board.add_own(incident.model_copy(update=changes), now)
