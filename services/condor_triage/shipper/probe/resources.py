"""What the daemons use, and what they are running out of."""

import os
from collections import deque
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from condor_triage.messages.probe import WINDOW, FullDisk, Load, Mount
from condor_triage.shipper.probe.census import Member
from condor_triage.shipper.probe.mounts import mount_of
from condor_triage.shipper.probe.procfs import CLOCK_TICKS, Proc
from condor_triage.shipper.probe.watchdog import Watchdog

NEARLY_ALL_DESCRIPTORS = 0.9
NO_ROOM = 256 * 2**10


class Resources:
    def __init__(self, proc: Proc, directories: Mapping[str, Path]) -> None:
        """`directories` is by HTCondor's setting, such as SPOOL."""
        self._proc, self._directories = proc, directories
        self._ticks: dict[Member, deque[tuple[float, int]]] = {}
        self._counting: Watchdog[Member] = Watchdog()
        self._measuring: Watchdog[str] = Watchdog()

    def add(self, cpu_ticks: Mapping[Member, int], now: float) -> None:
        self._ticks = {member: self._ticks.get(member, deque(maxlen=WINDOW)) for member in cpu_ticks}
        for member, ticks in cpu_ticks.items():
            self._ticks[member].append((now, ticks))

    def loads(self, of_interest: Collection[str]) -> list[Load]:
        """Of these daemons, and of any that is short of descriptors."""
        counted = self._counting.map(lambda member: self._proc.descriptors(member.pid), self._ticks)
        loads = []
        for member, history in self._ticks.items():
            used, limit = counted.get(member, (None, None))
            if member.daemon in of_interest or (used and limit and used >= NEARLY_ALL_DESCRIPTORS * limit):
                (began, before), (now, after) = history[0], history[-1]
                cpu = round(100 * (after - before) / CLOCK_TICKS / max(now - began, 1), 1)
                loads.append(
                    Load(
                        daemon=member.daemon,
                        instance=member.instance,
                        cpu=cpu,
                        descriptors=used,
                        descriptor_limit=limit,
                    )
                )
        return loads

    def full_disks(self, mounts: Sequence[Mount]) -> list[FullDisk]:
        full = []
        for setting, (path, space) in self._measuring.map(self._measure, self._directories).items():
            # Daemons write as the condor user, so the blocks reserved for root do not count.
            free, inodes = space.f_bavail * space.f_frsize, space.f_favail if space.f_files else None
            if space.f_blocks and (free < NO_ROOM or inodes == 0):
                mount = mount_of(path, mounts)
                point = mount.point if mount else path
                full.append(FullDisk(setting=setting, path=path, mount=point, free_bytes=free, free_inodes=inodes))
        return full

    def _measure(self, setting: str) -> tuple[str, os.statvfs_result]:
        return os.path.realpath(self._directories[setting]), os.statvfs(self._directories[setting])
