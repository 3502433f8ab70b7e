"""Finds out about the mounts on which daemons wait."""

import os
import posixpath
import time
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from condor_triage.messages.probe import WINDOW, Mount, NfsActivity
from condor_triage.shipper.probe.mounts import (
    NfsCounters,
    is_within,
    mount_of,
    parse_mounts,
    parse_nfs_counters,
    resolved,
)
from condor_triage.shipper.probe.procfs import Proc
from condor_triage.shipper.probe.watchdog import Watchdog

SLOW_ANSWER = 2
SPOOL_FILES = ("job_queue.log", "Accountantnew.log")
_parsed = lru_cache(maxsize=2)(parse_mounts)


class Place(NamedTuple):
    path: str = ""
    mount: Mount | None = None
    in_spool: bool = False


class Filesystems:
    def __init__(self, proc: Proc, spool: Sequence[Path]) -> None:
        self._proc, self._spool = proc, [str(path) for path in spool]
        self._locating: Watchdog[tuple[int, str]] = Watchdog()
        self._timing: Watchdog[str] = Watchdog(patience=0.05)
        self._slow: dict[str, tuple[float, float]] = {}
        """By mount point: how long an answer took, or has taken so far, and when that was."""
        self._nfs_before: dict[str, tuple[float, NfsCounters]] = {}

    def own_mounts(self) -> list[Mount]:
        return _parsed(self._proc.text("self", "mountinfo"))

    def locate(self, pid: int, path: str) -> Place:
        """As the process sees it, which may have mounts of its own."""
        return self._locating.map(self._locate, [(pid, path)]).get((pid, path), Place(path)) if path else Place()

    def time_mounts(self) -> None:
        """Asks each remote filesystem for its size, unless the last question is still unanswered."""
        remote = [mount for mount in self.own_mounts() if mount.remote and mount.type != "autofs"]
        self._timing.map(self._time, {mount.source: mount.point for mount in remote[::-1]}.values())
        for point, began in list(self._timing.running.items()):
            self._note(point, began)

    def unanswering(self) -> list[Mount]:
        """The mounts that were slow to answer `time_mounts` lately, the slowest first."""
        recent = {point: took for point, (took, at) in list(self._slow.items()) if time.monotonic() - at < WINDOW}
        slow = {mount.point: mount for mount in self.own_mounts() if mount.point in recent and mount.remote}
        mounts = [mount.model_copy(update={"unanswered": round(recent[point])}) for point, mount in slow.items()]
        return sorted(mounts, key=lambda mount: -mount.unanswered)

    def add_nfs_activity(self, mounts: Sequence[Mount], now: float) -> None:
        """Counts from the first call that named each mount."""
        nfs = [mount for mount in mounts if mount.type in ("nfs", "nfs4")]
        counters = parse_nfs_counters(self._proc.text("self", "mountstats")) if nfs else {}
        known, self._nfs_before = self._nfs_before, {}
        for mount in nfs:
            if after := counters.get(mount.point):
                began, before = self._nfs_before[mount.point] = known.get(mount.point, (now, after))
                done = after.operations - before.operations
                if now > began and done >= 0:
                    mount.nfs = NfsActivity(
                        seconds=round(now - began),
                        operations=done,
                        mean_ms=(after.milliseconds - before.milliseconds) // max(done, 1),
                        retransmissions=max(0, after.transmissions - before.transmissions - done),
                    )

    def _locate(self, which: tuple[int, str]) -> Place:
        pid, path = which
        mounts = _parsed(self._proc.text(pid, "mountinfo"))

        def real(path: str) -> str:
            return resolved(path, mounts, lambda link: self._proc.link(pid, f"root{link}"))

        path = real(path)
        in_spool = posixpath.basename(path).startswith(SPOOL_FILES)
        return Place(path, mount_of(path, mounts), in_spool or any(is_within(path, real(each)) for each in self._spool))

    def _time(self, point: str) -> None:
        began = time.monotonic()
        try:
            os.statvfs(point)
        finally:
            self._note(point, began)

    def _note(self, point: str, began: float) -> None:
        now = time.monotonic()
        if now - began >= SLOW_ANSWER:
            self._slow[point] = now - began, now
