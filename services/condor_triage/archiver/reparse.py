"""Scans archived text with today's signatures."""

from pydantic import ValidationError

from condor_triage.archiver.archive import Archive
from condor_triage.archiver.raw_text import RawText, before, calendar_of
from condor_triage.diagnosis.catalogue import catalogue_for
from condor_triage.logs.scanner import Scanner
from condor_triage.logs.stream import LogFile, LogStream, StreamState
from condor_triage.messages.log_batch import LogBatch
from condor_triage.messages.raw import RawLines
from condor_triage.messages.rule_settings import RuleSettings

MAX_STREAMS = 2000


class Reparser:
    """Needs the batches of each file in order."""

    def __init__(self, archive: Archive, pool: str, rules: RuleSettings) -> None:
        self._text, self._scanner = RawText(archive, pool), Scanner(catalogue_for(rules).signatures)
        self._streams: dict[tuple[str, str], LogStream] = {}

    def batches_for(self, line: bytes) -> list[LogBatch] | None:
        """Those that stand exactly where an archived batch stood; None if its text is missing."""
        old = _batch_without_events(line)
        if old is None or old.end <= old.start:
            return []
        records = self._text.take(old)
        return self._scan(old, records) if records else None

    def _scan(self, old: LogBatch, records: list[bytes]) -> list[LogBatch] | None:
        try:
            chunks = [RawLines.model_validate_json(record) for record in records]
            stream = self._stream(old, chunks[0])
        except ValueError:
            return None
        new = stream.feed("".join(chunk.text for chunk in chunks).encode(), old.at) + stream.finish(old.at)
        if not new:
            return None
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


def _batch_without_events(line: bytes) -> LogBatch | None:
    if b'"type":"log_batch"' not in line:
        return None
    try:
        return LogBatch.model_validate_json(before(b',"events":', line))
    except ValidationError:
        return None
