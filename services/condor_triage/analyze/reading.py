"""Reads the files of one log."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from datetime import tzinfo
from itertools import repeat

from condor_triage.analyze import syslog
from condor_triage.analyze.files import DAMAGE, MAX_FILLER, NO_LOG_LINES, describe_damage, filler_in
from condor_triage.analyze.survey import Part
from condor_triage.logs.block import MAX_LINE, Block
from condor_triage.logs.pieces import PiecewiseStream
from condor_triage.logs.scanner import Scanner
from condor_triage.logs.signature import Signature
from condor_triage.logs.stream import BLOCK_BYTES, LogFile, LogStream, StreamState
from condor_triage.messages.base import MAX_RECORD_BYTES
from condor_triage.messages.log_batch import LogBatch, LogName
from condor_triage.messages.observations import Gap
from condor_triage.messages.raw import RawLines
from condor_triage.report.analysis import InputFile

LARGE_PIECE = 8 * (BLOCK_BYTES - MAX_LINE)  # so that whole lines make eight blocks of it
SMALL_PIECE = LARGE_PIECE // 16
PIECE_END = 2 * MAX_LINE
COMPRESSED_SMALLER = 8
"""A compressed file's pieces wait in memory, where a plain one's are read again."""
ROTATION_TAKES = 20
UNRELATED_AFTER = 3600
"""Two files of a log that are this far apart are taken to have another missing between them."""


@dataclass(frozen=True)
class Job:
    pool: str
    zone: tzinfo
    signatures: tuple[Signature, ...]
    with_raw: bool = False


@dataclass
class Outcome:
    """Comes after the last batch of a file."""

    file: InputFile
    log: LogName
    problem: str = ""
    continues: bool = False
    """The log goes on elsewhere, so the end of this file is no silence."""


Record = LogBatch | Gap | RawLines | Outcome | None
"""None says that scanning has begun, so that other logs can begin theirs before this one is waited for."""
Ranked = tuple[int, int, Record]
"""By time and then by the log's number."""


def read_log(
    parts: list[Part], number: int, large: bool, job: Job, scanner: Scanner, workers: Executor | None
) -> Iterator[Ranked]:
    reached = parts[0].first
    before: Outcome | None = None
    for part in parts:
        reader = _PartReader(part, job, scanner, before)
        size = (LARGE_PIECE if large else SMALL_PIECE) // (COMPRESSED_SMALLER if part.file.compressed else 1)
        for record in reader.records(size, workers):
            reached = max(reached, record.at) if record else reached
            yield reached, number, record
        yield reached, number, reader.outcome
        before = reader.outcome if reader.outcome.file.lines else before


