"""Keeps track of how far each host's logs go."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator

from condor_triage.analyze.reading import Outcome
from condor_triage.analyze.survey import Part
from condor_triage.diagnosis.timeline.series import END_OF_TIME
from condor_triage.logs import naming
from condor_triage.messages.coverage import LogCoverage
from condor_triage.messages.observations import Heartbeat


class Ends:
    def __init__(self, pool: str, parts: list[Part]) -> None:
        self._pool = pool
        self._unread = Counter(part.host for part in parts)
        self._files: dict[str, list[Outcome]] = defaultdict(list)
        self._finished: list[tuple[int, str]] = []

    def add(self, outcome: Outcome) -> None:
        host = outcome.file.host
        if outcome.file.lines:
            self._files[host].append(outcome)
        self._unread[host] -= 1
        if not self._unread[host] and host in self._files:
            heapq.heappush(self._finished, (max(map(_last, self._files[host])), host))

    def heartbeats(self, now: int, until: int = END_OF_TIME) -> Iterator[Heartbeat]:
        """Once for each host whose logs have ended by then.

        A host's logs were saved together, so one that ends before the others was silent from then on.
        """
        while self._finished and self._finished[0][0] <= until:
            through, host = heapq.heappop(self._finished)
            last_files = {outcome.log.name: outcome for outcome in sorted(self._files[host], key=_last)}
            logs = [outcome.log for outcome in last_files.values() if not outcome.continues]
            yield Heartbeat(
                pool=self._pool, source=f"files@{host}", at=max(now, through), host=host, logs=logs, through=through
            )

    def coverage(self) -> list[LogCoverage]:
        """The engine's own list lacks the logs that it has forgotten again."""
        logs: dict[tuple[str, str], list[Outcome]] = defaultdict(list)
        for host, outcomes in self._files.items():
            for outcome in outcomes:
                logs[host, naming.LOG_OF["starter"] if outcome.log.daemon == "starter" else outcome.log.name].append(
                    outcome
                )
        listed = [
            LogCoverage(
                host=host,
                name=name,
                daemon=files[0].log.daemon,
                lines=sum(outcome.file.lines for outcome in files),
                first=min(outcome.file.first or 0 for outcome in files),
                through=max(map(_last, files)),
            )
            for (host, name), files in logs.items()
        ]
        return sorted(listed, key=lambda log: (log.daemon in ("starter", "startd"), log.host, log.name))


def _last(outcome: Outcome) -> int:
    return outcome.file.last or 0
