"""Finds what is growing in HTCondor's directories, within a fixed budget however many files there are."""

import contextlib
import heapq
import os
import stat
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from condor_triage.messages.host_report import Growth, Resource

MAX_ENTRIES = 10_000
MAX_SECONDS = 2
REMEMBERED = 1000
"""The largest files. Any other that was written to counts as new."""
MAX_LISTED = 3
BLOCK = 512


class FileSize(NamedTuple):
    path: str
    uid: int
    size: int
    changed: float


class EarlierWalk(NamedTuple):
    at: float
    sizes: dict[str, int]


def entries(directories: Iterable[str], mount_points: Collection[str]) -> Iterator[FileSize]:
    """Those of the most lately changed directories first. It never touches another mount, nor follows a link."""
    waiting, left, deadline = [(0.0, path) for path in directories], MAX_ENTRIES, time.monotonic() + MAX_SECONDS
    while waiting:
        with contextlib.suppress(OSError), os.scandir(heapq.heappop(waiting)[1]) as listing:
            for entry in listing:
                if (left := left - 1) < 0 or time.monotonic() > deadline:
                    return
                if entry.path not in mount_points:
                    with contextlib.suppress(FileNotFoundError):
                        status = entry.stat(follow_symlinks=False)
                        yield FileSize(entry.path, status.st_uid, status.st_blocks * BLOCK, status.st_ctime)
                        if stat.S_ISDIR(status.st_mode):
                            heapq.heappush(waiting, (-status.st_mtime, entry.path))


def compare(
    seen: Iterable[FileSize], since: EarlierWalk | None, now: float, resource: Resource, name_of: Callable[[int], str]
) -> tuple[list[Growth], EarlierWalk]:
    """The growth of each owner, with the deepest path that holds most of it, and the baseline for the next walk."""
    by_owner: dict[int, Counter[str]] = defaultdict(Counter)
    largest: list[tuple[int, str]] = []
    for entry in seen:
        (heapq.heappush if len(largest) < REMEMBERED else heapq.heappushpop)(largest, (entry.size, entry.path))
        if since and entry.changed >= since.at:
            before = since.sizes.get(entry.path)
            if (amount := entry.size - (before or 0) if resource == "space" else before is None) > 0:
                by_owner[entry.uid][entry.path] += amount
    grown = [
        Growth(path=_holder(amounts), owner=name_of(uid), amount=amounts.total(), seconds=round(now - since.at))
        for uid, amounts in heapq.nlargest(MAX_LISTED, by_owner.items(), lambda item: item[1].total())
        if since
    ]
    return grown, EarlierWalk(now, {path: size for size, path in largest})


def _holder(amounts: Counter[str]) -> str:
    within: Counter[str] = Counter()
    for path, amount in amounts.items():
        while path != "/":
            within[path] += amount
            path = os.path.dirname(path)
    total = amounts.total()
    return os.fsencode(
        max((path for path, amount in within.items() if 2 * amount > total), key=len, default="/")
    ).decode(errors="replace")
