"""Fluentd or Fluent Bit, through fluent-logger."""

import socket
from collections.abc import Iterable
from typing import Any

from fluent.sender import FluentSender

from condor_triage.config.notifier import FluentdSettings
from condor_triage.notifier.destinations.interface import TIMEOUT, Unavailable
from condor_triage.notifier.notice import Notice


class Fluentd:
    def __init__(self, settings: FluentdSettings) -> None:
        self._settings = settings

    def send(self, notice: Notice, now: float) -> dict[str, str]:
        records = (
            (now, {"event": part.event, **incident.model_dump(mode="json")})
            for part in notice.each()
            for incident in part.incidents
        )
        self.emit("incident", records)
        return {}

    def emit(self, label: str, records: Iterable[tuple[float, dict[str, Any]]]) -> None:
        """The library's buffer drops data silently, so a sender serves one attempt and its buffer is never used."""
        settings = self._settings
        options = {"timeout": TIMEOUT, "nanosecond_precision": True, "forward_packet_error": False}
        with FluentSender(settings.tag, settings.host, settings.port, **options) as sender:
            for time, record in records:
                if not sender.emit_with_time(label, time, record):
                    sender.pendings = None
                    raise Unavailable(f"{settings.host}:{settings.port}: {sender.last_error}")
            try:
                if sender.socket:
                    _wait_until_read(sender.socket)
            except OSError as error:
                raise Unavailable(f"{settings.host}:{settings.port}: it did not read the records: {error}") from None


def _wait_until_read(link: socket.socket) -> None:
    """The library has no acknowledgements. A server hangs up once it has read to the end, and resets if it has not."""
    link.shutdown(socket.SHUT_WR)
    while link.recv(4096):
        pass
