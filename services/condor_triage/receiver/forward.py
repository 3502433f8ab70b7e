"""Reads the Forward protocol's messages, within limits of size, nesting and decompression."""

import contextlib
import gzip
import io
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgpack

MAX_ENTRY_BYTES = 2**20
MAX_ENTRIES = 500_000
MAX_ITEMS = 1024
"""In one array or map inside an entry."""
MAX_TAG = 4096
MAX_CHUNK_ID = 1024
PIECE = 2**16
EVENT_TIME = 0
_ARRAY_STARTS = frozenset([*range(0x90, 0xA0), 0xDC, 0xDD])
_TEXT_STARTS = frozenset([*range(0xA0, 0xC0), 0xD9, 0xDA, 0xDB, 0xC4, 0xC5, 0xC6])


class ProtocolError(Exception):
    """The connection is closed without an acknowledgement, so an agent that asked for one keeps its data."""


@dataclass(frozen=True)
class ForwardMessage:
    tag: bytes
    entries: Iterable[Any]
    """Each should be (time, record), with bytes for all text. Decoded on the way, so it can raise ProtocolError."""
    chunk: bytes | None = None
    """What to acknowledge, if the agent asked for that."""


class MessageSplitter:
    """Cuts a stream into messages. It builds no objects, which can take a hundred times the room of their bytes."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._unpacker = msgpack.Unpacker(max_buffer_size=0, read_size=PIECE)
        self._held = bytearray()
        self._start = 0

    @property
    def held(self) -> int:
        """Bytes of messages that have not been taken."""
        return len(self._held)

    def feed(self, data: bytes) -> None:
        self._held += data
        self._unpacker.feed(data)

    def take(self) -> bytes | None:
        """The next whole message, if there is one."""
        try:
            with _decoding():
                self._unpacker.skip()
            size = self._unpacker.tell() - self._start
        except msgpack.OutOfData:
            size = None
        if (size or len(self._held)) > self.limit:
            raise ProtocolError(f"a message is larger than {self.limit:,} bytes")
        if size is None:
            return None
        frame = bytes(self._held[:size])
        del self._held[:size]
        self._start += size
        if size > PIECE:  # an unpacker never gives its buffer back
            self._unpacker, self._start = msgpack.Unpacker(max_buffer_size=0, read_size=PIECE), 0
            self._unpacker.feed(self._held)
        return frame


def read_message(frame: bytes, limit: int) -> ForwardMessage | None:
    """One frame in any of the four modes. None for a heartbeat."""
    if frame == msgpack.packb(None):
        return None
    tag, *rest = _elements(frame)
    if rest[0][0] in _ARRAY_STARTS or rest[0][0] in _TEXT_STARTS:
        body, last = rest[0], rest[1:]
    else:
        body, last = b"", rest[2:]
    options = small(last[0]) or {} if last else {}
    if len(last) > 1 or not (body or len(rest) > 1) or not isinstance(options, dict):
        raise ProtocolError("a message is in none of the Forward protocol's modes")
    name, chunk = small(tag), options.get(b"chunk")
    if not isinstance(name, bytes) or len(name) > MAX_TAG:
        raise ProtocolError(f"a tag must be text of at most {MAX_TAG} bytes")
    if chunk is not None and not (isinstance(chunk, bytes) and len(chunk) <= MAX_CHUNK_ID):
        raise ProtocolError(f"the option chunk must be text of at most {MAX_CHUNK_ID} bytes")
    if options.get(b"fluent_signal"):  # Fluent Bit's own metrics and traces
        return ForwardMessage(name, [None], chunk)
    if not body:
        return ForwardMessage(name, [(small(rest[0]), small(rest[1]))], chunk)
    with _decoding():
        if body[0] in _ARRAY_STARTS:
            header = {0xDC: 3, 0xDD: 5}.get(body[0], 1)
            return ForwardMessage(name, _entries(_pieces(body[header:])), chunk)
        packed = msgpack.unpackb(body, raw=True)
    match options.get(b"compressed"):
        case None | b"text":
            return ForwardMessage(name, _entries(_pieces(packed)), chunk)
        case b"gzip":
            return ForwardMessage(name, _entries(_decompressed(packed, limit)), chunk)
    raise ProtocolError("only gzip compression is supported")


def small(packed: bytes) -> Any:
    """One value within the limits of an entry."""
    return next(_entries(_pieces(packed)))


def seconds_of(time: object) -> int | None:
    """From a number, an EventTime, or Fluent Bit's pair of one with metadata."""
    if isinstance(time, tuple) and time:
        time = time[0]
    if isinstance(time, bytes) and len(time) == 8:
        return int.from_bytes(time[:4])
    return int(time) if isinstance(time, int | float) and 0 <= time < 2**32 else None


def _elements(frame: bytes) -> list[bytes]:
    unpacker = msgpack.Unpacker(max_buffer_size=0)
    unpacker.feed(frame)
    count = unpacker.read_array_header() if frame[0] in _ARRAY_STARTS else 0
    if not 2 <= count <= 4:
        raise ProtocolError("not the Forward protocol: a message must be an array of two to four elements")
    elements = []
    for _ in range(count):
        start = unpacker.tell()
        unpacker.skip()
        elements.append(frame[start : unpacker.tell()])
    return elements


def _entries(pieces: Iterable[bytes]) -> Iterator[Any]:
    unpacker = msgpack.Unpacker(
        raw=True,
        use_list=False,
        strict_map_key=False,
        ext_hook=lambda code, data: data if code == EVENT_TIME else None,
        max_array_len=MAX_ITEMS,
        max_map_len=MAX_ITEMS,
    )
    fed = whole = count = 0
    with _decoding():
        for piece in pieces:
            unpacker.feed(piece)
            fed += len(piece)
            for entry in unpacker:
                whole, count = unpacker.tell(), count + 1
                yield entry
            if fed - whole > MAX_ENTRY_BYTES:
                raise ProtocolError(f"a record is larger than {MAX_ENTRY_BYTES:,} bytes")
            if count > MAX_ENTRIES:
                raise ProtocolError(f"a message has more than {MAX_ENTRIES:,} records")
    if whole != fed:
        raise ProtocolError("a message ends in the middle of a record")


def _pieces(data: bytes) -> Iterator[bytes]:
    return iter(partial(io.BytesIO(data).read, PIECE), b"")


def _decompressed(data: bytes, limit: int) -> Iterator[bytes]:
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
            while piece := file.read(PIECE):
                if file.tell() > limit:
                    raise ProtocolError(f"a message is larger than {limit:,} bytes when decompressed")
                yield piece
    except (OSError, EOFError, zlib.error):
        raise ProtocolError("a message's gzip data is damaged") from None


@contextlib.contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except msgpack.StackError:
        raise ProtocolError("a message is nested too deeply") from None
    except (ValueError, TypeError, OverflowError) as error:
        if "exceeds max_" in str(error):
            raise ProtocolError(f"a record has an array or map of more than {MAX_ITEMS} items") from None
        raise ProtocolError("not the Forward protocol: invalid MessagePack") from None
