"""Sums up, from look to look, how long processes have been blocked and where."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from condor_triage.messages.probe import PER_JOB, WINDOW, Wait
from condor_triage.shipper.probe.filesystems import Filesystems, WaitLocation
from condor_triage.shipper.probe.looks import Blocked
from condor_triage.shipper.probe.nfs_statistics import NfsStatistics
from condor_triage.shipper.probe.process_table import DaemonProcess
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
    intervals: list[BlockedInterval] = field(default_factory=list)

    @property
    def current(self) -> BlockedInterval | None:
        return self.intervals[-1] if self.intervals and self.intervals[-1].end == self.looked else None


class Waits:
    def __init__(self, filesystems: Filesystems, nfs: NfsStatistics, users: Users) -> None:
        self._filesystems, self._nfs, self._users = filesystems, nfs, users
        self.histories: dict[DaemonProcess, ProcessHistory] = {}

    def last_seen(self, process: DaemonProcess) -> Blocked | None:
        return history.blocked if (history := self.histories.get(process)) else None

    def add(self, looks: Mapping[DaemonProcess, Blocked | None], now: float) -> None:
        """A process that is not among the looks, because its look came late, stays as it was."""
        intervals = {}
        for process, blocked in looks.items():
            if history := self.histories.get(process):
                _extend(history, process, blocked, now)
                if history.current and history.current.blocked.state != "stopped":
                    intervals[process] = history.current
            elif blocked:
                self.histories[process] = ProcessHistory(now, blocked)
        self._place(intervals)

    def report(self, now: float, alive: Callable[[DaemonProcess], bool]) -> list[Wait]:
        groups: dict[tuple[str, str, bool, tuple[str, ...]], dict[DaemonProcess, list[BlockedInterval]]] = defaultdict(
            dict
        )
        for process, history in list(self.histories.items()):
            history.intervals = [interval for interval in history.intervals if 0 <= now - interval.end < WINDOW]
            if not (history.intervals or (history.blocked and alive(process))):
                del self.histories[process]
            for interval in history.intervals:
                key = _name(process), process.instance, interval.blocked.state == "stopped", interval.place.points
                groups[key].setdefault(process, []).append(interval)
        self._nfs.read(now, all_well=not any(points for *_, points in groups))
        waits = []
        for _, group in sorted(groups.items()):
            if telling := {process: each for process, each in group.items() if _seconds(each, now) >= WORTH_TELLING}:
                waits.append(self._wait(telling, now))
        return waits

    def _place(self, intervals: Mapping[DaemonProcess, BlockedInterval]) -> None:
        filesystems = self._filesystems
        unplaced = {process: interval for process, interval in intervals.items() if not interval.place.path}
        located = filesystems.locate([(each.pid, path) for each in unplaced if (path := unplaced[each].blocked.path)])
        for process, interval in list(unplaced.items()):
            if place := located.get((process.pid, interval.blocked.path)):
                interval.place = place
                del unplaced[process]
        # A question to a FUSE server may hang beyond killing, so only NFS is asked for the mere evidence.
        mounts = (mount for interval in intervals.values() for mount in interval.place.mounts)
        filesystems.time_mounts({mount.point for mount in mounts if mount.type.startswith("nfs")})
        inferred = filesystems.infer({process: interval.blocked for process, interval in unplaced.items()})
        # A daemon that starts a program waits until its fork has opened that program's files.
        of_forks = {
            process.forked_from: interval.place for process, interval in intervals.items() if interval.place.path
        }
        for process, interval in unplaced.items():
            if (place := of_forks.get(process.pid) or inferred.get(process)) and place.mounts:
                # A mount that stalls later cannot be the reason for a wait that is already old.
                later = interval.end - interval.start > UNRELATED_AFTER and set() < {*interval.place.points} < {
                    *place.points
                }
                interval.place = interval.place if later else place

    def _wait(self, group: Mapping[DaemonProcess, list[BlockedInterval]], now: float) -> Wait:
        worst = max(group, key=lambda process: (bool(group[process][-1].place.path), _seconds(group[process], now)))
        intervals = [interval for each in group.values() for interval in each]
        latest = group[worst][-1]
        jobs = {
            (process.daemon in PER_JOB and process.forked_from) or process.pid: each for process, each in group.items()
        }
        owners: Counter[int] = Counter()
        if worst.is_one_of_many:
            owners.update(each[-1].blocked.uid for each in jobs.values())
        else:
            for interval in intervals:
                owners[interval.blocked.uid] += round(_seconds([interval], now))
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
            state="file" if any(interval.blocked.state == "file" for interval in intervals) else latest.blocked.state,
            since=int(min(interval.start for interval in intervals)),
            last=int(max(interval.end for interval in intervals)),
            seconds=max(round(_seconds(each, now)) for each in group.values()),
            spool_seconds=round(_seconds([interval for interval in group[worst] if interval.place.in_spool], now)),
            longest=round(max(interval.end - interval.unbroken_since for interval in intervals)),
            processes=len(jobs),
            pid=worst.pid,
            call=latest.blocked.call,
            channel=latest.blocked.channel,
            paths=_commonest(interval.place.path for interval in intervals),
            open_files=_commonest(interval.place.open_file for interval in intervals),
            owners=users,
            last_user="" if last_user in NO_USERS else last_user,
            mount=mounts[0] if mounts else None,
            other_mounts=list(latest.place.points[1:MAX_NAMES]),
        )


def _extend(history: ProcessHistory, process: DaemonProcess, blocked: Blocked | None, now: float) -> None:
    before, then, current = history.blocked, history.looked, history.current
    history.blocked, history.looked = blocked, now
    if not (blocked and before and now > then and _made_no_progress(process, before, blocked, now - then)):
        return
    if current and (current.blocked.path, current.blocked.state) == (blocked.path, blocked.state):
        current.end, current.blocked = now, blocked
    elif current:
        history.intervals.append(BlockedInterval(then, now, current.unbroken_since, blocked))
    else:
        if (
            history.intervals
            and then - history.intervals[-1].end > UNRELATED_AFTER
            and _seconds(history.intervals, now) < WORTH_TELLING
        ):
            history.intervals.clear()  # a moment's wait, which must not date this one
        # On average a wait began half a step before its first look, and ends half a step after its last.
        start = then - min(now - then, 1)
        history.intervals.append(BlockedInterval(start, now, start, blocked))


def _made_no_progress(process: DaemonProcess, before: Blocked, after: Blocked, seconds: float) -> bool:
    woke = after.switches - before.switches
    moving = process.is_one_of_many and after.bytes_moved - before.bytes_moved > MAX_BYTES * seconds
    return not woke or (seconds <= MAX_STEP and woke <= MAX_SWITCHES * seconds and not moving)


def _name(process: DaemonProcess) -> str:
    return f"{process.daemon}_worker" if process.forked_from and process.daemon not in PER_JOB else process.daemon


def _seconds(intervals: Iterable[BlockedInterval], now: float) -> float:
    return sum(max(0, interval.end - max(interval.start, now - WINDOW)) for interval in intervals)


def _commonest(paths: Iterable[str]) -> list[str]:
    return [path for path, _ in Counter(filter(None, paths)).most_common(MAX_NAMES)]
