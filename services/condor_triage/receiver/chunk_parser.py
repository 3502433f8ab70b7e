"""Parses received lines with the shipper's code, into the records that a shipper would send."""

import hashlib
import re
import secrets
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from itertools import pairwise
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from condor_triage.bus.interface import Outgoing
from condor_triage.bus.log_records import EventCap, outgoing
from condor_triage.config.settings import Settings
from condor_triage.logs import naming
from condor_triage.logs.scanner import Scanner
from condor_triage.logs.stamps import Calendar
from condor_triage.logs.stream import OUT_OF_ORDER, LogFile, LogStream, StreamState
from condor_triage.messages.log_batch import LogName
from condor_triage.messages.raw import RawLines
from condor_triage.receiver.file_parts import FilePart, sort_records
from condor_triage.receiver.forward import ForwardMessage, ProtocolError, seconds_of

MAX_RECORDS = 20_000
"""On the bus, for one message. Only stamps that jump about on nearly every line come near it."""
MAX_STEPS_BACK = 10_000
"""In one message. Each costs as much as a hundred lines in order, and all other agents wait meanwhile."""
SAMPLE_EVERY, SAMPLE_LINES = 1000, 11
JUMPING = "the times in a message jump about on too many of its lines"
FEED_BYTES = 2**18
CONTENT_SAMPLE = 2**15
HEADER_BYTES = 64
OLDEST_TIME = 1_000_000_000  # 2001, since when epoch stamps have ten digits
DAY = 86400


@dataclass
class ParsedChunk:
    records: list[Outgoing] = field(default_factory=list)
    lines: int = 0
    skipped: int = 0
    ignored: int = 0
    """Lines of files that are no daemon's log."""
    overflow: int = 0
    steps_back: int = 0
    hosts: set[tuple[str, str]] = field(default_factory=set)
    """Each with its pool in front."""


class ChunkParser:
    """Keeps nothing from one message to the next, so any receiver makes the same records of a chunk."""

    def __init__(self, settings: Settings, pool: str, scanner: Scanner) -> None:
        self.scanner = scanner
        self._pool, self._zone, self._raw = pool, settings.zone(), settings.shipper.raw
        self._events_per_second = settings.shipper.max_events_per_second
        # One at a time: the scanner requires it, and it bounds the memory for decoding.
        self._lock = threading.Lock()

    def parse(self, messages: Sequence[ForwardMessage], agent: str, now: int) -> ParsedChunk:
        """One message that is to be acknowledged, or several that are not. Raises ProtocolError."""
        with self._lock:
            found = sort_records(messages)
            parsed, cap = ParsedChunk(skipped=found.skipped), EventCap(self._events_per_second)
            for number, part in enumerate(found.parts):
                text = b"\n".join([*part.lines, b""])
                if log := _log_of(part, text):
                    host = part.host or agent
                    path = part.path or log.name
                    identity = _identity(part, number, messages[0].chunk, text)
                    file = LogFile(part.pool or self._pool, f"receiver@{host}", host, log, path, identity)
                    self._scan(part, text, file, now, cap, parsed)
                    parsed.hosts.add((file.pool, host))
                else:
                    parsed.ignored += len(part.lines)
            return parsed

    def _scan(self, part: FilePart, text: bytes, file: LogFile, now: int, cap: EventCap, parsed: ParsedChunk) -> None:
        raw: list[RawLines] = []
        state = StreamState(offset=part.offset or 0, line=None)
        zone, read_at = self._zone_of(part), _plausible(part.times[0], now)
        stream = LogStream(self.scanner, file, zone, state, on_raw=raw.append if self._raw else None)
        calendar, lines = Calendar(zone, read_at), part.lines
        if next(_times(calendar, lines), None) is None:
            # The agent's own parser has turned each stamp into the event's time.
            lines = [b"%d %b" % (_plausible(time, now), line) for time, line in zip(part.times, lines, strict=True)]
            text = b"\n".join([*lines, b""])
        parsed.steps_back += _estimated_steps_back(calendar, lines)
        if parsed.steps_back > MAX_STEPS_BACK:
            raise ProtocolError(JUMPING)
        for start in range(0, len(text), FEED_BYTES):
            batches = stream.feed(text[start : start + FEED_BYTES], read_at)
            for batch in batches:
                cap.apply(batch)
                batch.unordered = True
                parsed.lines += batch.lines
                parsed.overflow += batch.overflow
            for message in [*batches, *raw]:
                message.at = now
                parsed.records.append(outgoing(message))
            raw.clear()
            if len(parsed.records) > MAX_RECORDS:
                raise ProtocolError(JUMPING)

    def _zone_of(self, part: FilePart) -> tzinfo:
        try:
            return ZoneInfo(part.timezone) if part.timezone else self._zone
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ProtocolError(f"the field timezone, {part.timezone[:60]!r}, is not an IANA zone") from None


def _times(calendar: Calendar, lines: list[bytes]) -> Iterator[int]:
    stamps = (calendar.read(line[:HEADER_BYTES].decode("latin-1")) for line in lines)
    return (stamp.time for stamp in stamps if stamp)


def _estimated_steps_back(calendar: Calendar, lines: list[bytes]) -> int:
    """From a sample, since reading every stamp is the very cost to be spared. Writers that lag do not count."""
    steps = 0
    for start in range(0, len(lines) - SAMPLE_EVERY + 1, SAMPLE_EVERY):
        times = _times(calendar, lines[start : start + SAMPLE_LINES])
        steps += sum(time < above - OUT_OF_ORDER for above, time in pairwise(times))
    return steps * SAMPLE_EVERY // (SAMPLE_LINES - 1)


def _plausible(time: object, now: int) -> int:
    seconds = seconds_of(time) or 0
    return seconds if OLDEST_TIME < seconds < now + DAY else now


def _identity(part: FilePart, number: int, chunk: bytes | None, text: bytes) -> str:
    """Each part counts as a file of its own, since agents retry chunks out of order.

    Equal text is a repeat only if it has the same offset or chunk id: a daemon can write one line twice in a second.
    """
    if part.offset is None and chunk is None:
        return secrets.token_hex(8)
    place = (part.path, part.offset) if part.offset is not None else (chunk, number)
    return hashlib.sha256(repr(place).encode() + text).hexdigest()[:16]


def _log_of(part: FilePart, text: bytes) -> LogName | None:
    """By the path, else by a part of the tag, as in `condor.SchedLog` or `condor.schedd`, else by the lines."""
    file_name = re.split(r"[/\\]", part.path)[-1]
    if naming.is_ignored(file_name):
        return None
    if name := naming.from_file_name(file_name):
        return name
    parts = part.tag.split(".")[-4:]
    if not file_name and naming.is_ignored(parts[-1]):
        return None
    for start in reversed(range(len(parts))):
        if name := naming.from_file_name(".".join(parts[start:])):
            return name
    if parts[-1].lower() in naming.LOG_OF:
        return naming.of_daemon(parts[-1])
    return naming.identify(file_name or parts[-1] or naming.UNKNOWN, text[:CONTENT_SAMPLE].decode(errors="replace"))
