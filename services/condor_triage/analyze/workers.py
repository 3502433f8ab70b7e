"""Scans large inputs in other processes, while this one runs the engine."""

import multiprocessing
import os
import queue
import sys
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from multiprocessing.process import BaseProcess

from condor_triage.analyze import bundles
from condor_triage.analyze.merging import merged, read_logs
from condor_triage.analyze.reading import Job, Log, Ranked
from condor_triage.analyze.survey import Part
from condor_triage.logs.block import MAX_LINE
from condor_triage.logs.stream import BLOCK_BYTES
from condor_triage.runtime.worker import become_worker

WORTH_A_PROCESS = 24 << 20
"""Bytes of log."""
MAX_WORKERS = 4
"""Even on two cores: logs cost unequal time per byte, and the kernel shares the cores out better than sizes can."""
BUNDLES_AHEAD = 24
CHUNK = BLOCK_BYTES - MAX_LINE  # with the unfinished line before it, still one block
LARGE_LOGS = 8
"""So many logs are read in whole chunks, and the others in eighths: what is scanned waits in memory for its turn."""


def read_in_parallel(logs: list[list[Part]], job: Job) -> Generator[Ranked, None, None]:
    """Gives the same sequence with any number of processes."""
    sizes = [sum(part.file.expected_size for part in parts) for parts in logs]
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    in_parallel = cores > 1 and sum(sizes) > WORTH_A_PROCESS
    shares: list[list[Log]] = [[] for _ in range(min(MAX_WORKERS, len(logs)) if in_parallel else 1)]
    loads = [0] * len(shares)
    for place, number in enumerate(sorted(range(len(logs)), key=sizes.__getitem__, reverse=True)):
        lightest = loads.index(min(loads))
        shares[lightest].append(Log(number, logs[number], CHUNK if place < LARGE_LOGS else CHUNK // 8))
        loads[lightest] += sizes[number]
    if not in_parallel:
        yield from read_logs(shares[0], job)
        return
    with ExitStack() as stack:
        yield from merged([_from_worker(share, job, stack) for share in shares])


def _from_worker(logs: list[Log], job: Job, stack: ExitStack) -> Iterator[Ranked]:
    context = multiprocessing.get_context("fork") if sys.platform == "linux" else multiprocessing.get_context("spawn")
    results: multiprocessing.Queue[bytes] = context.Queue(BUNDLES_AHEAD)
    worker = context.Process(target=_work, args=(logs, job, results), daemon=True)
    worker.start()
    stack.callback(worker.join)
    stack.callback(worker.kill)
    return bundles.unpack(iter(lambda: _next_bundle(worker, results), b""))


def _work(logs: list[Log], job: Job, results: "multiprocessing.Queue[bytes]") -> None:
    become_worker()
    for bundle in bundles.pack(read_logs(logs, job)):
        results.put(bundle)
    results.put(b"")


def _next_bundle(worker: BaseProcess, results: "multiprocessing.Queue[bytes]") -> bytes:
    while True:
        try:
            return results.get(timeout=1)
        except queue.Empty:
            if worker.exitcode:
                raise RuntimeError(f"a process that read logs ended with status {worker.exitcode}") from None
