"""The room on the filesystems that hold HTCondor's directories."""

import os
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from condor_triage.messages.host_report import Headroom, Resource
from condor_triage.messages.probe import Mount
from condor_triage.shipper.probe.hang_guard import HangGuard
from condor_triage.shipper.probe.mounts import mount_of, parse_mounts, resolved
from condor_triage.shipper.probe.procfs import Proc
from condor_triage.shipper.probe.users import Users
from condor_triage.shipper.reports import growth

WORTH_A_WALK = 0.02
"""The share of the free room that must have gone since the last walk."""
EXPLAINS = 0.25
"""Less of what went than this is not named: the rest of the filesystem is not walked, and may hold the culprit."""


class Disks:
    def __init__(self, proc: Proc) -> None:
        self._proc, self._users = proc, Users()
        self._guard: HangGuard[str] = HangGuard(patience=growth.MAX_SECONDS + 1)
        self._free_at_walk: dict[tuple[str, Resource], int] = {}
        self._baselines: dict[tuple[str, Resource], growth.EarlierWalk] = {}

    def headroom(self, directories: Mapping[str, Path], now: float) -> list[Headroom]:
        """A filesystem that does not answer is left out."""
        mounts = parse_mounts(self._proc.text("self", "mountinfo"))
        held: dict[str, dict[str, str]] = defaultdict(dict)
        for setting, directory in directories.items():
            path = resolved(str(directory), mounts, os.readlink)
            if mount := mount_of(path, mounts):
                held[mount.point][setting] = path
        measured = self._guard.map(lambda point: self._measure(point, held[point], mounts, now), held)
        return [headroom for each in measured.values() for headroom in each]

    def _measure(self, point: str, directories: dict[str, str], mounts: list[Mount], now: float) -> list[Headroom]:
        room = os.statvfs(next(iter(directories.values())))
        # Daemons write as the condor user, so what is reserved for root does not count.
        amounts: dict[Resource, tuple[int, int]] = {
            "space": ((room.f_blocks - room.f_bfree) * room.f_frsize, room.f_bavail * room.f_frsize),
            "inodes": (room.f_files - room.f_ffree, room.f_favail),
        }
        found = [
            Headroom(resource=resource, of=point, limit=used + free, free=free, directories=directories)
            for resource, (used, free) in amounts.items()
            if used + free > 0
        ]
        if not any(mount.remote for mount in mounts if mount.point == point):
            for headroom in found:
                self._add_growth(headroom, {mount.point for mount in mounts}, now)
        return found

    def _add_growth(self, headroom: Headroom, mount_points: set[str], now: float) -> None:
        key = headroom.of, headroom.resource
        gone = self._free_at_walk.setdefault(key, headroom.free) - headroom.free
        if gone < 0:
            self._free_at_walk[key] = headroom.free
        if gone <= WORTH_A_WALK * headroom.free:
            return
        seen, since = growth.entries(set(headroom.directories.values()), mount_points), self._baselines.get(key)
        grown, self._baselines[key] = growth.compare(seen, since, now, headroom.resource, self._users.name)
        headroom.growing = [item for item in grown if item.amount >= EXPLAINS * gone]
        self._free_at_walk[key] = headroom.free
