"""Looks at the daemons once a second, and says when there is a sample worth sending."""

import sys
import time
from collections import deque
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from condor_triage.messages.probe import PER_JOB, ProbeSample
from condor_triage.shipper.probe.filesystems import Filesystems
from condor_triage.shipper.probe.hang_guard import HangGuard
from condor_triage.shipper.probe.looks import look
from condor_triage.shipper.probe.nfs_statistics import NfsStatistics
from condor_triage.shipper.probe.process_table import DaemonProcess, ProcessTable
from condor_triage.shipper.probe.procfs import Proc
from condor_triage.shipper.probe.queries import Queries
from condor_triage.shipper.probe.resources import Resources
from condor_triage.shipper.probe.syscalls import MACHINE, NUMBERS
from condor_triage.shipper.probe.turns import RoundRobin
from condor_triage.shipper.probe.users import Users
from condor_triage.shipper.probe.waits import Waits

LOOK_EVERY = 1.0
SHADOWS_PER_LOOK = 400
FOLLOWED_PER_LOOK = 200
LISTED_PER_LOOK = 30
SETTLED_AFTER = 3
NOTABLE_EVERY = 5
QUIET_EVERY = 60
WARM_UP = 8
"""No sample is sent sooner after a start, so that a restart does not look like the end of a stall."""
NEEDS_PRIVILEGES = (
    "without privileges the probe cannot see which file a daemon waits on, and can only time the network mounts;"
    " run the shipper as root, or with CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH"
)


class Sampler:
    def __init__(self, pool: str, source: str, host: str, directories: Mapping[str, Path], proc: Proc) -> None:
        """`directories` is by HTCondor's setting: LOG, SPOOL, EXECUTE and JOB_QUEUE_LOG's."""
        self._sample = partial(ProbeSample, pool=pool, source=source, host=host)
        self._proc = proc
        self.processes = ProcessTable(proc)
        users = Users()
        self._filesystems = Filesystems(proc, [path for name, path in directories.items() if name == "SPOOL"])
        self._waits = Waits(self._filesystems, NfsStatistics(proc), users)
        self._queries = Queries(proc, users)
        self._resources = Resources(proc, directories)
        self._guard: HangGuard[DaemonProcess] = HangGuard()
        self._idle = RoundRobin(self.processes.__contains__)
        self._followed = RoundRobin(lambda process: process in self.processes and bool(self._waits.last_seen(process)))
        self._to_list = RoundRobin(self.processes.__contains__)
        self._just_started: deque[list[DaemonProcess]] = deque(maxlen=SETTLED_AFTER)
        self._looks = 0
        self._sent: ProbeSample | None = None

    def step(self, now: float) -> ProbeSample | None:
        self._look(now)
        self._looks += 1
        if self._looks < WARM_UP or (self._looks - WARM_UP) % NOTABLE_EVERY:
            return None
        sample, sent = self._take(now), self._sent
        if sent and not (sample.notable() or sent.notable() or abs(sample.at - sent.at) >= QUIET_EVERY):
            return None
        self._sent = sample
        return sample

    def once(self, seconds: int) -> ProbeSample:
        """Looks for so long, and sums up. No stalled mount can hold it up for more than a moment."""
        self.processes.update(limit=sys.maxsize)
        self._idle.add(self.processes.many.values())
        for _ in range(seconds):
            self.step(time.time())
            time.sleep(LOOK_EVERY)
        self._look(time.time())
        return self._take(time.time())

    def sees_blocked(self) -> bool:
        """Whether the last look found any process kept from its work, however briefly."""
        return any(map(self._waits.last_seen, self._waits.histories))

    def blind(self) -> str:
        """What keeps it from seeing the file on which a daemon waits."""
        if MACHINE not in NUMBERS:
            return f"the probe does not know the system calls of {MACHINE}, and can only time the network mounts"
        allowed = self._guard.map(self._may_look_into, self.processes.daemons.values())
        return "" if all(allowed.values()) else NEEDS_PRIVILEGES

    def _look(self, now: float) -> None:
        processes, waits = self.processes, self._waits
        # A moment after its start a shadow has opened its job's event log.
        self._filesystems.remember_open_files(self._to_list.take(LISTED_PER_LOOK))
        self._just_started.append([process for process in processes.newcomers if process.daemon in PER_JOB])
        self._to_list.add(self._just_started[0])
        self._queries.add(processes.update(), now)
        self._idle.add(process for process in processes.newcomers if process.is_one_of_many)
        followed = self._followed.take(FOLLOWED_PER_LOOK)
        in_turn = dict.fromkeys([*processes.daemons.values(), *followed, *self._idle.take(SHADOWS_PER_LOOK)])
        looks = self._guard.map(lambda process: look(self._proc, process, waits.last_seen(process)), in_turn)
        for process, seen in list(looks.items()):
            if seen and not process.is_still(seen.stat):
                del looks[process]
                processes.forget(process.pid)
        blocked = {process: seen.blocked if seen else None for process, seen in looks.items()}
        self._followed.add(each for each in blocked if blocked[each] and not waits.last_seen(each))
        waits.add(blocked, now)
        ticks = {process: seen.stat.cpu_ticks for process in processes.daemons.values() if (seen := looks.get(process))}
        self._resources.add(ticks, now)

    def _may_look_into(self, process: DaemonProcess) -> bool:
        try:
            return bool(self._proc.read(process.pid, "syscall"))
        except PermissionError:
            return False

    def _take(self, now: float) -> ProbeSample:
        daemons = sorted({process.daemon for process in self.processes.daemons.values()})
        waits = self._waits.report(now, self.processes.__contains__)
        self._filesystems.forget_all_but(self.processes.__contains__)
        queriers = self._queries.report() if "schedd" in daemons else []
        return self._sample(
            at=int(now),
            daemons=daemons,
            looks=self._looks,
            blind=self.blind(),
            waits=waits,
            queriers=queriers,
            loads=self._resources.loads({*(wait.daemon for wait in waits), *(["schedd"] if queriers else [])}, now),
            full_disks=self._resources.full_disks(self._filesystems.own_mounts()),
        )
