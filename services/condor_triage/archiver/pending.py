"""Records on their way into files."""

from dataclasses import dataclass, field

from condor_triage.archiver.layout import HOUR, Folder, Segment, Stream, day_of, folder_name, numbered, plausible

FULL = 16 * 2**20
"""Bytes of records that are worth writing at once."""


@dataclass
class _File:
    since: int
    until: int
    first: int
    last: int
    lines: list[bytes] = field(default_factory=list)


class UnwrittenRecords:
    """The same records always give the same files."""

    def __init__(self, run: str) -> None:
        self._run = run
        self._files: dict[tuple[Stream, str, int], _File] = {}
        self.size = 0

    def add(self, stream: Stream, pool: str, since: float, until: float, seq: int, record: bytes) -> None:
        since, until = sorted((plausible(since), plausible(until)))
        file = self._files.get(key := (stream, pool, since // HOUR))
        if file is None:
            file = self._files[key] = _File(since, until, seq, seq)
        file.since, file.until, file.last = min(file.since, since), max(file.until, until), seq
        file.lines.append(numbered(seq, record))
        self.size += len(record)

    def take(self) -> list[tuple[Segment, list[bytes]]]:
        files, self._files, self.size = self._files, {}, 0
        return [
            (
                Segment(
                    Folder(day_of(file.since), stream, folder_name(pool)),
                    *(file.since, file.until, self._run, file.first, file.last),
                ),
                file.lines,
            )
            for (stream, pool, _), file in files.items()
        ]
