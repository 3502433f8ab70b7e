"""A file of the input, wherever it lies and however it is compressed."""

import bz2
import gzip
import io
import lzma
import os
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import PurePath, PurePosixPath
from typing import IO, Any

import zstandard

CHUNK = 1 << 20
USUAL_COMPRESSION = 15
MAX_COMPRESSION = 20_000
"""A storm of one line shrinks some thousand times. This is looked at once FREE_BYTES have come out."""
FREE_BYTES = 64 << 20
MAX_WINDOW = 1 << 31
"""That of `zstd --long=31`. Only as much memory is touched as the file has text."""
SHORTEST_LINES = 8
MAX_FILLER = 8 << 20
NO_LOG_LINES = f"has over {MAX_FILLER >> 20} MiB of nearly empty lines, as no log has; the rest was not read"
DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zstandard.ZstdError)
"""What reading a file can raise."""
_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\x00": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda raw: io.BufferedReader(_Zstandard(io.BufferedReader(raw))),
}


@dataclass(frozen=True)
class File:
    """Some bytes of a file on disk: all of it, or a member of an archive."""

    path: str
    """As the user knows it."""
    stored_at: str
    size: int
    modified: int
    start: int = 0
    compressed: bool = False

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    @property
    def folder(self) -> str:
        return str(PurePath(self.path).parent)

    @property
    def expected_size(self) -> int:
        return self.size * (USUAL_COMPRESSION if self.compressed else 1)

    def path_of(self, member: str) -> str:
        """How the user is shown a file that this one holds."""
        return f"{self.path}/{str(PurePosixPath(member)).lstrip('/')}"

    def open(self) -> IO[bytes]:
        """Decompresses. Holds no descriptor between reads."""
        raw = _Window(self)
        if not self.compressed:
            return io.BufferedReader(raw)
        magic = self.stored(0, 8)
        stream: IO[bytes] = next(read for start, read in _DECOMPRESSORS.items() if magic.startswith(start))(raw)
        return stream

    def chunks(self, size: int) -> Iterator[bytes]:
        """If the file is damaged, yields all that comes before the damage and then raises one of DAMAGE."""
        if not self.compressed:
            yield from (self.stored(start, size) for start in range(0, self.size, size))
            return
        stream: Any = self.open()
        pieces: list[bytes] = []
        held = total = 0
        try:
            while piece := stream.read1(size - held):
                pieces.append(piece)
                held, total = held + len(piece), total + len(piece)
                if total > max(FREE_BYTES, MAX_COMPRESSION * self.size):
                    raise OSError(0, f"it unpacks to over {MAX_COMPRESSION:,} times its size, as no log does")
                if held >= size:
                    yield b"".join(pieces)
                    pieces, held = [], 0
        except DAMAGE:
            if pieces:
                yield b"".join(pieces)
            raise
        yield b"".join(pieces)

    def stored(self, offset: int, size: int) -> bytes:
        with open(self.stored_at, "rb", buffering=0) as stream:
            stream.seek(self.start + offset)
            return stream.read(max(0, min(size, self.size - offset)))


def is_compressed(head: bytes) -> bool:
    return head.startswith(tuple(_DECOMPRESSORS))


def filler_in(size: int, lines: int) -> int:
    """Reading takes time for each line, so a stretch of nearly empty ones counts towards MAX_FILLER."""
    return size if size < SHORTEST_LINES * lines else 0


def describe_damage(error: BaseException) -> str:
    if isinstance(error, EOFError):
        return "is cut off: its compressed data ends early"
    if isinstance(error, OSError) and error.strerror:
        return f"cannot be read: {error.strerror}"
    return f"is damaged: {error}"


class _Window(io.RawIOBase):
    def __init__(self, file: File) -> None:
        self._file, self._position = file, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._file.stored(self._position, len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def _new_frame() -> "zstandard.ZstdDecompressionObj":
    return zstandard.ZstdDecompressor(max_window_size=MAX_WINDOW).decompressobj()


class _Zstandard(io.RawIOBase):
    """The library's own reader takes a file that is cut off for a whole one."""

    def __init__(self, packed: IO[bytes]) -> None:
        self._packed, self._frame, self._ready = packed, _new_frame(), io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (size := self._ready.readinto(buffer)):
            data = self._frame.unused_data or self._packed.read(512)  # which can stand for 16 MB
            if not data:
                if self._frame.eof:
                    break
                raise EOFError
            if self._frame.eof:
                self._frame = _new_frame()
            self._ready = io.BytesIO(self._frame.decompress(data))
        return size
