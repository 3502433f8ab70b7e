"""A rule's window on the timeline."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.ledger import Ledger
from condor_triage.diagnosis.timeline.ad_history import AdHistory
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.timeline.pool import PollHistory, Timeline


def same_host(one: str, other: str) -> bool:
    """Syslog and folders often have the short name where ads have the full one."""
    one, other = one.lower(), other.lower()
    return one == other or one.startswith(f"{other}.") or other.startswith(f"{one}.")


@dataclass(slots=True)
class View:
    timeline: Timeline
    since: int
    """Look for trouble from here on. Read baselines, joins and excuses from earlier too: the cut is arbitrary."""
    thresholds: Mapping[str, float]
    previous: Sequence[Finding] = ()
    """What this rule last found in the window. One that it does not find again is withdrawn."""
    ledgers: Mapping[str, Ledger] = field(default_factory=dict)
    """What each rule has found. Only for listing what none accounts for: no diagnosis may build on another."""

    def logs(self, *daemons: str, host: str | None = None) -> list[Log]:
        """All logs if no daemon is named."""
        logs = self.timeline.logs.values() if host is None else self.timeline.logs_by_host.get(host, ())
        return [log for log in logs if not daemons or log.daemon in daemons]

    def beside(self, log: Log, daemon: str) -> Log | None:
        """Another daemon's log on the same host, of the same instance if there are several."""
        found = self.logs(daemon, host=log.host)
        return next((other for other in found if other.instance == log.instance), found[0] if found else None)

    def is_execute_node(self, host: str) -> bool:
        """By its logs, it runs jobs and is neither an access point nor a central manager."""
        serves = self.logs("schedd", "collector", "negotiator", host=host)
        return bool(self.logs("startd", "starter", host=host)) and not serves

    def ads(self, ad_type: str, host: str | None = None) -> list[AdHistory]:
        histories = self.timeline.ads.get(ad_type, {}).values()
        return [history for history in histories if host is None or same_host(history.host, host)]

    def polls(self, daemon: str) -> list[PollHistory]:
        return [history for history in self.timeline.polls.values() if history.daemon == daemon]

    def frozen_at(self, host: str, started: int) -> int:
        """The time before which to take a baseline, so that an open incident never becomes what is usual."""
        return min([started, *(old.started for old in self.previous if old.host == host and old.until >= started)])

    def is_lone_dump(self, ads: AdHistory) -> bool:
        """Saved input with one ad of this daemon: no trend can be seen, so its own recent figures must do."""
        return len(ads.samples) == 1 and not self.timeline.ticking

    def was_open(self, host: str, subject: str) -> bool:
        """For thresholds that are lower to stay open than to open."""
        return any(old.ended is None and (old.host, old.subject) == (host, subject) for old in self.previous)
