"""Looks at the queues of one pool's schedds: slowly, one at a time, and not at all while one is busy."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeVar

from condor_triage.collector import queue_queries
from condor_triage.collector.deadline import NoAnswer, NotAsked, within
from condor_triage.collector.queries import DaemonAddress, Schedd
from condor_triage.config.collector import CollectorSettings
from condor_triage.messages.queue import Queue
from condor_triage.messages.snapshot import Snapshot
from condor_triage.runtime.stage import Stage

log = logging.getLogger(__name__)
T = TypeVar("T")

SCHEDD_SHARE = 0.005
COLLECTOR_SHARE = 0.02
"""The most of a daemon's time that our questions about jobs take, counting our own part of each too."""
BUSY_DUTY_CYCLE = 0.9
SLOW_ANSWER = 2
PATIENCE = 12
"""A look may take this many timeouts."""
LONGEST_PAUSE = 3600
MAX_NAMES = 500
NEEDED = ("RecentDaemonCoreDutyCycle", "TotalJobAds")
"""Of the Scheduler ad."""


@dataclass
class WatchedSchedd:
    schedd: Schedd
    token_file: Path | None = None
    heard: float = 0
    at_ease: bool = False
    large: bool = False
    due: float = 0
    failures: int = 0
    looked_at: int = field(default_factory=lambda: int(time.time()))
    queue: Queue | None = None
    """Waits for the schedd's next snapshot."""


class QueuePoller:
    def __init__(
        self, pool: str, token_file: Path | None, settings: CollectorSettings, host: str, stage: Stage
    ) -> None:
        self._pool, self._token_file, self._settings, self._host, self._stage = pool, token_file, settings, host, stage
        self._watched: dict[str, WatchedSchedd] = {}
        self._names: set[str] = set()
        """The attributes of jobs that this pool's slots read."""
        self._due = 0.0

    def attach(self, schedd: Schedd, token_file: Path | None, snapshot: Snapshot) -> None:
        """Learns from a schedd's snapshot how it is doing, and adds its queue if there is a new one."""
        watched = self._watched.setdefault(schedd.name, WatchedSchedd(schedd))
        duty, jobs = (next((ad.attributes.get(name) for ad in snapshot.ads), None) for name in NEEDED)
        busy = isinstance(duty, float | int) and duty >= BUSY_DUTY_CYCLE
        watched.schedd, watched.token_file, watched.heard = schedd, token_file, time.monotonic()
        watched.at_ease = not (snapshot.error or busy) and (snapshot.seconds or 0) < SLOW_ANSWER
        watched.large = isinstance(jobs, int) and jobs >= queue_queries.MAX_ADS
        if not snapshot.error and (queue := watched.queue):
            snapshot.queue, watched.queue = queue, None

    def look(self, collector: str) -> None:
        """Does nothing unless a look is due."""
        start = time.monotonic()
        if not self._settings.queue_interval or start < self._due:
            return
        for name, watched in list(self._watched.items()):
            if start - watched.heard > LONGEST_PAUSE:
                del self._watched[name]
        began = int(time.time())
        texts = {name: text for name, watched in list(self._watched.items()) if (text := self._fetch(watched))}
        if not texts:
            return
        local = [name for name in texts if self._watched[name].schedd.host == self._host]
        question = partial(
            queue_queries.judged, DaemonAddress(collector, self._token_file), texts, self._names, local, began
        )
        outcome, seconds = self._ask(f"collector {collector}", question)
        queues, more = outcome or ({}, set())
        self._due = start + max(self._settings.queue_interval, seconds / COLLECTOR_SHARE)
        if more and len(self._names | more) <= MAX_NAMES:
            self._names |= more
            self._due = 0
            for name in texts:
                self._watched[name].due = 0
        for name, queue in queues.items():
            self._watched[name].queue, self._watched[name].looked_at = queue, began

    def _fetch(self, watched: WatchedSchedd) -> tuple[str, str] | None:
        start = time.monotonic()
        if start < watched.due or start - watched.heard > 3 * self._settings.interval:
            return None
        if not watched.at_ease:
            self._stage.count("queue_looks", pool=self._pool, outcome="put_off")
            return None
        schedd = DaemonAddress(watched.schedd.address, watched.token_file)
        question = partial(queue_queries.queue_text, schedd, self._names, watched.large, watched.looked_at)
        text, seconds = self._ask(f"schedd {watched.schedd.name}", question)
        watched.failures = 0 if text else min(watched.failures + 1, 12)
        backed_off = min(self._settings.queue_interval * 2**watched.failures, LONGEST_PAUSE)
        watched.due = start + max(backed_off, seconds / SCHEDD_SHARE) - 1
        return text

    def _ask(self, subject: str, question: Callable[[], T]) -> tuple[T | None, float]:
        try:
            answer, seconds = within(self._settings.timeout * PATIENCE, self._stage.stopping, question)
        except (NoAnswer, NotAsked) as failure:
            if not self._stage.stopping.is_set():
                self._stage.count("queue_looks", pool=self._pool, outcome="failed")
                log.warning("pool %s: %r: cannot look at the jobs: %s", self._pool, subject, failure.args[0])
            return None, failure.seconds if isinstance(failure, NoAnswer) else 0
        self._stage.count("queue_looks", pool=self._pool, outcome="ok")
        return answer, seconds