class _PartReader:
    def __init__(self, part: Part, job: Job, scanner: Scanner, before: Outcome | None) -> None:
        self._part, self._before = part, before
        self._skipped: Counter[int] = Counter()
        self._raw: list[RawLines] = []
        self.outcome = Outcome(InputFile(path=part.file.path, content="log", host=part.host), part.log)
        identity = hashlib.sha256(f"{part.host} {part.log.name} {part.first_line} {part.file.path}".encode())
        self._stream = LogStream(
            scanner,
            LogFile(job.pool, f"files@{part.host}", part.host, part.log, part.file.path, identity.hexdigest()[:16]),
            job.zone,
            StreamState(time=before.file.last if before and part.follows_rotation else None),
            near=part.near,
            day_first=part.day_first,
            max_bytes=MAX_RECORD_BYTES if job.with_raw else None,
            on_raw=self._raw.append if job.with_raw else None,
        )
        self._in_pieces = not (part.repeats or job.with_raw)

    def records(self, piece_size: int, workers: Executor | None) -> Iterator[LogBatch | Gap | RawLines | None]:
        read, filler = self.outcome.file, 0
        for batch in self._batches(piece_size, workers):
            if batch is None:
                yield None
                continue
            if read.first is None:
                read.first = batch.first
                yield from self._gap_before(batch)
            read.lines += batch.lines
            read.last = batch.through
            self._restore_places(batch)
            yield batch
            while self._raw and self._raw[0].end <= batch.end:
                yield self._raw.pop(0)
            filler += filler_in(batch.end - batch.start, batch.lines)
            if filler > MAX_FILLER:
                self.outcome.problem, self.outcome.continues = NO_LOG_LINES, True
                break
        if self._part.repeats:
            read.note = "repeats another file in part" if read.lines else "repeats another file"
            read.content = "log" if read.lines else "skipped"
        read.note = self.outcome.problem or read.note

    def _batches(self, piece_size: int, workers: Executor | None) -> Iterator[LogBatch | None]:
        file, stream, end = self._part.file, self._stream, b""
        pieces = PiecewiseStream(stream, workers, None if file.compressed else file.stored)
        try:
            for passed_over, chunk in self._chunks(piece_size):
                end = (end + chunk[-300:])[-300:]
                if self._in_pieces:
                    batches: Iterable[LogBatch] = pieces.feed(chunk, passed_over)
                else:
                    batches = self._feed_new(chunk) if self._part.repeats else stream.feed(chunk)
                del chunk  # many of these generators wait at once
                yield None
                yield from batches
        except DAMAGE as error:
            self.outcome.problem = describe_damage(error)
        yield from pieces.drain()
        if stream.unfinished.strip():
            self.outcome.problem = self.outcome.problem or "ends in the middle of a line, so it may be cut off"
            if not self._repeated_lines(Block(stream.unfinished, stream.calendar, stream.state.time).run_times[0], 1):
                yield from stream.finish()
        self.outcome.continues = bool(self.outcome.problem) or b"Saving log file to" in end

    def _chunks(self, size: int) -> Iterator[tuple[int, bytes]]:
        """Each with the bytes passed over before it: of a piece that is read again, the end is enough to cut it."""
        file = self._part.file
        if file.compressed or not self._in_pieces:
            yield from zip(repeat(0), file.chunks(size))
            return
        for start in range(0, file.size, size):
            length = min(size, file.size - start)
            end = file.stored(start + max(length - PIECE_END, 0), min(length, PIECE_END))
            yield (max(length - PIECE_END, 0), end) if b"\n" in end else (0, file.stored(start, length))

    def _feed_new(self, chunk: bytes) -> list[LogBatch]:
        """Leaves out the lines that another file has."""
        stream, batches = self._stream, []
        data = stream.take_unfinished() + chunk
        whole = data.rfind(b"\n") + 1
        fed = 0
        if whole:
            block = Block(data[:whole], stream.calendar, stream.state.time)
            for run, time in enumerate(block.run_times):
                start, lines = block.run_starts[run], block.run_lines[run + 1] - block.run_lines[run]
                if repeated := self._repeated_lines(time, lines):
                    batches += stream.feed(data[fed:start])
                    fed = block.run_starts[run + 1]
                    for _ in range(lines - repeated):
                        fed = block.line_before(fed)
                    stream.skip(data[start:fed], time)
        return batches + stream.feed(data[fed:])

    def _repeated_lines(self, time: int, lines: int) -> int:
        """How many of the next lines, which have this time, another file has."""
        spans = [span for span in self._part.repeats if span.first <= time <= span.last]
        if not spans or any(time < span.last for span in spans):
            return lines if spans else 0
        repeated = min(lines, max(span.lines_in_last for span in spans) - self._skipped[time])
        self._skipped[time] += repeated
        return repeated

    def _gap_before(self, batch: LogBatch) -> Iterator[Gap]:
        before = self._before
        if before is None or (since := before.file.last) is None or batch.log.daemon == "starter":
            return
        # At a rotation, one file ends and the next begins within the same second.
        if batch.first - since >= (
            ROTATION_TAKES if before.continues or self._part.follows_rotation else UNRELATED_AFTER
        ):
            yield Gap(
                pool=batch.pool,
                source=batch.source,
                at=batch.at,
                host=batch.host,
                log=batch.log,
                since=since,
                until=batch.first,
                reason=f"no file covers the time between {before.file.path} and {batch.path}",
            )

    def _restore_places(self, batch: LogBatch) -> None:
        if self._part.places:
            for events in batch.events.values():
                for sample in events.samples:
                    sample.line, sample.offset = syslog.place_of(self._part.places, sample.line or 1)
