"""What the notifier asks of a destination."""

from typing import Protocol

from condor_triage.notifier.notice import Notice

TIMEOUT = 10


class DeliveryError(Exception):
    """Says why, without any secret."""


class Unavailable(DeliveryError):
    """Another attempt may work."""

    def __init__(self, reason: str, retry_after: float = 0) -> None:
        super().__init__(reason)
        self.retry_after = retry_after


class Refused(DeliveryError):
    """It will not work until somebody changes something."""


class Destination(Protocol):
    def send(self, notice: Notice, now: float) -> dict[str, str]:
        """One attempt. Returns what it needs to find the thread again, or raises DeliveryError."""
