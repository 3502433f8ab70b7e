"""Records when each pool was watched, so that a report can tell a quiet night from one that nobody saw."""

from condor_triage.bus.interface import Outgoing, Topic
from condor_triage.bus.results import UNWATCHED_AFTER
from condor_triage.messages.control import WATCHED_PREFIX, Watched
from condor_triage.messages.coverage import Coverage
from condor_triage.oncall.pool_status import is_silent


class WatchedTimes:
    """One record for each unbroken time, rewritten as it grows. A crash loses the seconds since the last."""

    def __init__(self) -> None:
        self._latest: dict[str, Watched] = {}

    def extend(self, coverage: Coverage) -> list[Outgoing]:
        pool, now = coverage.pool, coverage.at
        working = [source for source in coverage.sources if not (source.problem or is_silent(source, now))]
        if not working or not (coverage.logs or coverage.polls > coverage.failed_polls):
            self._latest.pop(pool, None)
            return []
        last = self._latest.get(pool)
        since = last.since if last and 0 <= now - last.until <= UNWATCHED_AFTER else now
        self._latest[pool] = watched = Watched(pool=pool, since=since, until=now)
        return [Outgoing(Topic.CONTROL, f"{WATCHED_PREFIX}{pool}/{since}", watched.encode())]
