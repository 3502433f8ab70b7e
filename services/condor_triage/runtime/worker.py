"""What every worker process does first."""

import multiprocessing
import os
import signal
import threading


def become_worker() -> None:
    """Leaves Ctrl-C to the parent, and ends with it however that ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
