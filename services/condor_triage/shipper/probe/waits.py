"""Sums up, from look to look, how long processes have been held and where."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from typing import NamedTuple

from condor_triage.messages.probe import WINDOW, Wait
from condor_triage.shipper.probe.census import Member
from condor_triage.shipper.probe.filesystems import Filesystems, Place
from condor_triage.shipper.probe.looks import Held
from condor_triage.shipper.probe.users import Users

MAX_SWITCHES = 15
"""Per second. A process that sleeps and wakes more often is busy with a disk that answers."""
MAX_STEP = 5
"""Looks further apart say nothing about the time between them."""
MAX_FOLLOWED = 100
WORTH_TELLING = 5
MAX_NAMES = 10


class Stretch(NamedTuple):
    """Between two looks that both found the process held."""

    end: float
    seconds: float
    unbroken: float
    held: Held
    place: Place


@dataclass
class Track:
    looked: float
    held: Held | None
    unbroken: float = 0
    stretches: deque[Stretch] = field(default_factory=deque)


class Waits:
    def __init__(self, filesystems: Filesystems, users: Users) -> None:
        self._filesystems, self._users = filesystems, users
        self.tracks: dict[Member, Track] = {}

    @property
    def has_room(self) -> bool:
        return len(self.tracks) < MAX_FOLLOWED

    def add(self, looks: dict[Member, Held | None], now: float) -> None:
        for member, held in looks.items():
            if member in self.tracks:
                self._extend(member, held, now)
            elif held and (member.daemon != "shadow" or self.has_room):
                self.tracks[member] = Track(now, held)
        unplaced = False
        for member, track in list(self.tracks.items()):
            while track.stretches and not 0 <= now - track.stretches[0].end < WINDOW:
                track.stretches.popleft()
            if not (track.stretches or (track.held and track.looked == now)):
                del self.tracks[member]
            elif track.held and track.unbroken and track.looked == now:
                unplaced |= track.held.state != "stopped" and not track.stretches[-1].place.mount
        if unplaced:
            self._filesystems.time_mounts()

    def report(self, now: float) -> list[Wait]:
        groups: dict[tuple[str, str, bool, str], dict[Member, list[Stretch]]] = defaultdict(lambda: defaultdict(list))
        for member, track in self.tracks.items():
            for stretch in track.stretches:
                point = stretch.place.mount.point if stretch.place.mount else ""
                groups[member.daemon, member.instance, stretch.held.state == "stopped", point][member].append(stretch)
        waits = []
        for _, group in sorted(groups.items()):
            if telling := {member: each for member, each in group.items() if _seconds(each) >= WORTH_TELLING}:
                waits.append(self._wait(telling))
        self._filesystems.add_nfs_activity([wait.mount for wait in waits if wait.mount], now)
        return waits

    def _extend(self, member: Member, held: Held | None, now: float) -> None:
        track = self.tracks[member]
        before, step = track.held, now - track.looked
        track.held, track.looked = held, now
        if not (held and before and 0 < step <= MAX_STEP and held.switches - before.switches <= MAX_SWITCHES * step):
            track.unbroken = 0
            return
        # On average a wait began half a step before its first look, and ends half a step after its last.
        seconds = step if track.unbroken else step + min(step, 1)
        track.unbroken += seconds
        same = track.stretches and track.stretches[-1].held.path == held.path
        place = track.stretches[-1].place if same else self._filesystems.locate(member.pid, held.path)
        track.stretches.append(Stretch(now, seconds, track.unbroken, held, place))

    def _wait(self, group: dict[Member, list[Stretch]]) -> Wait:
        worst = max(group, key=lambda member: _seconds(group[member]))
        stretches = [stretch for each in group.values() for stretch in each]
        latest = group[worst][-1]
        paths: Counter[str] = Counter(stretch.place.path for stretch in stretches if stretch.place.path)
        if worst.daemon == "shadow":
            owners = Counter(each[-1].held.uid for each in group.values())
        else:
            owners = Counter(stretch.held.uid for stretch in stretches)
        state = "file" if any(stretch.held.state == "file" for stretch in stretches) else latest.held.state
        mounts = [latest.place.mount.model_copy()] if latest.place.mount else []
        if not mounts and state != "stopped":
            mounts = self._filesystems.unanswering()
        names = {self._users.name(uid): count for uid, count in owners.most_common(MAX_NAMES)}
        return Wait(
            daemon=worst.daemon,
            instance=worst.instance,
            state=state,
            since=int(min(stretch.end - stretch.seconds for stretch in stretches)),
            last=int(max(stretch.end for stretch in stretches)),
            seconds=min(WINDOW, round(_seconds(group[worst]))),
            spool_seconds=min(WINDOW, round(_seconds([each for each in group[worst] if each.place.in_spool]))),
            longest=round(max(stretch.unbroken for stretch in stretches)),
            processes=len(group),
            pid=worst.pid,
            call=latest.held.call,
            channel=latest.held.channel,
            paths=[path for path, _ in paths.most_common(MAX_NAMES)],
            owners={name: count for name, count in names.items() if name not in ("root", "condor")},
            mount=mounts[0] if mounts else None,
            other_mounts=[mount.point for mount in mounts[1:MAX_NAMES]],
        )


def _seconds(stretches: list[Stretch]) -> float:
    return sum(stretch.seconds for stretch in stretches)
