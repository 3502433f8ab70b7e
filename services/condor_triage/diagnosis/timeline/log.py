"""What is known of one daemon's log."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import repeat
from typing import NamedTuple

from condor_triage.diagnosis.timeline import baseline
from condor_triage.diagnosis.timeline.series import END_OF_TIME, Series
from condor_triage.logs.signature import Signature
from condor_triage.messages.log_batch import LINE, LogBatch

MAX_FILES = 600
MAX_STARTER_FILES = 20_000
MAX_LOSSES = 100
MAX_PIECES = 100
_NO_EVENTS = Series()


def subject_of(daemon: str, instance: str) -> str:
    return f"{daemon}@{instance}" if instance else daemon


class Hole(NamedTuple):
    """Bytes that did not come in their turn, as when their batch became a dead letter."""

    file_id: str
    start: int
    end: int


@dataclass(slots=True)
class Log:
    """All starters of a host share one, as all shadows of a schedd do."""

    host: str
    name: str
    daemon: str
    instance: str = ""
    first: int | None = None
    """Time of the first line read."""
    through: int = 0
    """Absence says nothing after this time."""
    touched: int = 0
    """The pool's time when it was last heard of."""
    grew: int = 0
    """The pool's time when its last batch came."""
    known_since: int = 0
    """The pool's time when it was first heard of. What it held then is old content."""
    line_count: int = 0
    series: dict[str, Series] = field(default_factory=dict)
    lost: list[tuple[int, int]] = field(default_factory=list)
    read_to: dict[str, int] = field(default_factory=dict)
    """The offset reached in each file, to recognise a batch that comes twice."""
    holes: list[Hole] = field(default_factory=list)
    pieces: list[tuple[int, int, int, int]] = field(default_factory=list)
    """Of an unordered sender: the first and last time, start and end of each stretch that has no hole."""

    @property
    def subject(self) -> str:
        return subject_of(self.daemon, self.instance)

    @property
    def last_line(self) -> int | None:
        """Not known of shadows and starters."""
        times = self[LINE].times
        return times[-1] if times else None

    def __getitem__(self, signature: Signature | str) -> Series:
        """The whole series, empty if there is none. It is the timeline's own: do not change it."""
        return self.series.get(signature if isinstance(signature, str) else signature.name, _NO_EVENTS)

    def events(self, *signatures: Signature | str, start: int, end: int = END_OF_TIME) -> Series:
        """The events of several signatures as one series."""
        found = (series for signature in signatures if (series := self[signature]).times)
        parts = [part for series in found if (part := series.between(start, end))]
        for part in parts[1:]:
            parts[0].merge(part)
        return parts[0] if parts else Series()

    def usual_per_hour(self, signature: Signature | str, before: int) -> float | None:
        """How many such events a busy hour normally has; None until the log has some hours of past."""
        if self.first is None:
            return None
        last = before // baseline.HOUR
        hours = range(max(self.first // baseline.HOUR + 1, last - baseline.HOURS_KEPT), last)
        return baseline.of_busy_hour(map(self[signature].hourly.get, hours, repeat(0)))

    def covers(self, start: int, end: int) -> bool:
        """Whether all that was logged in this time has been read, so that absence counts."""
        if self.first is None or start < self.first or end > self.through:
            return False
        if self.pieces and not any(first <= start and end <= through for first, through, _, _ in self.pieces):
            return False
        return not (self.lost and any(since < end and start < until for since, until in self.lost))

    def silences(self, at_least: int, start: int) -> list[tuple[int, int | None]]:
        """Pauses that end after `start`, from line to line. One that lasts until `through` ends in None."""
        lines = self[LINE]
        if not lines:
            return []
        earlier = lines.last_time(start)
        pauses: list[tuple[int, int | None]] = [*lines.between(earlier or start).silences(at_least)]
        if self.through - lines.times[-1] >= at_least:
            pauses.append((lines.times[-1], None))
        return [(begin, end) for begin, end in pauses if self.covers(begin, end or self.through)]

    def add(self, batch: LogBatch) -> bool:
        """False for a batch that it has had before."""
        if batch.file_id and not self._take_bytes(batch):  # without a file, it adds events to lines read before
            return False
        for name, events in batch.events.items():
            if name not in self.series:
                self.series[name] = Series()
            self.series[name].add(events, batch.path)
        return True

    def _take_bytes(self, batch: LogBatch) -> bool:
        reached = self.read_to.get(batch.file_id)
        if reached is None or batch.end > reached:
            self._advance(batch, reached or 0)
        elif not self._fill_hole(batch):
            return False
        self.first = batch.first if self.first is None else min(self.first, batch.first)
        in_order = self.daemon != "starter" and not batch.unordered and batch.end == self.read_to[batch.file_id]
        self.through = batch.through if in_order else max(self.through, batch.through)
        self.pieces = _joined(self.pieces, batch) if batch.unordered else []
        self.line_count += batch.lines
        return True

    def _advance(self, batch: LogBatch, reached: int) -> None:
        if batch.start > reached:
            self.holes = [*self.holes, Hole(batch.file_id, reached, batch.start)][-MAX_LOSSES:]
        self.read_to.pop(batch.file_id, None)
        self.read_to[batch.file_id] = batch.end
        if len(self.read_to) > (MAX_STARTER_FILES if self.daemon == "starter" else MAX_FILES):
            del self.read_to[next(iter(self.read_to))]

    def _fill_hole(self, batch: LogBatch) -> bool:
        for hole in self.holes:
            if hole.file_id == batch.file_id and hole.start <= batch.start < batch.end <= hole.end:
                self.holes.remove(hole)
                rest = (hole._replace(end=batch.start), hole._replace(start=batch.end))
                self.holes += [part for part in rest if part.start < part.end]
                return True
        return False

    def retime(self, true_time: Callable[[int], int]) -> None:
        """Until the next heartbeat, it counts as read only through its last event."""
        self.first = self.first and true_time(self.first)
        self.lost = [(true_time(since), true_time(until)) for since, until in self.lost]
        self.pieces = [(true_time(first), true_time(last), start, end) for first, last, start, end in self.pieces]
        for series in self.series.values():
            series.retime(true_time)
        self.through = max((series.times[-1] for series in self.series.values() if series), default=0)

    def lose(self, since: int, until: int) -> None:
        if (since, until) not in self.lost:
            self.lost = [*self.lost, (since, until)][-MAX_LOSSES:]


def _joined(pieces: list[tuple[int, int, int, int]], batch: LogBatch) -> list[tuple[int, int, int, int]]:
    joined: list[tuple[int, int, int, int]] = []
    for first, through, start, end in sorted([*pieces, (batch.first, batch.through, batch.start, batch.end)]):
        # Within one second, the order by time need not be the order in the file.
        if joined and (start == joined[-1][3] or (end == joined[-1][2] and first == joined[-1][0])):
            before = joined.pop()
            first, through = before[0], max(through, before[1])
            start, end = min(start, before[2]), max(end, before[3])
        joined.append((first, through, start, end))
    return joined[-MAX_PIECES:]
