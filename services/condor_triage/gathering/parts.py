"""Runs the parts of a gathering side by side, and leaves behind those that hang."""

import threading
import time
from collections.abc import Callable
from typing import TypeVar

from condor_triage.errors import UserError

T = TypeVar("T")


class ParallelTasks:
    def __init__(self) -> None:
        self.warnings: list[str] = []
        self._began = time.monotonic()
        self._failure: BaseException | None = None

    def start(self, what: str, work: Callable[[], T], seconds: float) -> Callable[[], T | None]:
        """Returns how to wait for the result, until that long after the gathering began. Without one it warns."""
        result: list[T] = []

        def run() -> None:
            try:
                result.append(work())
            except (UserError, OSError) as error:
                self.warnings.append(f"{what} could not be read: {error}")
            except Exception as error:
                self._failure = error

        thread = threading.Thread(target=run, daemon=True)
        thread.start()

        def wait() -> T | None:
            thread.join(self._began + seconds - time.monotonic())
            if self._failure:
                raise self._failure
            if thread.is_alive():
                self.warnings.append(f"{what} could not be read within {seconds:g} s")
            return next(iter(result), None)

        return wait
