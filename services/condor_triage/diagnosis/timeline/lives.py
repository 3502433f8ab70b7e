"""The table of daemons' lives: when each started, and how and at whose order it ended.

A host's rows are written when a line about them arrives, and kept until the next such line. They follow from the
timeline's events alone, so they are not stored. Rules read them through `joins.lives` and `joins.deaths`.
"""

from dataclasses import dataclass, field
from typing import Literal

from condor_triage.diagnosis.signatures import exits
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.messages.incident import Evidence
from condor_triage.messages.log_batch import LINE, STEPPED_BACK, LogBatch

SETTLE = 120
"""For this long after a start or an end, any line may change what it means."""
SIGN_NAMES = frozenset({STEPPED_BACK, *(signature.name for signature in exits.OF_LIVES)})

Order = Literal["condor_off", "condor_restart", "upgrade", "shutdown", "clock_jump", "policy", "unknown"]
"""`shutdown` is of HTCondor or of the whole host, as for a reboot; `policy` is DAEMON_SHUTDOWN."""


@dataclass(frozen=True)
class Start:
    host: str
    subject: str
    time: int
    version: str
    earlier_version: str
    """Both are empty where no banner tells."""


@dataclass(frozen=True)
class Stop:
    """A daemon was told to stop."""

    host: str
    subject: str
    asked: int
    exited: int | None
    """None until it is seen to exit. A peaceful stop waits for the jobs."""
    back: int | None
    """When it was started again."""
    order: Order
    evidence: tuple[Evidence, ...] = ()

    @property
    def daemon(self) -> str:
        return self.subject.partition("@")[0]


@dataclass(frozen=True)
class Death:
    """A daemon stopped without being told to."""

    host: str
    subject: str
    time: int
    how: str
    """Completes "The schedd ..."."""
    evidence: tuple[Evidence, ...]
    back: int | None
    """When it was started again."""
    reason: str = ""
    """Its last fatal error."""
    uncaught: bool = False
    """It aborted on a C++ exception."""
    seen_by_master: bool = False
    """Otherwise only its own log tells of it."""


@dataclass
class HostLives:
    """Each list is in time order, and None until a rule has asked for it."""

    last_sign: int
    starts: list[Start] | None = None
    stops: list[Stop] | None = None
    deaths: list[Death] | None = None


@dataclass
class Lives:
    hosts: dict[str, HostLives] = field(default_factory=dict)

    def of(self, host: str, logs: list[Log]) -> HostLives:
        if host not in self.hosts:
            own = (log for log in logs if log.daemon in exits.SERVICES)
            signs = (
                series.times[-1] for log in own for name in SIGN_NAMES & log.series.keys() if (series := log[name])
            )
            self.hosts[host] = HostLives(max(signs, default=0))
        return self.hosts[host]

    def expect(self, log: Log, batch: LogBatch | None = None) -> None:
        """Call before a log takes a batch or a heartbeat. Drops the host's rows if that can change them."""
        known = self.hosts.get(log.host)
        if known is None or log.daemon not in exits.SERVICES:
            return
        since = min([batch.first, *(log[LINE].times[-1:] or [0])]) if batch else log.through
        if since <= known.last_sign + SETTLE or (batch and not SIGN_NAMES.isdisjoint(batch.events)):
            del self.hosts[log.host]
