"""What the daemons use, and what they are running out of."""

import os
from collections import deque
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from condor_triage.messages.probe import SHORT_OF_CPU, WINDOW, FullDisk, Load, Mount
from condor_triage.shipper.probe.hang_guard import HangGuard
from condor_triage.shipper.probe.mounts import mount_of
from condor_triage.shipper.probe.process_table import DaemonProcess
from condor_triage.shipper.probe.procfs import CLOCK_TICKS, Proc

NEARLY_ALL_DESCRIPTORS = 0.9
NO_ROOM = 256 * 2**10


class Resources:
    def __init__(self, proc: Proc, directories: Mapping[str, Path]) -> None:
        """`directories` is by HTCondor's setting, such as SPOOL."""
        self._proc, self._directories = proc, directories
        self._cpu_times: dict[DaemonProcess, deque[tuple[float, float]]] = {}
        self._cpu_waits: dict[DaemonProcess, list[tuple[float, float]]] = {}
        self._counting: HangGuard[DaemonProcess] = HangGuard()
        self._timing: HangGuard[DaemonProcess] = HangGuard()
        self._measuring: HangGuard[str] = HangGuard()

    def add(self, cpu_ticks: Mapping[DaemonProcess, int], now: float) -> None:
        self._cpu_times = {process: self._cpu_times.get(process, deque(maxlen=WINDOW)) for process in cpu_ticks}
        for process, ticks in cpu_ticks.items():
            self._cpu_times[process].append((now, ticks / CLOCK_TICKS))

    def loads(self, of_interest: Collection[str], now: float) -> list[Load]:
        """Of these daemons, and of any that is short of descriptors or of CPU."""
        self._time_cpu_waits(now)
        counted = self._counting.map(lambda process: self._proc.descriptors(process.pid), self._cpu_times)
        loads = []
        for process, history in self._cpu_times.items():
            used, limit = counted.get(process, (None, None))
            cpu_wait = _percent(self._cpu_waits[process]) if process in self._cpu_waits else 0
            short = cpu_wait >= SHORT_OF_CPU or (used and limit and used >= NEARLY_ALL_DESCRIPTORS * limit)
            if process.daemon in of_interest or short:
                loads.append(
                    Load(
                        daemon=process.daemon,
                        instance=process.instance,
                        cpu=_percent(history),
                        cpu_wait=cpu_wait,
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

    def _time_cpu_waits(self, now: float) -> None:
        schedds = [process for process in self._cpu_times if process.daemon == "schedd"]
        totals = self._timing.map(lambda process: self._proc.cpu_wait(process.pid), schedds)
        self._cpu_waits = {
            process: [*(each for each in self._cpu_waits.get(process, ()) if now - each[0] <= WINDOW), (now, total)]
            for process, total in totals.items()
        }

    def _measure(self, setting: str) -> tuple[str, os.statvfs_result]:
        return os.path.realpath(self._directories[setting]), os.statvfs(self._directories[setting])


def _percent(totals: Sequence[tuple[float, float]]) -> float:
    """How fast a running total of seconds grew."""
    (began, before), (ended, after) = totals[0], totals[-1]
    return round(100 * (after - before) / max(ended - began, 1), 1)
