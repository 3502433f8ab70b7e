"""Keeps track of which processes are HTCondor's daemons, its shadows, and its query tools."""

import contextlib
import os
import pwd
from collections import deque
from typing import NamedTuple

from condor_triage.shipper.probe.procfs import Proc
from condor_triage.shipper.probe.watchdog import Watchdog

# The kernel keeps 15 characters of a command's name.
DAEMONS = {
    f"condor_{daemon}"[:15]: daemon
    for daemon in ("master", "schedd", "collector", "negotiator", "startd", "shared_port", "shadow")
}
QUERY_TOOLS = ("condor_q", "condor_history")
PIDS_PER_LOOK = 2000
"""Listing /proc costs by its length, so a crowded host is listed less often."""
NEW_PER_LOOK = 1000


class Member(NamedTuple):
    pid: int
    started: int
    daemon: str
    instance: str


class Query(NamedTuple):
    uid: int
    parent: int


class Census:
    def __init__(self, proc: Proc) -> None:
        self.daemons: dict[int, Member] = {}
        self.shadows: dict[int, Member] = {}
        self._proc = proc
        self._watchdog: Watchdog[int] = Watchdog()
        self._listed: set[int] = set()
        self._new: deque[int] = deque()
        self._second_look: list[int] = []
        self._turns: deque[Member] = deque()
        self._looks_to_skip = 0
        # Anyone can call a process condor_schedd, and users run pools of their own.
        self._trusted = {0, os.geteuid()}
        with contextlib.suppress(KeyError):
            self._trusted.add(pwd.getpwnam("condor").pw_uid)

    def update(self, limit: int = NEW_PER_LOOK) -> list[Query]:
        """Returns the query tools that have started since the last call."""
        self._looks_to_skip -= 1
        if self._looks_to_skip < 0:
            pids = self._proc.pids()
            for pid in self._listed - pids:
                self.daemons.pop(pid, None)
                self.shadows.pop(pid, None)
            self._new += sorted(pids - self._listed)
            self._listed, self._looks_to_skip = pids, len(pids) // PIDS_PER_LOOK
            if len(self._turns) > 2 * len(pids):  # turns are not taken while many shadows are being followed
                self._turns = deque(self.shadows.values())
        batch = [self._new.popleft() for _ in range(min(len(self._new), limit))]
        found = self._watchdog.map(self._identify, [*self._second_look, *batch])
        # One caught between fork and exec still has its parent's name.
        self._second_look = [pid for pid in batch if found.get(pid) is None]
        for pid, member in found.items():
            if isinstance(member, Member) and member.daemon == "shadow":
                self.shadows[pid] = member
                self._turns.appendleft(member)
            elif isinstance(member, Member):
                self.daemons[pid] = member
        return [query for query in found.values() if isinstance(query, Query)]

    def next_shadows(self, count: int) -> list[Member]:
        """Each in its turn, new ones first: they often block as they open their job's log."""
        turns = [self._turns.popleft() for _ in range(min(count, len(self._turns)))]
        chosen = [shadow for shadow in turns if self.shadows.get(shadow.pid) is shadow]
        self._turns += chosen
        return chosen

    def forget(self, pid: int) -> None:
        """For a pid that now belongs to another process."""
        self.daemons.pop(pid, None)
        self.shadows.pop(pid, None)
        self._listed.discard(pid)

    def _identify(self, pid: int) -> Member | Query | None:
        proc = self._proc
        stat = proc.stat(pid)
        daemon = DAEMONS.get(stat.command)
        if daemon is None and stat.command not in QUERY_TOOLS:
            return None
        status = proc.status(pid)
        if status.nested:
            return None  # another container's HTCondor, whose logs these are not
        if daemon is None:
            return Query(status.real_uid, stat.parent)
        if status.real_uid not in self._trusted or (stat.parent and proc.stat(stat.parent).command == stat.command):
            return None  # a user's own, or a forked worker such as a file transfer
        arguments = proc.arguments(stat.parent if daemon == "shadow" and stat.parent else pid)
        instance = arguments[arguments.index("-local-name") + 1] if "-local-name" in arguments[:-1] else ""
        return Member(pid, stat.started, daemon, instance)
