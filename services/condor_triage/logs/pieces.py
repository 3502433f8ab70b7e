"""Scans the pieces of one file side by side in other processes.

What a piece needs of those before it is guessed from the last lines above it. A wrong guess, as in the hour that a
zone repeats, shows when the piece before is done, and that piece is then scanned again.
"""

import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from dataclasses import dataclass, replace
from functools import lru_cache

from condor_triage.logs.packing import pack, unpack
from condor_triage.logs.scanner import Scanner
from condor_triage.logs.stamps import Calendar
from condor_triage.logs.stream import BLOCK_BYTES, LogFile, LogStream, StreamState
from condor_triage.messages.log_batch import LogBatch

PIECES_AHEAD = 4
LINES_ABOVE_BYTES = 2048
Reread = Callable[[int, int], bytes]
"""So many bytes from an offset. It is pickled, and saves sending them."""


@dataclass(frozen=True)
class _Piece:
    file: LogFile
    calendar: Calendar
    signatures: bytes
    """Pickled once, and not for each piece."""
    offset: int
    size: int
    source: bytes | Reread
    above: bytes | StreamState

    def scan(self) -> tuple[StreamState, list[LogBatch], StreamState]:
        """With the states before and after. Lines are counted from the piece's start."""
        known = self.above if isinstance(self.above, StreamState) else None
        zone, near, day_first = self.calendar.zone, self.calendar.near, self.calendar.day_first
        scanner = _scanner(self.signatures)
        stream = LogStream(scanner, self.file, zone, known, near=near, day_first=day_first, max_bytes=None)
        if isinstance(self.above, bytes):
            stream.feed(self.above)
        stream.state.offset, stream.state.line = self.offset, 0
        before = stream.state.model_copy()
        data = self.source if isinstance(self.source, bytes) else self.source(self.offset, self.size)
        return before, stream.feed(data) + stream.finish(), stream.state


class PiecewiseStream:
    """Like a LogStream, but `feed` gives the batches of earlier bytes. They are the same with and without `workers`."""

    def __init__(self, stream: LogStream, workers: Executor | None, reread: Reread | None) -> None:
        """`stream` says how to read, and is kept up with what has been given out."""
        self._stream, self._workers, self._reread = stream, workers, reread
        self._under_way: deque[tuple[_Piece, Future[tuple[StreamState, list[bytes], StreamState]] | None]] = deque()
        self._offset = stream.state.offset
        self._above: bytes | StreamState = stream.state

    def feed(self, data: bytes, passed_over: int = 0) -> Iterator[LogBatch]:
        """What can be read again may be `passed_over`, up to some data with a line break in it."""
        stream, whole = self._stream, data.rfind(b"\n") + 1
        if not whole and len(stream.unfinished) + len(data) >= BLOCK_BYTES:
            whole = len(data)
        if whole:
            begun = stream.take_unfinished()
            source = self._reread or begun + data[:whole]
            size, signatures = len(begun) + passed_over + whole, _pickled(stream.scanner)
            piece = _Piece(stream.file, stream.calendar, signatures, self._offset, size, source, self._above)
            self._under_way.append((piece, self._workers.submit(_scan_and_pack, piece) if self._workers else None))
            self._offset += size
            self._above = data[max(whole - LINES_ABOVE_BYTES, 0) : whole].partition(b"\n")[2]
        stream.unfinished += data[whole:]
        return self._done(PIECES_AHEAD if self._workers else 0)

    def drain(self) -> Iterator[LogBatch]:
        """Afterwards the stream holds only the unfinished line."""
        return self._done(0)

    def _done(self, left: int) -> Iterator[LogBatch]:
        while len(self._under_way) > left:
            (piece, future), true = self._under_way.popleft(), self._stream.state
            if future:
                guess, packed, after = future.result()
                batches: Iterable[LogBatch] = map(unpack, packed)
            else:
                guess, batches, after = piece.scan()
            if guess.time != true.time or not guess.doubt.agrees_with(true.doubt, true.time or 0):
                _, batches, after = replace(piece, above=true).scan()
            lines_before = true.line or 0
            after.line = lines_before + (after.line or 0)
            self._stream.state = after
            for batch in batches:
                for events in batch.events.values():
                    for sample in events.samples:
                        sample.line = lines_before + (sample.line or 0)
                yield batch


def _scan_and_pack(piece: _Piece) -> tuple[StreamState, list[bytes], StreamState]:
    before, batches, after = piece.scan()
    return before, list(map(pack, batches)), after


@lru_cache(maxsize=1)
def _pickled(scanner: Scanner) -> bytes:
    return pickle.dumps(scanner.signatures)


@lru_cache(maxsize=1)
def _scanner(signatures: bytes) -> Scanner:
    return Scanner(pickle.loads(signatures))
