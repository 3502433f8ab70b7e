"""Sends a service's own log to Fluentd, as a copy that never holds the service up."""

import logging
import socket
import threading
from collections import deque
from typing import Any

from condor_triage.config.notifier import FluentdSettings
from condor_triage.notifier.destinations.fluentd import Fluentd
from condor_triage.notifier.destinations.interface import Unavailable

MAX_WAITING = 5000
SEND_EVERY = 1


class FluentdHandler(logging.Handler):
    def __init__(self, settings: FluentdSettings) -> None:
        super().__init__()
        self._fluentd, self._host = Fluentd(settings), socket.gethostname()
        self._waiting: deque[tuple[float, dict[str, Any]]] = deque()
        self._dropped = 0
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_sending, name="fluentd-log", daemon=True)
        self._thread.start()

    def emit(self, record: logging.LogRecord) -> None:
        if len(self._waiting) >= MAX_WAITING:
            self._dropped += 1
            return
        message = self.format(record).encode(errors="backslashreplace").decode()
        fields = {"host": self._host, "level": record.levelname.lower(), "stage": record.threadName}
        fields |= {"logger": record.name, "message": message}
        self._waiting.append((record.created, fields | ({"dropped_before": self._dropped} if self._dropped else {})))
        self._dropped = 0

    def close(self) -> None:
        self._closing.set()
        self._thread.join(2)
        super().close()

    def _keep_sending(self) -> None:
        closing = False
        while not closing:
            closing = self._closing.wait(SEND_EVERY)
            batch = [self._waiting[index] for index in range(len(self._waiting))]
            try:
                self._fluentd.emit("log", batch)
            except Unavailable:
                continue
            for _ in batch:
                self._waiting.popleft()
