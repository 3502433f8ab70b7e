"""Joins the small files of an hour."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from condor_triage.archiver.archive import Archive, overlapping
from condor_triage.archiver.layout import HOUR, Segment

LARGE_ENOUGH = 2 * 2**20
"""Compressed bytes. Readers hold a whole file in memory."""
MOST_CONTENT = 64 * 2**20
QUIET_FOR = 300
"""An hour to which nothing has been added for this long is taken to be complete."""


def plan(segments: Iterable[Segment], now: float) -> Iterator[list[Segment]]:
    """Groups of one folder's files that should each become one."""
    hours: dict[tuple[str, int], list[Segment]] = defaultdict(list)
    for segment in segments:
        hours[segment.run, segment.since // HOUR].append(segment)
    for of_hour in hours.values():
        if max(segment.modified for segment in of_hour) <= now - QUIET_FOR:
            yield from (group for group in _filled(of_hour) if len(group) > 1)


def _filled(segments: list[Segment]) -> Iterator[list[Segment]]:
    group: list[Segment] = []
    for inseparable in overlapping(segments):
        if group and sum(segment.size for segment in group + inseparable) > LARGE_ENOUGH:
            yield group
            group = []
        group += inseparable
    yield group


def join(archive: Archive, group: list[Segment]) -> None:
    """A crash leaves the joined file beside some of its parts. Readers take each record once; the next pass tidies."""
    parts: list[Segment] = []
    lines: list[bytes] = []
    for inseparable in overlapping(group):
        archive.damaged.clear()
        more = list(archive.in_order(inseparable))
        # A damaged file stays as it is, so that replay names it and someone can try to mend it.
        if archive.damaged or sum(map(len, lines + more)) > MOST_CONTENT:
            _replace(archive, parts, lines)
            parts, lines = [], []
        if not archive.damaged:
            parts += inseparable
            lines += more
    _replace(archive, parts, lines)


def _replace(archive: Archive, parts: list[Segment], lines: list[bytes]) -> None:
    if len(parts) < 2:
        return
    joined = replace(
        parts[0],
        since=min(part.since for part in parts),
        until=max(part.until for part in parts),
        last=max(part.last for part in parts),
    )
    archive.write(joined, lines)
    for part in parts:
        if part != joined:
            archive.store.delete(part.key)
