"""Scans large inputs in other processes, while this one runs the engine."""

import heapq
import multiprocessing
import os
import pickle
import queue
import signal
import sys
import threading
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from multiprocessing.process import BaseProcess

from condor_triage.analyze.reading import Job, Ranked, rank, read_logs
from condor_triage.analyze.survey import Part
from condor_triage.messages.log_batch import LogBatch

WORTH_A_PROCESS = 24 << 20
"""Bytes of log."""
MAX_WORKERS = 3
COMPRESSION = 10
BUNDLE_BYTES = 512 << 10
BUNDLES_AHEAD = 6


def read_in_parallel(logs: list[list[Part]], job: Job) -> Generator[Ranked, None, None]:
    """Gives the same sequence with any number of processes."""
    sizes = [sum(map(expected_size, parts)) for parts in logs]
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    if cores == 1 or sum(sizes) < WORTH_A_PROCESS:
        yield from read_logs(dict(enumerate(logs)), job, len(logs))
        return
    context = multiprocessing.get_context("fork") if sys.platform == "linux" else multiprocessing.get_context("spawn")
    with ExitStack() as stack:
        streams = []
        for share in _shares(sizes, min(cores, MAX_WORKERS, len(logs))):
            bundles: multiprocessing.Queue[bytes] = context.Queue(BUNDLES_AHEAD)
            own = {number: logs[number] for number in share}
            worker: BaseProcess = context.Process(target=_work, args=(own, job, len(logs), bundles), daemon=True)
            worker.start()
            stack.callback(worker.join)
            stack.callback(worker.kill)
            streams.append(_received(worker, bundles))
        yield from heapq.merge(*streams, key=rank)


def expected_size(part: Part) -> int:
    return part.file.size * (COMPRESSION if part.file.compressed else 1)


def _shares(sizes: list[int], workers: int) -> list[list[int]]:
    shares: list[list[int]] = [[] for _ in range(workers)]
    loads = [0] * workers
    for number in sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True):
        lightest = loads.index(min(loads))
        shares[lightest].append(number)
        loads[lightest] += sizes[number]
    return shares


def _work(logs: dict[int, list[Part]], job: Job, total: int, bundles: "multiprocessing.Queue[bytes]") -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its workers
    threading.Thread(target=_end_with_parent, daemon=True).start()
    bundle: list[Ranked] = []
    covered = 0
    for item in read_logs(logs, job, total):
        bundle.append(item)
        covered += max(item[2].end - item[2].start, 2048) if isinstance(item[2], LogBatch) else 2048
        if covered >= BUNDLE_BYTES:
            bundles.put(pickle.dumps(bundle))
            bundle, covered = [], 0
    bundles.put(pickle.dumps(bundle))
    bundles.put(b"")


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _received(worker: BaseProcess, bundles: "multiprocessing.Queue[bytes]") -> Iterator[Ranked]:
    while True:
        try:
            bundle = bundles.get(timeout=1)
        except queue.Empty:
            if worker.exitcode:
                raise RuntimeError(f"a process that read logs ended with status {worker.exitcode}") from None
            continue
        if not bundle:
            return
        yield from pickle.loads(bundle)
