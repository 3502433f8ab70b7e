"""Scans the pieces of one file side by side in other processes.

What a piece needs of those before it is guessed from the last lines above it. A wrong guess, as in the hour that a
zone repeats, shows when the piece before is done, and the blocks that it misled are then scanned again.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from typing import NamedTuple

from condor_triage.logs.packing import pack, unpack
from condor_triage.logs.scanner import Scanner
from condor_triage.logs.signature import Signature
from condor_triage.logs.stamps import Calendar
from condor_triage.logs.stream import BLOCK_BYTES, LogFile, LogStream, StreamState, block_end
from condor_triage.messages.log_batch import LogBatch

PIECES_AHEAD = 5
"""Enough to keep the workers busy while the engine judges a storm."""
HELD_AHEAD = 2
"""Of pieces that cannot be read again, and so wait in memory."""
LINES_ABOVE_BYTES = 8192
Reread = Callable[[int, int], bytes]
"""So many bytes from an offset. It is pickled, and saves sending them."""
_Packed = tuple[StreamState, list[bytes], StreamState]
_workers_scanner: Scanner


class _Scanned(NamedTuple):
    """One block."""

    before: StreamState
    batches: Iterable[LogBatch]
    after: StreamState


@dataclass(frozen=True)
class _Piece:
    file: LogFile
    calendar: Calendar
    start: int
    size: int
    source: bytes | Reread
    above: bytes | StreamState

    def scan(self, scanner: Scanner) -> Iterator[_Scanned]:
        if isinstance(self.above, StreamState):
            state = self.above
        else:
            (guess := self._stream(scanner, None)).feed(self.above)
            state = guess.state.model_copy(update={"offset": self.start})
        data = self.read()
        while state.offset < self.start + len(data):
            yield (block := self.scan_block(scanner, data, state))
            state = block.after

    def read(self) -> bytes:
        """Whole. Read block by block, a storm takes a sixth more CPU, in page faults."""
        return self.source if isinstance(self.source, bytes) else self.source(self.start, self.size)

    def scan_block(self, scanner: Scanner, data: bytes, before: StreamState) -> _Scanned:
        stream, start = self._stream(scanner, before), before.offset - self.start
        batches = stream.feed(data[start : block_end(data, start) or None]) + stream.finish()
        return _Scanned(before, batches, stream.state)

    def _stream(self, scanner: Scanner, state: StreamState | None) -> LogStream:
        zone, near, day_first = self.calendar.zone, self.calendar.near, self.calendar.day_first
        return LogStream(scanner, self.file, zone, state, near=near, day_first=day_first, max_bytes=None)


class PiecewiseStream:
    """Like a LogStream, but `feed` gives the batches of earlier bytes. They are the same with and without `workers`."""

    def __init__(self, stream: LogStream, workers: Executor | None, reread: Reread | None) -> None:
        """`stream` says how to read, and is kept up with what has been given out. See `prepare_worker`."""
        self._stream, self._workers, self._reread = stream, workers, reread
        self._under_way: deque[tuple[_Piece, Future[list[_Packed]] | None]] = deque()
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
            size = len(begun) + passed_over + whole
            piece = _Piece(stream.file, stream.calendar, self._offset, size, source, self._above)
            self._under_way.append((piece, self._workers.submit(_scan_and_pack, piece) if self._workers else None))
            self._offset += size
            self._above = data[max(whole - LINES_ABOVE_BYTES, 0) : whole].partition(b"\n")[2]
        stream.unfinished += data[whole:]
        return self._done((PIECES_AHEAD if self._reread else HELD_AHEAD) if self._workers else 0)

    def drain(self) -> Iterator[LogBatch]:
        """Afterwards the stream holds only the unfinished line."""
        return self._done(0)

    def _done(self, left: int) -> Iterator[LogBatch]:
        scanner = self._stream.scanner
        while len(self._under_way) > left:
            piece, future = self._under_way.popleft()
            for guess, batches, after in map(_unpacked, future.result()) if future else piece.scan(scanner):
                true = self._stream.state
                if guess.time != true.time or not guess.doubt.serves_for(true.doubt, true.time or 0):
                    true.offset = guess.offset  # they differ only if the file has shrunk
                    guess, batches, after = piece.scan_block(scanner, piece.read(), true)
                uncounted = (true.line or 0) - (guess.line or 0)
                self._stream.state = after.model_copy(update={"line": (after.line or 0) + uncounted})
                for batch in batches:
                    for events in batch.events.values():
                        for sample in events.samples:
                            sample.line = (sample.line or 0) + uncounted
                    yield batch


def prepare_worker(signatures: Iterable[Signature]) -> None:
    global _workers_scanner
    _workers_scanner = Scanner(signatures)


def _scan_and_pack(piece: _Piece) -> list[_Packed]:
    return [(before, list(map(pack, batches)), after) for before, batches, after in piece.scan(_workers_scanner)]


def _unpacked(block: _Packed) -> _Scanned:
    before, packed, after = block
    return _Scanned(before, map(unpack, packed), after)
