"""Merges the batches of any number of logs by time, in bounded memory."""

import heapq
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO

from condor_triage.analyze import bundles
from condor_triage.analyze.reading import Job, Log, Ranked, read_log
from condor_triage.logs.scanner import Scanner
from condor_triage.logs.stream import BLOCK_BYTES

AT_ONCE = 64
"""Logs that are open together. The batches of further ones wait in a temporary file."""


def read_logs(logs: list[Log], job: Job) -> Iterator[Ranked]:
    # Once it has freed one large piece, glibc keeps freed memory instead of asking the kernel anew for each block.
    # That saves a quarter of the scan's time.
    bytes(16 * BLOCK_BYTES)
    scanner = Scanner(job.signatures)

    def group(start: int) -> Iterator[Ranked]:
        return merged(read_log(log, job, scanner) for log in logs[start : start + AT_ONCE])

    with tempfile.TemporaryFile() as waiting:
        later = [_set_aside(group(start), waiting) for start in range(AT_ONCE, len(logs), AT_ONCE)]
        yield from merged([group(0), *later])


def merged(streams: Iterable[Iterator[Ranked]]) -> Iterator[Ranked]:
    return heapq.merge(*streams, key=lambda item: item[:2])


def _set_aside(items: Iterator[Ranked], file: IO[bytes]) -> Iterator[Ranked]:
    places = [(file.tell(), file.write(bundle)) for bundle in bundles.pack(items)]

    def stored() -> Iterator[bytes]:
        for offset, size in places:
            file.seek(offset)
            yield file.read(size)

    return bundles.unpack(stored())
