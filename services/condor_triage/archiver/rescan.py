"""Scans archived text with today's signatures."""

from collections.abc import Iterable
from zoneinfo import ZoneInfo

from condor_triage.logs.scanner import Scanner
from condor_triage.logs.signature import Signature
from condor_triage.logs.stamps import Calendar
from condor_triage.logs.stream import LogFile, LogStream, StreamState
from condor_triage.messages.log_batch import LogBatch
from condor_triage.messages.raw import RawLines

MAX_STREAMS = 2000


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


class Rescanner:
    """Needs the batches of each file in order."""

    def __init__(self, signatures: Iterable[Signature]) -> None:
        self._scanner = Scanner(signatures)
        self._streams: dict[tuple[str, str], LogStream] = {}

    def rescan(self, old: LogBatch, records: list[bytes]) -> list[LogBatch]:
        """Batches that stand exactly where the old one stood. None if the text cannot be read."""
        try:
            chunks = [RawLines.model_validate_json(record) for record in records]
            stream = self._stream(old, chunks[0])
        except ValueError:
            return []
        new = stream.feed("".join(chunk.text for chunk in chunks).encode(), old.at) + stream.finish(old.at)
        if not new:
            return []
        # Redaction has changed the text's length.
        stream.state.offset = new[-1].end = old.end
        return new

    def _stream(self, old: LogBatch, raw: RawLines) -> LogStream:
        stream = self._streams.pop((old.host, old.file_id), None)
        file = LogFile(old.pool, old.source, old.host, old.log, old.path, old.file_id)
        if stream is None or stream.state.offset != old.start:
            zone, day_first = calendar_of(raw)
            state = StreamState(offset=old.start, line=None if old.start else 0, time=old.first)
            stream = LogStream(self._scanner, file, zone, state, day_first=day_first, max_bytes=None)
        stream.file = file  # rotation renames it
        if len(self._streams) >= MAX_STREAMS:
            del self._streams[next(iter(self._streams))]
        self._streams[old.host, old.file_id] = stream
        return stream
