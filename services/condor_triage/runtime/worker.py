"""Processes that work for a command, and never outlast it."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing.synchronize import Event

_unwanted: Event | None = None


@contextmanager
def workers(count: int, prepare: Callable[[], object] | None = None) -> Iterator[Executor]:
    """Long tasks call `stop_if_unwanted` now and then. Killing one that is sending its result would hang the pool."""
    unwanted = multiprocessing.Event()
    executor = ProcessPoolExecutor(count, initializer=_become_worker, initargs=(unwanted, prepare))
    try:
        yield executor
    finally:
        unwanted.set()
        executor.shutdown(cancel_futures=True)


def stop_if_unwanted() -> None:
    if _unwanted and _unwanted.is_set():
        raise CancelledError


def _become_worker(unwanted: Event, prepare: Callable[[], object] | None) -> None:
    """Leaves signals for the whole command, as from Ctrl-C or `timeout`, to the parent, and ends with it."""
    global _unwanted
    _unwanted = unwanted
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.setpgrp()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # the parent's handler would break off a result, and go on
    threading.Thread(target=_end_with_parent, daemon=True).start()
    if prepare:
        prepare()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
