"""The threads within one stage."""

import threading
import time
from collections.abc import Callable


class ThreadGroup:
    """Threads that stop together. They are daemons, so that one stuck in a call cannot keep the process alive."""

    def __init__(self, name: str) -> None:
        self.stopping = threading.Event()
        self.failure: Exception | None = None
        self._name = name
        self._threads: list[threading.Thread] = []

    def running(self) -> bool:
        return not self.stopping.is_set()

    def start(self, work: Callable[[], None]) -> None:
        def guarded() -> None:
            try:
                work()
            except Exception as error:
                self.failure = error

        self._threads.append(threading.Thread(target=guarded, name=self._name, daemon=True))
        self._threads[-1].start()

    def stop(self, timeout: float) -> None:
        self.stopping.set()
        deadline = time.monotonic() + timeout
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))
