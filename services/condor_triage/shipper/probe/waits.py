"""Sums up, from look to look, how long processes have been blocked and where."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from condor_triage.messages.probe import PER_JOB, WINDOW, Wait
from condor_triage.shipper.probe.census import Member
from condor_triage.shipper.probe.filesystems import Filesystems, WaitLocation
from condor_triage.shipper.probe.looks import Blocked
from condor_triage.shipper.probe.nfs_statistics import NfsStatistics
from condor_triage.shipper.probe.users import Users

MAX_SWITCHES = 15
"""Per second. A process that sleeps and wakes more often is busy with a disk that answers."""
MAX_BYTES = 2**18
"""Per second. A file transfer that moves more is being throttled, not stalled."""
MAX_STEP = 15
"""Looks further apart say nothing about the time between them, unless the process has not run at all."""
WORTH_TELLING = 5
UNRELATED_AFTER = 10
MAX_NAMES = 10
NO_USERS = ("root", "condor")


@dataclass
class BlockedInterval:
    """A time in which every look found the process blocked, on one file."""

    start: float
    end: float
    unbroken_since: float
    blocked: Blocked
    place: WaitLocation = field(default_factory=WaitLocation)


@dataclass
class ProcessHistory:
    looked: float
    blocked: Blocked | None
    spells: list[BlockedInterval] = field(default_factory=list)

    @property
    def current(self) -> BlockedInterval | None:
        return self.spells[-1] if self.spells and self.spells[-1].end == self.looked else None


class Waits:
    def __init__(self, filesystems: Filesystems, nfs: NfsStatistics, users: Users) -> None:
        self._filesystems, self._nfs, self._users = filesystems, nfs, users
        self.tracks: dict[Member, ProcessHistory] = {}

    def last_seen(self, member: Member) -> Blocked | None:
        return track.blocked if (track := self.tracks.get(member)) else None

    def add(self, looks: Mapping[Member, Blocked | None], now: float) -> None:
        """A process that is not among the looks, because its look came late, stays as it was."""
        spells = {}
        for member, blocked in looks.items():
            if track := self.tracks.get(member):
                _extend(track, member, blocked, now)
                if track.current and track.current.blocked.state != "stopped":
                    spells[member] = track.current
            elif blocked:
                self.tracks[member] = ProcessHistory(now, blocked)
        self._place(spells)

    def report(self, now: float, alive: Callable[[Member], bool]) -> list[Wait]:
        groups: dict[tuple[str, str, bool, tuple[str, ...]], dict[Member, list[BlockedInterval]]] = defaultdict(dict)
        for member, track in list(self.tracks.items()):
            track.spells = [spell for spell in track.spells if 0 <= now - spell.end < WINDOW]
            if not (track.spells or (track.blocked and alive(member))):
                del self.tracks[member]
            for spell in track.spells:
                key = _name(member), member.instance, spell.blocked.state == "stopped", spell.place.points
                groups[key].setdefault(member, []).append(spell)
        self._nfs.read(now, all_well=not any(points for *_, points in groups))
        waits = []
        for _, group in sorted(groups.items()):
            if telling := {member: each for member, each in group.items() if _seconds(each, now) >= WORTH_TELLING}:
                waits.append(self._wait(telling, now))
        return waits

    def _place(self, spells: Mapping[Member, BlockedInterval]) -> None:
        filesystems = self._filesystems
        unplaced = {member: spell for member, spell in spells.items() if not spell.place.path}
        located = filesystems.locate([(each.pid, path) for each in unplaced if (path := unplaced[each].blocked.path)])
        for member, spell in list(unplaced.items()):
            if place := located.get((member.pid, spell.blocked.path)):
                spell.place = place
                del unplaced[member]
        # A question to a FUSE server may hang beyond killing, so only NFS is asked for the mere evidence.
        mounts = (mount for spell in spells.values() for mount in spell.place.mounts)
        filesystems.time_mounts({mount.point for mount in mounts if mount.type.startswith("nfs")})
        inferred = filesystems.infer({member: spell.blocked for member, spell in unplaced.items()})
        # A daemon that starts a program waits until its fork has opened that program's files.
        of_forks = {member.forked_from: spell.place for member, spell in spells.items() if spell.place.path}
        for member, spell in unplaced.items():
            if (place := of_forks.get(member.pid) or inferred.get(member)) and place.mounts:
                # A mount that stalls later cannot be the reason for a wait that is already old.
                later = spell.end - spell.start > UNRELATED_AFTER and set() < {*spell.place.points} < {*place.points}
                spell.place = spell.place if later else place

    def _wait(self, group: Mapping[Member, list[BlockedInterval]], now: float) -> Wait:
        worst = max(group, key=lambda member: (bool(group[member][-1].place.path), _seconds(group[member], now)))
        spells = [spell for each in group.values() for spell in each]
        latest = group[worst][-1]
        jobs = {(member.daemon in PER_JOB and member.forked_from) or member.pid: each for member, each in group.items()}
        owners: Counter[int] = Counter()
        if worst.is_one_of_many:
            owners.update(each[-1].blocked.uid for each in jobs.values())
        else:
            for spell in spells:
                owners[spell.blocked.uid] += round(_seconds([spell], now))
        names = {self._users.name(uid): count for uid, count in owners.most_common(MAX_NAMES)}
        users = {name: count for name, count in names.items() if name not in NO_USERS}
        closing = latest.blocked.call == "close" and not users
        last_user = self._users.with_own_group(latest.blocked.groups) if closing else ""
        mounts = [mount.model_copy() for mount in latest.place.mounts[:1]]
        for mount in mounts:
            mount.unanswered = self._filesystems.unanswered(mount.point) or 0
            mount.nfs = self._nfs.activity(mount.point)
        return Wait(
            daemon=_name(worst),
            instance=worst.instance,
            state="file" if any(spell.blocked.state == "file" for spell in spells) else latest.blocked.state,
            since=int(min(spell.start for spell in spells)),
            last=int(max(spell.end for spell in spells)),
            seconds=max(round(_seconds(each, now)) for each in group.values()),
            spool_seconds=round(_seconds([spell for spell in group[worst] if spell.place.in_spool], now)),
            longest=round(max(spell.end - spell.unbroken_since for spell in spells)),
            processes=len(jobs),
            pid=worst.pid,
            call=latest.blocked.call,
            channel=latest.blocked.channel,
            paths=_commonest(spell.place.path for spell in spells),
            open_files=_commonest(spell.place.open_file for spell in spells),
            owners=users,
            last_user="" if last_user in NO_USERS else last_user,
            mount=mounts[0] if mounts else None,
            other_mounts=list(latest.place.points[1:MAX_NAMES]),
        )


def _extend(track: ProcessHistory, member: Member, blocked: Blocked | None, now: float) -> None:
    before, then, current = track.blocked, track.looked, track.current
    track.blocked, track.looked = blocked, now
    if not (blocked and before and now > then and _made_no_progress(member, before, blocked, now - then)):
        return
    if current and (current.blocked.path, current.blocked.state) == (blocked.path, blocked.state):
        current.end, current.blocked = now, blocked
    elif current:
        track.spells.append(BlockedInterval(then, now, current.unbroken_since, blocked))
    else:
        if (
            track.spells
            and then - track.spells[-1].end > UNRELATED_AFTER
            and _seconds(track.spells, now) < WORTH_TELLING
        ):
            track.spells.clear()  # a moment's wait, which must not date this one
        # On average a wait began half a step before its first look, and ends half a step after its last.
        start = then - min(now - then, 1)
        track.spells.append(BlockedInterval(start, now, start, blocked))


def _made_no_progress(member: Member, before: Blocked, after: Blocked, seconds: float) -> bool:
    woke = after.switches - before.switches
    moving = member.is_one_of_many and after.bytes_moved - before.bytes_moved > MAX_BYTES * seconds
    return not woke or (seconds <= MAX_STEP and woke <= MAX_SWITCHES * seconds and not moving)


def _name(member: Member) -> str:
    return f"{member.daemon}_worker" if member.forked_from and member.daemon not in PER_JOB else member.daemon


def _seconds(spells: Iterable[BlockedInterval], now: float) -> float:
    return sum(max(0, spell.end - max(spell.start, now - WINDOW)) for spell in spells)


def _commonest(paths: Iterable[str]) -> list[str]:
    return [path for path, _ in Counter(filter(None, paths)).most_common(MAX_NAMES)]
