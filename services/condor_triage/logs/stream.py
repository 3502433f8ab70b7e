"""Bytes of one log file in, batches out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import tzinfo

from pydantic import Field

from condor_triage.logs import wrong_stamps
from condor_triage.logs.block import Block, readable
from condor_triage.logs.events import EventWriter
from condor_triage.logs.false_headers import Doubt, users_lines
from condor_triage.logs.matches import Matches, find_matches, own_errors
from condor_triage.logs.run_together import after_holes, missing_breaks
from condor_triage.logs.scanner import Scanner
from condor_triage.logs.stamps import STEP_BACK, Calendar
from condor_triage.messages.base import MAX_RECORD_BYTES, Model
from condor_triage.messages.log_batch import (
    DOUBTED,
    LINE,
    MAX_BATCH_SPAN,
    STEPPED_BACK,
    UNMATCHED_ERROR,
    LogBatch,
    LogName,
)
from condor_triage.messages.raw import RawLines

BLOCK_BYTES = 1 << 20
RAW_BYTES = MAX_RECORD_BYTES // 7  # JSON writes a control character as six
OUT_OF_ORDER = 120
"""How far writers that share a file may lag each other, in seconds."""
MAX_STEPS_BACK = 50
"""Beyond this many, a block's lines are in no order, and a batch for each would only take memory."""
MANY_WRITERS = ("shadow", "starter", "tool")
SILENCES = {"schedd": 20, "collector": 20, "negotiator": 90}
"""The shortest pause in each daemon's log that a rule may quote the last line before."""


@dataclass(frozen=True)
class LogFile:
    """What every batch says about where it comes from."""

    pool: str
    source: str
    host: str
    log: LogName
    path: str
    file_id: str


class StreamState(Model):
    """All that a stream needs to go on after a restart."""

    offset: int = 0
    """The first byte that no batch has covered. A resumed stream is fed from here."""
    line: int | None = 0
    """Lines before `offset`; null if reading began in the middle of the file."""
    time: int | None = None
    """Of the last line. Carry it over to the next file at a rotation."""
    above: list[str] = Field(default_factory=list)
    """The last lines, redacted, as context for the next."""
    sampled: dict[str, int] = Field(default_factory=dict)
    """The minute of each signature's last sample."""
    doubt: Doubt = Field(default_factory=Doubt)


