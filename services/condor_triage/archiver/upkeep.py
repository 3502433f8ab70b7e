"""Keeps the archive within its age and size, and in few files. It touches only files with names of ours."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from condor_triage.archiver import compaction
from condor_triage.archiver.archive import Archive
from condor_triage.archiver.layout import DAY, Folder, Segment, Stream, day_of

log = logging.getLogger(__name__)

BLOCK = 4096
SHRINK_TO = 0.9
SETTLED_AFTER = 2 * DAY
"""A day that has not changed for this long is not listed again, unless we add to it."""
COMPACT_FOR = 20
"""Seconds at a time, since the bus waits meanwhile."""


@dataclass
class DayUsage:
    size: int = 0
    modified: float = 0


def footprint(segments: Iterable[Segment]) -> int:
    return sum(-(-segment.size // BLOCK) * BLOCK for segment in segments)


class Upkeep:
    def __init__(self, archive: Archive, keep_days: int, max_size: int, beat: Callable[[], object]) -> None:
        self._archive, self._keep_days, self._max_size, self._beat = archive, keep_days, max_size, beat
        self._usage: dict[Folder, DayUsage] = {}
        self._untidy: set[Folder] = set()
        self.size = 0
        self.deleted = 0
        """Files, so far."""

    def survey(self, now: float) -> None:
        archive = self._archive
        known, self._usage, self.size = self._usage, {}, 0
        for stream in Stream:
            for pool in archive.pools(stream):
                for folder in archive.folders(stream, pool):
                    if folder in known and known[folder].modified < now - SETTLED_AFTER:
                        self._set(folder, known[folder])
                    else:
                        self._measure(folder, now)

    def added(self, segments: Iterable[Segment], now: float) -> None:
        for segment in segments:
            before = self._usage.get(segment.folder, DayUsage())
            self._set(segment.folder, DayUsage(before.size + footprint([segment]), now))

    def is_too_large(self) -> bool:
        return self.size > self._max_size

    def expire(self, now: float) -> None:
        """Age is counted twice: by the clock, and in the later days on which the archive was written.

        A clock that jumps, however far, adds one such day.
        """
        written = sorted({day_of(usage.modified) for usage in self._usage.values() if usage.modified <= now + DAY})
        outlived, oldest_kept = set(written[: -self._keep_days]), now - self._keep_days * DAY
        for folder, usage in sorted(self._usage.items()):
            # Logs that were loaded or shipped late are kept for as long as any others.
            old = not day_of(oldest_kept) <= folder.day <= day_of(now) and usage.modified < oldest_kept
            if old and day_of(usage.modified) in outlived:
                segments = self._archive.segments(folder)
                self._delete(segments)
                self._measure(folder, now)
                log.info("deleted %d files of %s, past archive.keep_days", len(segments), folder.key)
        if self.is_too_large():
            self._shrink(now)

    def compact(self, runs: Collection[str], now: float) -> bool:
        """Of the runs that are being written, only those that are the caller's. Returns whether it got through."""
        end = time.monotonic() + COMPACT_FOR
        for folder in sorted(self._untidy):
            for group in compaction.plan(self._archive.segments(folder), now):
                if time.monotonic() > end:
                    return False
                if group[0].run in runs:
                    compaction.join(self._archive, group)
                    self._beat()
            self._measure(folder, now)
        return True

    def _shrink(self, now: float) -> None:
        """Oldest first, and so that the records after any checkpoint that remains are complete."""
        target = self._max_size * SHRINK_TO
        days: dict[str, list[Folder]] = defaultdict(list)
        for folder, usage in self._usage.items():
            # What a wrong clock has dated in the future must not outlive everything else.
            days[min(folder.day, day_of(usage.modified))].append(folder)
        for day, folders in sorted(days.items()):
            segments = [segment for folder in folders for segment in self._measure(folder, now)]
            excess, doomed = self.size - target, []
            for segment in sorted(segments, key=_dispensability):
                if excess <= 0:
                    break
                doomed.append(segment)
                excess -= footprint([segment])
            self._delete(doomed)
            for folder in folders:
                self._measure(folder, now)
            if doomed:
                log.info("deleted %d files of %s to stay within %d MiB", len(doomed), day, self._max_size >> 20)
            if self.size <= target:
                return

    def _delete(self, segments: Iterable[Segment]) -> None:
        for segment in segments:
            self._archive.store.delete(segment.key)
            self.deleted += 1
            self._beat()

    def _measure(self, folder: Folder, now: float) -> list[Segment]:
        segments = self._archive.segments(folder)
        self._set(folder, DayUsage(footprint(segments), max((segment.modified for segment in segments), default=0)))
        self._untidy.discard(folder)
        if not segments:
            del self._usage[folder]
        elif folder.stream != Stream.CHECKPOINTS and any(compaction.plan(segments, now)):
            self._untidy.add(folder)
        self._beat()
        return segments

    def _set(self, folder: Folder, usage: DayUsage) -> None:
        self.size += usage.size - self._usage.get(folder, DayUsage()).size
        self._usage[folder] = usage


def _dispensability(segment: Segment) -> tuple[int, int, bool]:
    stream = segment.folder.stream
    rank = {Stream.RAW: 0, Stream.INCIDENTS: 2}.get(stream, 1)
    return rank, segment.until, stream != Stream.CHECKPOINTS
