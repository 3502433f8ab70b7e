"""Merges the batches of any number of logs by time, in bounded memory."""

import heapq
import os
import pickle
import sys
import tempfile
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import IO

from condor_triage.analyze.reading import Job, Ranked, read_log
from condor_triage.analyze.survey import Part
from condor_triage.logs.packing import pack, unpack
from condor_triage.logs.pieces import prepare_worker
from condor_triage.logs.scanner import Scanner
from condor_triage.messages.log_batch import LogBatch

WORTH_A_PROCESS = 16 << 20
"""Bytes of log."""
MAX_WORKERS = 4
SWITCH_SECONDS = 0.0005
"""A worker waits while a thread here reads its result, and that thread waits this long for the engine at each read."""
AT_ONCE = 64
"""Logs that are open together. The batches of further ones wait in a temporary file."""
LARGE_LOGS = 6
"""So many logs are read in large pieces. What is scanned waits in memory for its turn."""


def read_logs(logs: list[list[Part]], job: Job) -> Generator[Ranked, None, None]:
    """Gives the same sequence with any number of processes."""
    sizes = [sum(part.file.expected_size for part in parts) for parts in logs]
    large = set(heapq.nlargest(LARGE_LOGS, range(len(logs)), key=sizes.__getitem__))
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    with ExitStack() as stack:
        scanner, pool = Scanner(job.signatures), None
        if cores > 1 and sum(sizes) > WORTH_A_PROCESS:
            from condor_triage.runtime.worker import workers

            pool = stack.enter_context(workers(min(cores, MAX_WORKERS), partial(prepare_worker, job.signatures)))
            stack.callback(sys.setswitchinterval, sys.getswitchinterval())
            sys.setswitchinterval(SWITCH_SECONDS)

        def group(start: int) -> Iterator[Ranked]:
            numbers = range(start, min(start + AT_ONCE, len(logs)))
            return _merged(read_log(logs[number], number, number in large, job, scanner, pool) for number in numbers)

        waiting = stack.enter_context(tempfile.TemporaryFile())
        later = [_set_aside(group(start), waiting) for start in range(AT_ONCE, len(logs), AT_ONCE)]
        yield from _merged([group(0), *later])


def _merged(streams: Iterable[Iterator[Ranked]]) -> Iterator[Ranked]:
    return (item for item in heapq.merge(*streams, key=lambda item: item[:2]) if item[2] is not None)


def _set_aside(items: Iterator[Ranked], file: IO[bytes]) -> Iterator[Ranked]:
    start = file.tell()
    for time, number, record in items:
        pickle.dump((time, number, pack(record) if isinstance(record, LogBatch) else record), file)
    end = file.tell()

    def stored(offset: int) -> Iterator[Ranked]:
        while offset < end:
            file.seek(offset)
            time, number, record = pickle.load(file)
            offset = file.tell()
            yield time, number, unpack(record) if isinstance(record, bytes) else record

    return stored(start)
