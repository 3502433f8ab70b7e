"""Keeps track of which processes are HTCondor's daemons, their forked workers, and its query tools."""

import contextlib
import os
import pwd
from collections import deque
from typing import NamedTuple

from condor_triage.messages.probe import PER_JOB
from condor_triage.shipper.probe.hang_guard import HangGuard
from condor_triage.shipper.probe.procfs import Proc, Stat

SERVICES = ("master", "schedd", "collector", "negotiator", "startd", "shared_port", "credd", "job_router")
# The kernel keeps 15 characters of a command's name.
DAEMONS = {f"condor_{daemon}"[:15]: daemon for daemon in (*SERVICES, *PER_JOB)}
QUERY_TOOLS = ("condor_q", "condor_history")
PIDS_PER_LOOK = 2000
"""Listing /proc costs by its length, so a crowded host is listed less often."""
NEW_PER_LOOK = 1000
MAX_FORKS = 3


class DaemonProcess(NamedTuple):
    pid: int
    started: int
    daemon: str
    instance: str
    forked_from: int = 0
    """For a worker, such as a file transfer, the pid of the daemon that it works for."""

    @property
    def is_one_of_many(self) -> bool:
        return self.daemon in PER_JOB or bool(self.forked_from)

    def is_still(self, stat: Stat) -> bool:
        """A pid is used again, a fork runs another program, and a master outlives the one that it forked from."""
        orphaned = self.daemon == "master" and self.forked_from not in (0, stat.parent)
        return (stat.started, DAEMONS.get(stat.command)) == (self.started, self.daemon) and not orphaned


class QueryProcess(NamedTuple):
    uid: int
    parent: int


class ProcessTable:
    def __init__(self, proc: Proc) -> None:
        self.daemons: dict[int, DaemonProcess] = {}
        self.many: dict[int, DaemonProcess] = {}
        """Shadows, starters, DAGMan and forked workers."""
        self.newcomers: list[DaemonProcess] = []
        """Those that the last update found."""
        self._proc = proc
        self._guard: HangGuard[int] = HangGuard()
        self._listed: set[int] = set()
        self._new: deque[int] = deque()
        self._second_look: list[int] = []
        self._looks_to_skip = 0
        # Anyone can call a process condor_schedd, and users run pools of their own.
        self._trusted = {0, os.geteuid()}
        with contextlib.suppress(KeyError):
            self._trusted.add(pwd.getpwnam("condor").pw_uid)

    def __contains__(self, process: DaemonProcess) -> bool:
        return process in (self.many.get(process.pid), self.daemons.get(process.pid))

    @property
    def shadows(self) -> list[DaemonProcess]:
        return [process for process in self.many.values() if process.daemon == "shadow" and not process.forked_from]

    def update(self, limit: int = NEW_PER_LOOK) -> list[QueryProcess]:
        """Returns the query tools that have started since the last call."""
        self._looks_to_skip -= 1
        if self._looks_to_skip < 0:
            pids = self._proc.pids()
            for pid in self._listed - pids:
                self.forget(pid)
            self._new += sorted(pids - self._listed)
            self._listed, self._looks_to_skip = pids, len(pids) // PIDS_PER_LOOK
        batch = [self._new.popleft() for _ in range(min(len(self._new), limit))]
        asked = [pid for pid in (*self._second_look, *batch) if pid in self._listed]
        found = self._guard.map(self._identify, asked)
        # One caught between fork and exec still has its parent's name, and on a starved host an answer can be late.
        fresh = set(batch)
        self._second_look = [pid for pid in asked if pid not in found or (pid in fresh and _may_change(found[pid]))]
        self.newcomers = [process for process in found.values() if isinstance(process, DaemonProcess)]
        for process in self.newcomers:
            self.many.pop(process.pid, None)
            (self.many if process.is_one_of_many else self.daemons)[process.pid] = process
        return [query for query in found.values() if isinstance(query, QueryProcess)]

    def forget(self, pid: int) -> None:
        """If the pid is still in use, it is identified again."""
        self.daemons.pop(pid, None)
        self.many.pop(pid, None)
        self._listed.discard(pid)

    def _identify(self, pid: int) -> DaemonProcess | QueryProcess | None:
        with contextlib.suppress(OSError):
            stat = self._proc.stat(pid)
            if stat.command not in QUERY_TOOLS:
                return self._daemon_process(pid, stat, MAX_FORKS)
            if not (status := self._proc.status(pid)).nested:
                return QueryProcess(status.real_uid, stat.parent)
        return None

    def _daemon_process(self, pid: int, stat: Stat, ancestors: int) -> DaemonProcess | None:
        proc, daemon = self._proc, DAEMONS.get(stat.command)
        if daemon is None:
            return None
        parent_stat = proc.stat(stat.parent) if stat.parent else None
        forked = parent_stat is not None and parent_stat.command == stat.command
        if parent_stat and (forked or daemon == "dagman"):
            # These may run as the job's owner, so it is their parent that vouches for them.
            parent = self._daemon_process(stat.parent, parent_stat, ancestors - 1) if ancestors else None
            if parent is None or not (forked or parent.daemon == "schedd"):
                return None
            return DaemonProcess(
                pid, stat.started, daemon, parent.instance, (parent.forked_from or parent.pid) * forked
            )
        status = proc.status(pid)
        if status.nested or status.real_uid not in self._trusted:
            return None  # another container's HTCondor, whose logs these are not, or a user's own
        arguments = proc.arguments(stat.parent if daemon in PER_JOB and stat.parent else pid)
        instance = arguments[arguments.index("-local-name") + 1] if "-local-name" in arguments[:-1] else ""
        return DaemonProcess(pid, stat.started, daemon, instance)


def _may_change(found: DaemonProcess | QueryProcess | None) -> bool:
    return found is None or (isinstance(found, DaemonProcess) and bool(found.forked_from))
