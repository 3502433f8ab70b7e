"""Names the mount on which a process waits, by the best evidence there is.

That is the file in its system call; or else the files that it had open; or else the mounts that do not answer.
"""

import contextlib
import math
import os
import posixpath
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from condor_triage.messages.probe import Mount
from condor_triage.shipper.probe import automounts
from condor_triage.shipper.probe.hang_guard import HangGuard
from condor_triage.shipper.probe.looks import LOCAL_CHANNEL, REMOTE_CHANNEL, Blocked
from condor_triage.shipper.probe.mounts import is_within, mount_of, parse_mounts, resolved
from condor_triage.shipper.probe.process_table import DaemonProcess
from condor_triage.shipper.probe.procfs import Proc

SLOW_ANSWER = 2
STILL_SLOW = 5
"""Seconds for which a slow answer counts, so that a mount that is well again is not blamed for the next stall."""
TIMED_PER_SERVER = 3
"""A server of home directories may have hundreds of mounts, and each that hangs keeps a thread."""
SPOOL_FILES = ("job_queue.log", "Accountantnew.log")
_parsed = lru_cache(maxsize=2)(parse_mounts)


class WaitLocation(NamedTuple):
    mounts: tuple[Mount, ...] = ()
    """Several if the evidence fits each of them."""
    path: str = ""
    open_file: str = ""
    in_spool: bool = False

    @property
    def points(self) -> tuple[str, ...]:
        return tuple(mount.point for mount in self.mounts)


class Filesystems:
    def __init__(self, proc: Proc, spool: Sequence[Path]) -> None:
        self._proc, self._spool = proc, [str(path) for path in spool]
        self._locating: HangGuard[tuple[int, str]] = HangGuard()
        self._listing: HangGuard[DaemonProcess] = HangGuard()
        self._timing: HangGuard[str] = HangGuard(patience=0.05)
        self._slow_answers: dict[str, tuple[float, float]] = {}
        """By mount point: how long it took, and when it came."""
        self._remote_files: dict[DaemonProcess, list[str]] = {}
        self._remote: list[Mount] = []
        self._ever_mounted: dict[str, Mount] = {}
        self.own_mounts()

    def own_mounts(self) -> list[Mount]:
        mounts = _parsed(self._proc.text("self", "mountinfo"))
        remote = {mount.point: mount for mount in mounts if mount.remote and mount.type != "autofs"}
        self._remote, self._ever_mounted = list(remote.values()), self._ever_mounted | remote
        return mounts

    def remember_open_files(self, processes: Collection[DaemonProcess]) -> None:
        """One that blocks as it closes a file, or exits, has by then let go of the descriptor."""
        if self._remote:
            for process, paths in self._listing.map(
                lambda process: self._proc.open_files(process.pid), processes
            ).items():
                if remote := [path for path in paths if mount_of(path, self._remote)]:
                    self._remote_files[process] = remote

    def forget_all_but(self, alive: Callable[[DaemonProcess], bool]) -> None:
        self._remote_files = {process: paths for process, paths in self._remote_files.items() if alive(process)}

    def locate(self, calls: Collection[tuple[int, str]]) -> dict[tuple[int, str], WaitLocation]:
        """Each path as its process sees it, which may have mounts of its own."""
        return self._locating.map(self._locate, calls)

    def infer(self, waiting: Mapping[DaemonProcess, Blocked]) -> dict[DaemonProcess, WaitLocation]:
        """For processes whose system call names no file."""
        files = {
            process: {
                mount.point: path for path in self._remote_files.get(process, ()) if (mount := self._holding(path))
            }
            for process, blocked in waiting.items()
            if not LOCAL_CHANNEL.match(blocked.channel)
        }
        if not files:
            return {}
        by_server = defaultdict(list)
        for mount in self._remote:
            by_server[mount.server or mount.source].append(mount.point)
        self.time_mounts(set().union(*files.values(), *(points[:TIMED_PER_SERVER] for points in by_server.values())))
        silent = [mount for mount in self._remote if self.unanswered(mount.point) is not None]
        return {process: self._likeliest(process, waiting[process], files[process], silent) for process in files}

    def time_mounts(self, points: Collection[str]) -> None:
        """Asks these remote filesystems for their size, unless the last question is still unanswered."""
        self._timing.map(self._time, [mount.point for mount in self._remote if mount.point in points])

    def unanswered(self, point: str) -> int | None:
        """For how long it has kept `time_mounts` waiting, if that is long."""
        now = time.monotonic()
        took, answered = self._slow_answers.get(point, (0, 0))
        took = max(now - self._timing.running.get(point, now), took if now - answered < STILL_SLOW else 0)
        return math.ceil(took) if took >= SLOW_ANSWER else None

    def _likeliest(
        self, process: DaemonProcess, blocked: Blocked, files: Mapping[str, str], silent: list[Mount]
    ) -> WaitLocation:
        mounts = [mount for mount in silent if mount.point in files]
        if not mounts and len(silent) > 1:
            with contextlib.suppress(OSError):
                working_in = self._holding(self._proc.link(process.pid, "cwd"))
                mounts = [mount for mount in silent if mount == working_in]
        mounts = mounts or silent
        if not mounts and REMOTE_CHANNEL.match(blocked.channel):
            mounts = [mount for mount in self._remote if mount.point in files]
        return WaitLocation(tuple(mounts), open_file=files.get(mounts[0].point, "") if mounts else "")

    def _holding(self, path: str) -> Mount | None:
        return mount_of(path, self._remote)

    def _locate(self, which: tuple[int, str]) -> WaitLocation:
        pid, path = which
        mounts = _parsed(self._proc.text(pid, "mountinfo"))

        def real(path: str) -> str:
            return resolved(path, mounts, lambda link: self._proc.link(pid, f"root{link}"))

        path = real(path)
        mount = mount_of(path, mounts)
        if mount and mount.type == "autofs":
            mount = self._awaited(pid, path, mount)
        in_spool = posixpath.basename(path).startswith(SPOOL_FILES) or any(
            is_within(path, real(each)) for each in self._spool
        )
        return WaitLocation((mount,) if mount else (), path, in_spool=in_spool)

    def _awaited(self, pid: int, path: str, trigger: Mount) -> Mount:
        # A map that is in LDAP or is a program cannot be read, but what it gave last time is as good.
        earlier = mount_of(path, [each for each in self._ever_mounted.values() if is_within(each.point, trigger.point)])
        return automounts.awaited(trigger, path, lambda file: self._proc.text(pid, f"root{file}")) or earlier or trigger

    def _time(self, point: str) -> None:
        began = time.monotonic()
        try:
            os.statvfs(point)
        finally:
            if (now := time.monotonic()) - began >= SLOW_ANSWER:
                self._slow_answers[point] = now - began, now
