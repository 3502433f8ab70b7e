"""Runs calls that may never return, such as any that touch a stalled filesystem."""

import contextlib
import threading
import time
from collections import deque
from collections.abc import Callable, Hashable, Iterable
from typing import Generic, TypeVar

Item = TypeVar("Item", bound=Hashable)
Result = TypeVar("Result")
MAX_STUCK = 32


class HangGuard(Generic[Item]):
    """A call that hangs keeps its thread, and its item is passed over until it returns."""

    def __init__(self, patience: float = 0.5) -> None:
        self._patience = patience
        self.running: dict[Item, float] = {}
        """When each unfinished call began, by the monotonic clock."""

    def map(self, call: Callable[[Item], Result], items: Iterable[Item]) -> dict[Item, Result]:
        """Leaves out the items whose call hangs or raises OSError, as it does for a process that has just ended."""
        todo = deque(item for item in items if item not in self.running)
        results: dict[Item, Result] = {}
        failures: list[Exception] = []

        def work() -> None:
            with contextlib.suppress(IndexError):
                while True:
                    item = todo.popleft()
                    self.running[item] = time.monotonic()
                    try:
                        results[item] = call(item)
                    except OSError:
                        pass
                    except Exception as error:
                        failures.append(error)
                    finally:
                        del self.running[item]

        while todo and len(self.running) < MAX_STUCK:
            worker = threading.Thread(target=work, name="probe-call", daemon=True)
            worker.start()
            left = None
            while worker.is_alive() and left != len(todo):
                left = len(todo)
                worker.join(self._patience)
        todo.clear()
        if failures:
            raise failures[0]
        return dict(results)
