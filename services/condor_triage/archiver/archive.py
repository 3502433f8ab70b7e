"""Lists, reads and writes the archive's files."""

import heapq
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from operator import attrgetter

import zstandard

from condor_triage.archiver.layout import ROOT, Folder, Segment, Stream, TimeRange, day_of, folder_name, seq_of
from condor_triage.archiver.store import Store
from condor_triage.errors import UserError

LEVEL = 9
MAX_CONTENT = 512 * 2**20
_DAY_FOLDER = re.compile(r"day=\d{4}-\d\d-\d\d")


class Archive:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.damaged: dict[str, str] = {}
        """The files that were passed over, each with the reason."""

    def pools(self, stream: Stream | None = None) -> list[str]:
        """Their folder names."""
        names = {name for each in ([stream] if stream else Stream) for name in self.store.folders(f"{ROOT}/{each}")}
        return sorted(name.removeprefix("pool=") for name in names if name.startswith("pool="))

    def chosen_pools(self, names: Iterable[str]) -> list[str]:
        """All if none is named."""
        known, chosen = self.pools(), {folder_name(name): name for name in names}
        for unknown in sorted(chosen.keys() - known):
            raise UserError(f"the archive has no pool {chosen[unknown]!r}; it has {', '.join(known)}")
        return sorted(chosen) or known

    def folders(self, stream: Stream, pool: str, span: TimeRange | None = None) -> list[Folder]:
        """Oldest first."""
        span = span or TimeRange()
        names = filter(_DAY_FOLDER.fullmatch, self.store.folders(f"{ROOT}/{stream}/pool={pool}"))
        first, last = day_of(span.since), day_of(span.until)
        return [Folder(day, stream, pool) for name in names if first <= (day := name.removeprefix("day=")) <= last]

    def segments(self, folder: Folder) -> list[Segment]:
        found = filter(None, (Segment.of(folder, entry) for entry in self.store.files(folder.key)))
        return sorted(found, key=attrgetter("since", "run", "first", "last"))

    def segments_in(self, stream: Stream, pool: str, span: TimeRange, reach: int = 0) -> Iterator[Segment]:
        """Those that meet the span, by time. One may hold records up to `reach` seconds past the end of its day."""
        for folder in self.folders(stream, pool, TimeRange(span.since - reach, span.until)):
            yield from (segment for segment in self.segments(folder) if span.meets(segment.since, segment.until))

    def write(self, segment: Segment, lines: list[bytes]) -> Segment:
        data = zstandard.ZstdCompressor(LEVEL, write_checksum=True).compress(b"\n".join([*lines, b""]))
        self.store.write(segment.key, data)
        return replace(segment, size=len(data))

    def lines(self, segment: Segment) -> list[bytes]:
        """None of them if the file is damaged or gone, which `damaged` then says."""
        data = self.store.read(segment.key)
        if data is None:
            return self._lines_after_compaction(segment)
        try:
            if zstandard.frame_content_size(data) > MAX_CONTENT:
                return self.pass_over(segment, f"holds over {MAX_CONTENT >> 20} MiB")
            lines = _split(zstandard.ZstdDecompressor().decompress(data, MAX_CONTENT, allow_extra_data=False))
        except zstandard.ZstdError:
            return self.pass_over(segment, "is damaged or cut off")
        if not _is_numbered(lines, segment):
            return self.pass_over(segment, "does not hold the records that its name promises")
        return lines

    def in_order(self, segments: Iterable[Segment]) -> Iterator[bytes]:
        """The records of one run, each once. Files overlap after a crash in compaction, or if a clock went back."""
        for group in overlapping(segments):
            if len(group) == 1:
                yield from self.lines(group[0])
                continue
            previous = None
            for line in heapq.merge(*map(self.lines, group), key=seq_of):
                if line != previous:
                    yield line
                previous = line

    def pass_over(self, segment: Segment, reason: str) -> list[bytes]:
        self.damaged[f"{self.store.location}/{segment.key}"] = reason
        return []

    def _lines_after_compaction(self, segment: Segment) -> list[bytes]:
        for heir in self.segments(segment.folder):
            covers = (
                heir.first <= segment.first and segment.last <= heir.last and heir.since <= segment.since <= heir.until
            )
            if heir != segment and heir.run == segment.run and covers:
                return [line for line in self.lines(heir) if segment.first <= seq_of(line) <= segment.last]
        return self.pass_over(segment, "was deleted while it was being read")


def overlapping(segments: Iterable[Segment]) -> list[list[Segment]]:
    """Groups whose numbers do not overlap those of any other, in order."""
    groups: list[list[Segment]] = []
    reached = -1
    for segment in sorted(segments, key=attrgetter("first", "last")):
        if segment.first > reached:
            groups.append([])
        groups[-1].append(segment)
        reached = max(reached, segment.last)
    return groups


def _split(content: bytes) -> list[bytes]:
    """For lines this long, `find` is several times as fast as `split`."""
    lines, start = [], 0
    while (end := content.find(b"\n", start)) >= 0:
        lines.append(content[start:end])
        start = end + 1
    return lines


def _is_numbered(lines: list[bytes], segment: Segment) -> bool:
    try:
        numbers = list(map(seq_of, lines))
    except ValueError:
        return False
    return numbers[:1] + numbers[-1:] == [segment.first, segment.last]
