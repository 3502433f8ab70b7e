"""Reads all the logs of a host into the spool."""

import logging
import os
from itertools import islice

from condor_triage.bus.interface import Outgoing
from condor_triage.bus.log_records import EventCap, outgoing
from condor_triage.config.shipper import ShipperSettings
from condor_triage.logs.naming import of_daemon
from condor_triage.logs.zones import offset_in_words
from condor_triage.messages.base import Model, Observed
from condor_triage.messages.log_batch import LogBatch, LogName
from condor_triage.messages.observations import SPOOL_REFUSES, STALLED, Gap, Heartbeat
from condor_triage.runtime.stage import Stage
from condor_triage.shipper.follower import LogFollower, ReadingContext
from condor_triage.shipper.listing import ListedLog, LogLister
from condor_triage.shipper.rotation import Position, survey
from condor_triage.shipper.spool import Spool
from condor_triage.shipper.stamp_zone import measured_zone

HEARTBEAT_EVERY = 10
STARTERS_EVERY = 2
"""An execute node has a log for every slot, so they are looked at less often."""
WRITE_DELAY = 1
"""A line is stamped a moment before it is written."""
STORE_BYTES = 2**20
MAX_UNREADABLE = 20
NOTE_PREFIX = b"log:"
log = logging.getLogger(__name__)


class StoredLog(Model):
    name: LogName
    positions: list[Position]


