"""Finds the raw records that hold the text of a batch."""

from zoneinfo import ZoneInfo

from pydantic import ValidationError

from condor_triage.archiver.archive import Archive
from condor_triage.archiver.layout import DAY, Folder, Segment, Stream, TimeRange, day_of
from condor_triage.logs.stamps import Calendar
from condor_triage.messages.base import Model
from condor_triage.messages.log_batch import MAX_BATCH_SPAN, LogBatch
from condor_triage.messages.raw import RawLines

MAX_HELD = 96 * 2**20
Place = tuple[str, str, int]
"""Host, file and first byte."""


class _Head(Model):
    host: str
    file_id: str
    start: int
    end: int


class RawText:
    """The two topics are written at about the same pace, so a file is read when first needed and soon used up."""

    def __init__(self, archive: Archive, pool: str) -> None:
        self._archive, self._pool = archive, pool
        self._folders = archive.folders(Stream.RAW, pool)
        self._by_day: dict[int, list[Segment]] = {}
        self._read: set[Segment] = set()
        self._held: dict[Place, tuple[int, bytes, Segment]] = {}
        self._size = 0

    def take(self, batch: LogBatch) -> list[bytes] | None:
        """None unless all of its text is there."""
        records, start = [], batch.start
        while start < batch.end:
            place = (batch.host, batch.file_id, start)
            if place not in self._held and not self._fetch(place, batch):
                return None
            start, record, _ = self._held.pop(place)
            self._size -= len(record)
            records.append(record)
        return records if records and start == batch.end else None

    def _fetch(self, place: Place, batch: LogBatch) -> bool:
        low, high = sorted((batch.first, batch.through))
        # Lines of one batch may be a little out of order, so look further if need be.
        for span in TimeRange(low, high), TimeRange(low - MAX_BATCH_SPAN, high + MAX_BATCH_SPAN):
            for day in sorted({(span.since - MAX_BATCH_SPAN) // DAY, span.since // DAY, span.until // DAY}):
                for segment in self._segments(day):
                    if span.meets(segment.since, segment.until) and segment not in self._read:
                        self._hold(segment)
                        if place in self._held:
                            return True
        return False

    def _segments(self, day: int) -> list[Segment]:
        if day not in self._by_day:
            folder = Folder(day_of(day * DAY), Stream.RAW, self._pool)
            self._by_day[day] = self._archive.segments(folder) if folder in self._folders else []
        return self._by_day[day]

    def _hold(self, segment: Segment) -> None:
        self._make_room()
        self._read.add(segment)
        for line in self._archive.lines(segment):
            try:
                head = _Head.model_validate_json(before(b',"text":', line))
            except ValidationError:
                continue
            place = (head.host, head.file_id, head.start)
            if place not in self._held and head.end > head.start:
                self._held[place] = head.end, line, segment
                self._size += len(line)

    def _make_room(self) -> None:
        """What has waited longest is probably text that no batch in the range asks for. It can be read again."""
        if self._size > MAX_HELD:
            for place in list(self._held)[: len(self._held) // 2 + 1]:
                _, record, segment = self._held.pop(place)
                self._size -= len(record)
                self._read.discard(segment)


def before(member: bytes, record: bytes) -> bytes:
    """The record up to its one bulky member, which our own senders put last. It spares parsing that."""
    cut = record.find(member)
    return record if cut < 0 else record[:cut] + b"}"


def calendar_of(raw: RawLines) -> tuple[ZoneInfo, bool]:
    """Its zone, and whether its dates have the day first. Raises ValueError for an unknown zone."""
    try:
        zone = ZoneInfo(raw.timezone)
    except (KeyError, OSError):
        raise ValueError(f"unknown time zone {raw.timezone!r}") from None
    for line in raw.text[:4000].split("\n"):
        usual, other = (Calendar(zone, raw.first, day_first).read(line, raw.first) for day_first in (False, True))
        if usual and other:
            return zone, abs(other.time - raw.first) < abs(usual.time - raw.first)
    return zone, False