class LogStream:
    def __init__(
        self,
        scanner: Scanner,
        file: LogFile,
        zone: tzinfo,
        state: StreamState | None = None,
        *,
        near: int = 0,
        day_first: bool = False,
        max_bytes: int | None = MAX_RECORD_BYTES,
        on_raw: Callable[[RawLines], object] | None = None,
    ) -> None:
        """`near` is for saved files (see Calendar). Batches that never go on a bus need no `max_bytes`.

        `on_raw` gets the redacted text of each batch, before the call that returns the batch ends.
        """
        self.scanner = scanner
        self.file = file
        self.state = state.model_copy(update={"sampled": dict(state.sampled)}) if state else StreamState()
        self.calendar = Calendar(zone, near, day_first, OUT_OF_ORDER if file.log.daemon in MANY_WRITERS else STEP_BACK)
        self._max_bytes = max_bytes
        self._on_raw = on_raw
        self.unfinished = b""

    def feed(self, data: bytes, now: int | None = None) -> list[LogBatch]:
        """Takes the next bytes, cut anywhere, and keeps back an unfinished line.

        A live reader gives `now`, which becomes each batch's `at`. Otherwise that is the time of its first line.
        """
        data = self.unfinished + data
        batches, start = [], 0
        while end := block_end(data, start):
            batches += self._read(data[start:end], now)
            start = end
        self.unfinished = data[start:]
        return batches

    def finish(self, now: int | None = None) -> list[LogBatch]:
        """At the end of a file that will not grow: reads a last line that has no line break."""
        data = self.take_unfinished()
        return self._read(data, now) if data else []

    def take_unfinished(self) -> bytes:
        data, self.unfinished = self.unfinished, b""
        return data

    def skip(self, lines: bytes, time: int) -> None:
        """Passes over whole lines, the last of which has this time."""
        self.state.offset += len(lines)
        self.state.time, self.state.above = time, []
        if self.state.line is not None:
            self.state.line += lines.count(b"\n")

    def _read(self, data: bytes, now: int | None) -> list[LogBatch]:
        state = self.state
        if now is not None:
            self.calendar.near = now
        block, matches, errors, doubt = self._scan(data, now)
        writer = EventWriter(block, state.offset, state.line, state.above)
        batches = []
        spans = list(_spans(block))[::-1]
        while spans:
            start, end = spans.pop()
            batch = self._batch(block, writer, matches, errors, start, end, now)
            middle = max(block.line_before((start + end) // 2), block.line_after(start))
            if self._max_bytes and middle < end and len(batch.encode()) > self._max_bytes:
                spans += [(middle, end), (start, middle)]
                continue
            batches.append(batch)
            if self._on_raw:
                for raw in self._raw(block, batch, start, end):
                    self._on_raw(raw)
            if block.stamped or state.time is not None:
                state.time = block.time_of(end - 1)
            for name in matches.keys() & batch.events.keys():
                state.sampled[name] = batch.events[name].times[-1] // 60
        state.offset, state.doubt = state.offset + len(data), doubt
        state.above = writer.lines_above(block.end)
        if state.line is not None:
            state.line += block.place_of(block.end)[1] - (not data.endswith(b"\n"))
        return batches

    def _scan(self, data: bytes, now: int | None) -> tuple[Block, dict[str, Matches], Matches, Doubt]:
        state, scanner, daemon = self.state, self.scanner, self.file.log.daemon
        holes = after_holes(data)
        block = Block(data, self.calendar, state.time, holes)
        candidates = scanner.candidates(block, daemon)
        matches, unmatched = find_matches(candidates)
        suspects = scanner.maybe_run_together(block, [unmatched, *candidates.by_anchor])
        if breaks := missing_breaks(block, suspects, self.calendar):
            block = Block(data, self.calendar, state.time, sorted({*holes, *breaks}))
            candidates = scanner.candidates(block, daemon)
            matches, unmatched = find_matches(candidates)
        errors = own_errors(unmatched, candidates.leads.starts)
        users = users_lines(block, candidates.leads, state.doubt, now)
        telling = [errors.lines, *(found.lines for found in matches.values() if not found.routine)]
        wrong_stamps.mend(block, state.time, now, telling)
        for lines in users.commands:
            block.hide(lines)
        if users.certain:
            errors = errors.parted(users.certain)[0]
            matches = {name: found.parted(users.certain)[0] for name, found in matches.items()}
        for name, found in list(matches.items()) if users.possible else ():
            # The engine would believe a routine line that mostly stands outside the doubt, and at more cost.
            if found.share_in(users.possible) > (0.5 if found.routine else 0):
                matches[name], matches[DOUBTED + name] = found.parted(users.possible)
        return block, matches, errors, users.after

    def _batch(
        self,
        block: Block,
        writer: EventWriter,
        matches: dict[str, Matches],
        errors: Matches,
        start: int,
        end: int,
        now: int | None,
    ) -> LogBatch:
        file, state = self.file, self.state
        runs = slice(block.run_of(start), block.run_of(end - 1) + 1)
        (start_byte, start_line), (end_byte, end_line) = block.place_of(start), block.place_of(end)
        times = block.run_times[runs]
        events = {
            name: writer.matched(part, state.sampled.get(name))
            for name, found in matches.items()
            if (part := found.between(start, end)).lines
        }
        overflow = 0
        if (unmatched := errors.between(start, end)).lines:
            events[UNMATCHED_ERROR], overflow = writer.unmatched_errors(unmatched)
        if file.log.daemon not in MANY_WRITERS:
            events[LINE] = writer.activity(runs, start, end, SILENCES.get(file.log.daemon))
            if steps := writer.steps_back(runs, state.time):
                events[STEPPED_BACK] = steps
        return LogBatch(
            pool=file.pool,
            source=file.source,
            at=times[0] if now is None else now,
            host=file.host,
            log=file.log,
            path=file.path,
            file_id=file.file_id,
            start=state.offset + start_byte,
            end=state.offset + end_byte,
            first=times[0],
            through=max(times) if file.log.daemon in MANY_WRITERS else times[-1],
            lines=end_line - start_line,
            signature_set=self.scanner.version,
            events=events,
            overflow=overflow,
        )

    def _raw(self, block: Block, batch: LogBatch, start: int, end: int) -> Iterator[RawLines]:
        while start < end:
            stop = block.data.rfind(b"\n", start, min(end, start + RAW_BYTES)) + 1 or block.line_after(start)
            text = block.between(start, stop)[:-1][:RAW_BYTES]
            yield RawLines(
                pool=batch.pool,
                source=batch.source,
                at=batch.at,
                host=batch.host,
                log=batch.log,
                path=batch.path,
                file_id=batch.file_id,
                start=self.state.offset + block.bytes_before(start),
                end=self.state.offset + block.bytes_before(stop),
                first=block.time_of(start),
                through=block.time_of(stop - 1),
                timezone=str(self.calendar.zone),
                text=readable(text) + "\n",
            )
            start = stop


def block_end(data: bytes, start: int) -> int:
    """0 if no line is finished. A line longer than a block is read in pieces, so that memory stays bounded."""
    most = start + BLOCK_BYTES
    return data.rfind(b"\n", start, most) + 1 or (most if most <= len(data) else 0)


def _spans(block: Block) -> Iterator[tuple[int, int]]:
    """Whole lines, each within MAX_BATCH_SPAN and without a long step back."""
    start, low, high = 0, block.run_times[0], block.run_times[0]
    if max(block.run_times) - low <= MAX_BATCH_SPAN and block.in_order:
        yield 0, block.end
        return
    steps_back = 0
    for line, time in zip(block.run_starts, block.run_times, strict=False):
        if time > high:
            high = time
        elif time < low:
            low = time
        if high - low > MAX_BATCH_SPAN or time < high - OUT_OF_ORDER:
            yield start, line
            steps_back += time < high
            start, low, high = line, time, time
            if steps_back > MAX_STEPS_BACK:
                break
    yield start, block.end
