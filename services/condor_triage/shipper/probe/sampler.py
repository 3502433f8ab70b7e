"""Looks at the daemons once a second, and says when there is a sample worth sending."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from condor_triage.messages.probe import ProbeSample
from condor_triage.shipper.probe.census import Census, Member
from condor_triage.shipper.probe.filesystems import Filesystems
from condor_triage.shipper.probe.looks import look
from condor_triage.shipper.probe.procfs import Proc
from condor_triage.shipper.probe.queries import Queries
from condor_triage.shipper.probe.resources import Resources
from condor_triage.shipper.probe.syscalls import MACHINE, NUMBERS
from condor_triage.shipper.probe.users import Users
from condor_triage.shipper.probe.waits import Waits
from condor_triage.shipper.probe.watchdog import Watchdog

LOOK_EVERY = 1.0
SHADOWS_PER_LOOK = 400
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
        self.census = Census(proc)
        users = Users()
        self._filesystems = Filesystems(proc, [path for name, path in directories.items() if name == "SPOOL"])
        self._waits = Waits(self._filesystems, users)
        self._queries = Queries(proc, users)
        self._resources = Resources(proc, directories)
        self._watchdog: Watchdog[Member] = Watchdog()
        self._looks = 0
        self._sent: ProbeSample | None = None

    def step(self, now: float) -> ProbeSample | None:
        census = self.census
        self._queries.add(census.update(), now)
        shadows = census.next_shadows(SHADOWS_PER_LOOK) if self._waits.has_room else []
        members = dict.fromkeys([*census.daemons.values(), *self._waits.tracks, *shadows])
        looks = self._watchdog.map(partial(look, self._proc), members)
        for member, seen in list(looks.items()):
            if seen and seen.stat.started != member.started:
                del looks[member]
                if member in (census.daemons.get(member.pid), census.shadows.get(member.pid)):
                    census.forget(member.pid)
        self._waits.add({member: seen.held if seen else None for member, seen in looks.items()}, now)
        ticks = {member: seen.stat.cpu_ticks for member in census.daemons.values() if (seen := looks.get(member))}
        self._resources.add(ticks, now)
        self._looks += 1
        if self._looks < WARM_UP or (self._looks - WARM_UP) % NOTABLE_EVERY:
            return None
        sample, sent = self._take(now), self._sent
        if sent and not (sample.notable() or sent.notable() or abs(sample.at - sent.at) >= QUIET_EVERY):
            return None
        self._sent = sample
        return sample

    def blind(self) -> str:
        """What keeps it from seeing the file on which a daemon waits."""
        if MACHINE not in NUMBERS:
            return f"the probe does not know the system calls of {MACHINE}, and can only time the network mounts"
        allowed = self._watchdog.map(self._may_look_into, self.census.daemons.values())
        return "" if all(allowed.values()) else NEEDS_PRIVILEGES

    def _may_look_into(self, member: Member) -> bool:
        try:
            return bool(self._proc.read(member.pid, "syscall"))
        except PermissionError:
            return False

    def _take(self, now: float) -> ProbeSample:
        daemons = sorted({member.daemon for member in self.census.daemons.values()})
        waits = self._waits.report(now)
        queriers = self._queries.report() if "schedd" in daemons else []
        return self._sample(
            at=int(now),
            daemons=daemons,
            blind=self.blind(),
            waits=waits,
            queriers=queriers,
            loads=self._resources.loads({*(wait.daemon for wait in waits), *(["schedd"] if queriers else [])}),
            full_disks=self._resources.full_disks(self._filesystems.own_mounts()),
        )
