"""Makes each agent a source that is expected to report, so that its death is told."""

import time
from collections.abc import Iterable

from condor_triage.bus.interface import Outgoing
from condor_triage.bus.log_records import outgoing
from condor_triage.diagnosis.timers import UPDATE_INTERVAL
from condor_triage.messages.observations import Heartbeat

IDLE_HOST_LOGS_EVERY = UPDATE_INTERVAL + 30
"""However idle a host is, its schedd logs each ad that it sends, and shared port its statistics as often. The rest is
the log agent's wait."""
REPEAT_AFTER = 60


class AgentHeartbeats:
    """They vouch for no log, since an idle one looks like an agent that is behind."""

    def __init__(self) -> None:
        self._sent: set[tuple[str, str]] = set()
        self._since = time.monotonic()

    def due(self, heard: Iterable[tuple[str, str]]) -> list[Outgoing]:
        """`heard` has the pool and host of lines that have just come."""
        if time.monotonic() - self._since > REPEAT_AFTER:
            self._sent, self._since = set(), time.monotonic()
        new, now = sorted(set(heard) - self._sent), int(time.time())
        self._sent.update(new)
        return [
            outgoing(
                Heartbeat(
                    pool=pool, source=f"receiver@{host}", host=host, at=now, through=now, interval=IDLE_HOST_LOGS_EVERY
                )
            )
            for pool, host in new
        ]
