"""Follows one log through its files, and decides when to cut a batch."""

import contextlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo

from condor_triage.logs.scanner import Scanner
from condor_triage.logs.stamps import Calendar
from condor_triage.logs.stream import BLOCK_BYTES, LogFile, LogStream
from condor_triage.messages.base import Observed
from condor_triage.messages.log_batch import LogName
from condor_triage.messages.observations import Gap
from condor_triage.shipper.rotation import CHECKSUM_BYTES, Checksum, Position, RotationOutcome, open_log

URGENT_EVERY = 1.0
SHORT_LIVED = ("starter", "failure_note")
"""Logs that are deleted as a matter of course."""


@dataclass
class ReadingContext:
    """What all the logs of a shipper are read with."""

    pool: str
    source: str
    host: str
    zone: tzinfo
    scanner: Scanner
    raw: bool = True


class LogFollower:
    """Whenever it returns records, `positions` has moved past them, and both must be stored together."""

    def __init__(self, path: str, name: LogName, positions: list[Position], reading: ReadingContext) -> None:
        self.path, self.name, self.positions = path, name, positions
        self.lost_track = True
        """Its files are not where it last saw them: it waits for a survey."""
        self.behind = False
        self._reading = reading
        self._held = b""
        """Read from the newest file, and not yet in a batch."""
        self._urgent = False
        self._last_cut = 0.0
        self._seen: tuple[int, int, int] | None = None

    def step(self, now: float, flush: bool) -> list[Observed]:
        """Reads at most one block. Raises OSError if a file cannot be read."""
        if self.lost_track:
            return []
        self.behind = False
        for position in self.positions:
            if position.path == self.path:
                return self._follow(position, now, flush)
            # A shadow may still write to a file that another has just rotated.
            if (position.unread or flush) and (data := self._read(position, 0)):
                self.behind = True
                return self._cut(position, data, now, final=len(data) < BLOCK_BYTES)[0]
            if self.lost_track:
                return []
        with contextlib.suppress(FileNotFoundError):
            self.lost_track = os.stat(self.path).st_size > 0  # the daemon has begun a new file
        return []

    def let_go(self, now: float) -> list[Observed]:
        """Before a survey: sends the whole lines that it holds, since their file may be gone."""
        held, self._held, self._seen, self.lost_track = self._held, b"", None, True
        return [record for each in self.positions if each.path == self.path for record in self._cut(each, held, now)[0]]

    def adopt(self, survey: RotationOutcome, now: float) -> list[Observed]:
        known, self.positions, self.lost_track = self.positions, survey.positions, False
        reading = self._reading
        gaps: list[Observed] = []
        for lost in survey.lost:
            if lost.unread or self.name.daemon not in SHORT_LIVED:
                since = self._time_before(lost, known) or lost.modified_ns // 10**9
                gaps.append(
                    Gap(
                        pool=reading.pool,
                        source=reading.source,
                        at=int(now),
                        host=reading.host,
                        log=self.name,
                        since=since,
                        until=max(since, self._next_stamp(lost, now)),
                        lost_bytes=lost.unread or None,
                        reason="the file was rotated away, emptied or deleted before it was read to its end",
                    )
                )
        return gaps

    def _follow(self, position: Position, now: float, flush: bool) -> list[Observed]:
        try:
            stat = os.stat(self.path)
        except FileNotFoundError:
            self.lost_track = True
            return []
        if (seen := (stat.st_ino, stat.st_size, stat.st_mtime_ns)) != self._seen or flush:
            looked_at = self._held.rfind(b"\n") + 1
            self._held += self._read(position, len(self._held))
            self.behind = len(self._held) >= BLOCK_BYTES
            self._seen = None if self.behind else seen
            if not (self._urgent or flush or self.behind):
                self._urgent = self._reading.scanner.is_urgent(self._held[looked_at:], self.name.daemon)
        if not (flush or self.behind or (self._urgent and abs(now - self._last_cut) >= URGENT_EVERY)):
            return []
        records, self._held = self._cut(position, self._held, now)
        if self._urgent:
            self._urgent, self._last_cut = False, now
        return records

    def _read(self, position: Position, held: int) -> bytes:
        try:
            descriptor = open_log(position.path)
        except FileNotFoundError:
            self.lost_track = True
            return b""
        try:
            start = position.stream.offset + held
            data = os.pread(descriptor, min(BLOCK_BYTES - held, max(0, os.fstat(descriptor).st_size - start)), start)
            stat = os.fstat(descriptor)
            # Checked after reading, so that bytes written after a truncation are never taken for a continuation.
            if stat.st_size < start or not position.fits(descriptor):
                self.lost_track = True
                return b""
        finally:
            os.close(descriptor)
        position.size, position.modified_ns = stat.st_size, stat.st_mtime_ns
        return data

    def _cut(self, position: Position, data: bytes, now: float, final: bool = False) -> tuple[list[Observed], bytes]:
        """Also returns the unfinished line."""
        if not data:
            return [], b""
        records: list[Observed] = []
        position.stream.time = self._time_before(position, self.positions)
        reading = self._reading
        file = LogFile(reading.pool, reading.source, reading.host, self.name, position.path, position.file_id)
        on_raw = records.append if reading.raw else None
        stream = LogStream(reading.scanner, file, reading.zone, position.stream, on_raw=on_raw)
        records += stream.feed(data, int(now))
        if final:
            records += stream.finish(int(now))
        if used := stream.state.offset - position.stream.offset:
            tail = data[max(0, used - CHECKSUM_BYTES) : used]
            position.tail, position.stream = Checksum.of(tail, stream.state.offset - len(tail)), stream.state
        return records, data[used:]

    @staticmethod
    def _time_before(position: Position, among: Sequence[Position]) -> int | None:
        """The time of the last line read from this file, or else from those before it."""
        earlier = among[: among.index(position) + 1]
        return next((each.stream.time for each in reversed(earlier) if each.stream.time is not None), None)

    def _next_stamp(self, lost: Position, now: float) -> int:
        """Where the log can be read again after a loss."""
        for position in self.positions:
            if not position.stream.offset and position.modified_ns >= lost.modified_ns:
                line = self._read(position, 0)[:CHECKSUM_BYTES].decode("latin-1")
                stamp = Calendar(self._reading.zone, int(now)).read(line)
                return stamp.time if stamp else int(now)
        return int(now)