class LogReader:
    def __init__(
        self, lister: LogLister, reading: ReadingContext, spool: Spool, settings: ShipperSettings, stage: Stage
    ) -> None:
        self._lister, self._reading, self._spool, self._stage = lister, reading, spool, stage
        self._assumed_zone = reading.zone
        self._cap = EventCap(settings.max_events_per_second)
        self._followers: dict[str, LogFollower] = {}
        for note, value in spool.notes().items():
            if note.startswith(NOTE_PREFIX):
                path, stored = os.fsdecode(note.removeprefix(NOTE_PREFIX)), StoredLog.model_validate_json(value)
                if os.path.dirname(path) in lister.directories:
                    self._followers[path] = LogFollower(path, stored.name, stored.positions, reading)
        self._history = None if self._followers else int(settings.history)
        self._listed: dict[str, ListedLog] = {}
        self._version: list[int] = []
        self._problems: dict[str, str] = {}
        self._records: list[Outgoing] = []
        self._notes: dict[bytes, bytes | None] = {}
        self._paused = False
        self._last_starters = self.last_heartbeat = 0.0

    def step(self, now: float, stopping: bool = False) -> bool:
        """One pass over the logs. True if there is more to read at once."""
        self._paused = not self._store()
        if self._paused:
            return False  # the logs wait on disk; what is rotated away meanwhile becomes a gap
        flush = stopping or abs(now - self.last_heartbeat) >= HEARTBEAT_EVERY
        if starters := flush or abs(now - self._last_starters) >= STARTERS_EVERY:
            self._last_starters = now
        self._relist(now, flush)
        if flush:
            self._measure_zone()
        complete = True
        for follower in self._followers.values():
            if starters or follower.behind or follower.name.daemon != "starter":
                try:
                    self._add(follower, follower.step(now, flush))
                except OSError as error:
                    self._cannot_read(follower, error)
            if sum(len(record.value or b"") for record in self._records) >= STORE_BYTES:
                complete = self._store()
                if not complete:
                    break
        if flush and complete:
            self._records.append(outgoing(self._heartbeat(now, self._caught_up(), self._unreadable(), stopping)))
            self.last_heartbeat = now
        self._store()
        return any(follower.behind for follower in self._followers.values())

    def stalled(self, now: float) -> Heartbeat:
        """For another thread to send while `step` does not return: alive, but vouching for no log."""
        reason = STALLED
        if self._paused:
            reason = f"{SPOOL_REFUSES}: {self._spool.refusal}" if self._spool.refusal else "the spool is full"
        return self._heartbeat(now, [], dict.fromkeys(self._lister.directories, reason))

    def _heartbeat(
        self, now: float, logs: list[LogName], unreadable: dict[str, str], stopping: bool = False
    ) -> Heartbeat:
        return Heartbeat(
            pool=self._reading.pool,
            source=self._reading.source,
            at=int(now),
            host=self._reading.host,
            logs=logs,
            through=int(now) - WRITE_DELAY,
            interval=HEARTBEAT_EVERY,
            stopping=stopping,
            unreadable=unreadable,
            stamp_zone=""
            if self._reading.zone == self._assumed_zone
            else offset_in_words(self._reading.zone, int(now)),
        )

    def _unreadable(self) -> dict[str, str]:
        folders = self._lister.problems
        files = {path: why for path, why in self._problems.items() if os.path.dirname(path) not in folders}
        found = {path: why for path, why in sorted(files.items()) if path in self._followers} | folders
        if not (found or self._followers):
            return dict.fromkeys(self._lister.directories, "it holds no daemon's log")
        return dict(islice(found.items(), MAX_UNREADABLE))

    def _measure_zone(self) -> None:
        followed = {path: each.positions[-1].modified_ns for path, each in self._followers.items() if each.positions}
        zone = measured_zone(self._assumed_zone, sorted(followed, key=followed.__getitem__, reverse=True))
        if zone and zone != self._reading.zone:
            log.warning("the logs are stamped in %s, and are read so from now on", zone)
            self._reading.zone = zone

    def _caught_up(self) -> list[LogName]:
        """Starters count as one log, as they do for the rules."""
        names, behind = {}, set()
        for follower in self._followers.values():
            name = of_daemon("starter") if follower.name.daemon == "starter" else follower.name
            names[name.name] = name
            if follower.behind or follower.lost_track:
                behind.add(name.name)
        self._stage.gauge("logs_followed", len(self._followers))
        self._stage.gauge("unread_bytes", sum(each.unread for f in self._followers.values() for each in f.positions))
        return [name for title, name in sorted(names.items()) if title not in behind]

    def _relist(self, now: float, flush: bool) -> None:
        version = self._lister.version()
        astray = any(each.lost_track and path not in self._problems for path, each in self._followers.items())
        if not (flush or astray or version != self._version):
            return
        listed = self._lister.logs()
        for directory, problem in self._lister.problems.items():
            self._complain(directory, problem)
        for path in listed.keys() - self._followers.keys():
            self._followers[path] = LogFollower(path, listed[path].name, [], self._reading)
        surveys = {}
        for path, follower in self._followers.items():
            if not follower.lost_track and listed.get(path) == self._listed.get(path):
                continue
            self._add(follower, follower.let_go(now))
            try:
                if problem := self._lister.problems.get(os.path.dirname(path), ""):
                    self._problems[path] = problem  # it may come back as it was, so nothing is lost yet
                    continue
                files = listed[path].files if path in listed else {}
                surveys[path] = survey(path, files, follower.positions, now, self._history)
            except OSError as error:
                self._cannot_read(follower, error)
        # A survey that a rotation overtook could take a renamed file for a lost one.
        again = self._lister.logs() if surveys else listed
        for path, result in surveys.items():
            if again.get(path) == listed.get(path):
                follower = self._followers[path]
                changed = result.positions != follower.positions
                self._add(follower, follower.adopt(result, now), changed)
                self._problems.pop(path, None)
                if path not in listed:
                    del self._followers[path]
        self._listed, self._version, self._history = listed, version, None

    def _add(self, follower: LogFollower, messages: list[Observed], moved: bool = False) -> None:
        for message in messages:
            if isinstance(message, LogBatch):
                self._cap.apply(message)
                self._stage.count("lines", message.lines, daemon=message.log.daemon)
                if message.overflow:
                    self._stage.count("dropped", message.overflow, what="events over the cap")
            elif isinstance(message, Gap):
                self._stage.count("gaps")
                log.warning("%s: %s", follower.path, message.reason)
            self._records.append(outgoing(message))
        if messages or moved:
            stored = StoredLog(name=follower.name, positions=follower.positions)
            note = NOTE_PREFIX + os.fsencode(follower.path)
            self._notes[note] = stored.model_dump_json().encode() if follower.positions else None

    def _store(self) -> bool:
        """Whether more may be read. What the disk refuses is kept for the next try, and is sent only once stored."""
        if (self._records or self._notes) and not self._spool.put(self._records, self._notes):
            return False
        self._records, self._notes = [], {}
        return self._spool.fullness() < 1

    def _cannot_read(self, follower: LogFollower, error: OSError) -> None:
        follower.lost_track, follower.behind = True, False
        if not isinstance(error, FileNotFoundError):
            self._complain(follower.path, str(error.strerror))

    def _complain(self, path: str, problem: str) -> None:
        self._stage.count("read_failures")
        if self._problems.get(path) != problem:
            log.warning("cannot read %s: %s", path, problem)
        self._problems[path] = problem
