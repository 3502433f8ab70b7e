"""A span of time in which something was wrong, and the one way to group things by the gaps between them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, TypedDict, TypeVar

T = TypeVar("T")


class Times(TypedDict):
    started: int
    detected: int
    last_seen: int
    ended: int | None


@dataclass(frozen=True)
class Span(Generic[T]):
    """Its times mean what a finding's do."""

    started: int
    detected: int
    last_seen: int
    ended: int | None
    events: T
    """What was seen in it."""

    @property
    def times(self) -> Times:
        """For `Finding(**span.times, ...)`."""
        return Times(started=self.started, detected=self.detected, last_seen=self.last_seen, ended=self.ended)


def group_by_gaps(
    items: Iterable[T], gap: float, start: Callable[[T], int], end: Callable[[T], int] | None = None
) -> list[list[T]]:
    """In order of time. A group ends where over `gap` seconds pass with no item. For plain times, `start` is `int`."""
    groups: list[list[T]] = []
    reached = 0
    for item in sorted(items, key=start):
        if not groups or start(item) - reached > gap:
            groups.append([])
        groups[-1].append(item)
        reached = max(reached, (end or start)(item))
    return groups
