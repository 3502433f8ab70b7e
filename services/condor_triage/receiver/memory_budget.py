"""Bounds the memory that all connections together hold for messages that are not stored yet."""

import threading

FREE_BYTES = 2**15
"""What any connection may hold, so that small messages pass while large ones wait."""
SHARED_BYTES = 24 * 2**20


class MemoryBudget:
    """The connection that has held memory longest may exceed it: otherwise all could wait, each with half a message."""

    def __init__(self) -> None:
        self._held: dict[object, int] = {}
        self._changed = threading.Condition()

    def hold(self, holder: object, size: int, timeout: float = 0) -> bool:
        """Notes what a connection holds. False if it may not read more yet, which makes its agent wait."""
        with self._changed:
            if size < self._held.get(holder, 0):
                self._changed.notify_all()
            if size <= FREE_BYTES:
                self._held.pop(holder, None)
                return True
            self._held[holder] = size
            return self._changed.wait_for(
                lambda: next(iter(self._held)) is holder or sum(self._held.values()) < SHARED_BYTES, timeout
            )
