"""Sorts an agent's records into consecutive parts of log files."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from condor_triage.receiver.forward import ForwardMessage, ProtocolError

MAX_PARTS = 5000
MAX_NAME = 1024
MAX_JUMP = 4096
"""Offsets may run this far ahead of the text, through line ends and empty lines that the agent left out."""


@dataclass
class FilePart:
    """Consecutive lines of one file. What the records do not say is empty."""

    tag: str
    path: str
    host: str
    pool: str
    timezone: str
    offset: int | None
    lines: list[bytes] = field(default_factory=list)
    times: list[object] = field(default_factory=list)
    """The agent's time for each line, as it came."""
    last_offset: int = 0


@dataclass
class SortedRecords:
    parts: list[FilePart] = field(default_factory=list)
    skipped: int = 0
    """Records that hold no log line."""


def sort_records(messages: Iterable[ForwardMessage]) -> SortedRecords:
    result = SortedRecords()
    current: dict[tuple[object, ...], FilePart] = {}
    for message in messages:
        tag = message.tag
        for entry in message.entries:
            try:
                time, record = entry
                get = record.get
                line = get(b"log")
                if line is None:
                    line = get(b"message")
                path = get(b"path") or get(b"file") or get(b"filename")
                key = tag, path, get(b"host") or get(b"hostname"), get(b"pool"), get(b"timezone")
                part = current.get(key)
            except (TypeError, ValueError, AttributeError):
                line = None
            if type(line) is not bytes:
                result.skipped += 1
                continue
            offset = get(b"offset")
            if type(offset) is not int or not 0 <= offset < 2**62:
                offset = None
            elif part and not 0 <= offset - part.last_offset <= len(part.lines[-1]) + MAX_JUMP:
                part = None  # the file was rotated, or the agent skipped a part
            if part is None:
                if len(result.parts) >= MAX_PARTS:
                    raise ProtocolError(f"a message has lines of more than {MAX_PARTS:,} files or parts of files")
                part = current[key] = _begin(key, offset)
                result.parts.append(part)
            part.lines.append(line.removesuffix(b"\n"))
            part.times.append(time)
            part.last_offset = offset or 0
    return result


def _begin(key: tuple[object, ...], offset: int | None) -> FilePart:
    tag, path, host, pool, timezone = (
        value[:MAX_NAME].decode(errors="replace").strip() if isinstance(value, bytes) else "" for value in key
    )
    return FilePart(tag, path, host, pool, timezone, offset)
