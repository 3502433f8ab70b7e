"""Shares a fixed effort among any number of processes."""

from collections import OrderedDict
from collections.abc import Callable, Iterable

from condor_triage.shipper.probe.census import Member


class RoundRobin:
    def __init__(self, belongs: Callable[[Member], bool]) -> None:
        self._belongs = belongs
        self._new: OrderedDict[Member, None] = OrderedDict()
        self._waiting: OrderedDict[Member, None] = OrderedDict()

    def add(self, members: Iterable[Member]) -> None:
        self._new |= dict.fromkeys(members)

    def take(self, count: int) -> list[Member]:
        """New ones first, but they leave the others half of the turns."""
        chosen = self._next(self._new, max(count // 2, count - len(self._waiting)))
        chosen += self._next(self._waiting, count - len(chosen))
        self._waiting |= dict.fromkeys(chosen)
        return chosen

    def _next(self, queue: OrderedDict[Member, None], count: int) -> list[Member]:
        chosen: list[Member] = []
        while queue and len(chosen) < count:
            if self._belongs(member := queue.popitem(last=False)[0]):
                chosen.append(member)
        return chosen
