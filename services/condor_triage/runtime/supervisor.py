"""Runs each stage in a thread, and starts it again when it crashes."""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial

from condor_triage.errors import Outage, UserError
from condor_triage.runtime.stage import Stage

MAX_CRASHES = 5
"""In a row, after which a required stage ends the process."""
STEADY_AFTER = 60
FIRST_PAUSE = 0.5
MAX_PAUSE = 60
RETRY_AFTER_OUTAGE = 1
COMPLAIN_EVERY = 60
STOP_WITHIN = 20
log = logging.getLogger(__name__)


def outlast_outages(
    stage: Stage, work: Callable[[], None], stopping: threading.Event, on_outage: Callable[[Outage], None] | None = None
) -> None:
    """Calls `work` again after each outage. A stage that must serve meanwhile puts only its use of the bus in here."""
    quiet_until = 0.0
    while not stopping.is_set():
        try:
            work()
            return
        except Outage as error:
            stage.count("bus_errors")
            stage.beat(ready=False)
            if time.monotonic() >= quiet_until:
                quiet_until = time.monotonic() + COMPLAIN_EVERY
                log.warning("%s; the %s will go on where it was", error, stage.name)
            if on_outage:
                on_outage(error)
            stopping.wait(RETRY_AFTER_OUTAGE)


class Supervisor:
    def __init__(self) -> None:
        self.stages: list[Stage] = []
        self.failure: Exception | None = None
        self.stopping = threading.Event()
        self._threads: list[threading.Thread] = []

    def start(self, name: str, work: Callable[[Stage], None], required: bool = True) -> None:
        stage = Stage(name)
        thread = threading.Thread(target=self._keep_running, args=(stage, work, required), name=name, daemon=True)
        self.stages.append(stage)
        self._threads.append(thread)
        thread.start()

    def stop(self) -> list[str]:
        """In the order of starting, so that each stage can take the last words of those before it.

        Returns the names of those that did not stop in time.
        """
        self.stopping.set()
        deadline = time.monotonic() + STOP_WITHIN
        for stage, thread in zip(self.stages, self._threads, strict=True):
            stage.stopping.set()
            thread.join(2)
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))
        return [thread.name for thread in self._threads if thread.is_alive()]

    def _keep_running(self, stage: Stage, work: Callable[[Stage], None], required: bool) -> None:
        crashes, last_complaint = 0, ""
        while not self.stopping.is_set():
            started = time.monotonic()
            try:
                outlast_outages(stage, partial(work, stage), self.stopping)
                if required:
                    self.stopping.set()
                return
            except Exception as error:
                stage.ready = False
                stage.count("crashes")
                crashes = 1 if time.monotonic() - started > STEADY_AFTER else crashes + 1
                expected = isinstance(error, UserError)
                if required and (expected or crashes >= MAX_CRASHES):
                    self.failure = self.failure or error
                    self.stopping.set()
                elif str(error) != last_complaint or crashes == 1:
                    log.error("the %s failed and will be started again: %s", stage.name, error, exc_info=not expected)
                last_complaint = str(error)
            self.stopping.wait(min(FIRST_PAUSE * 2 ** min(crashes - 1, 10), MAX_PAUSE))
