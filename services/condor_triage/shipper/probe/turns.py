"""Shares a fixed effort among any number of processes."""

from collections import OrderedDict
from collections.abc import Callable, Iterable

from condor_triage.shipper.probe.process_table import DaemonProcess


class RoundRobin:
    def __init__(self, belongs: Callable[[DaemonProcess], bool]) -> None:
        self._belongs = belongs
        self._new: OrderedDict[DaemonProcess, None] = OrderedDict()
        self._waiting: OrderedDict[DaemonProcess, None] = OrderedDict()

    def add(self, processes: Iterable[DaemonProcess]) -> None:
        self._new |= dict.fromkeys(processes)

    def take(self, count: int) -> list[DaemonProcess]:
        """New ones first, but they leave the others half of the turns."""
        chosen = self._next(self._new, max(count // 2, count - len(self._waiting)))
        chosen += self._next(self._waiting, count - len(chosen))
        self._waiting |= dict.fromkeys(chosen)
        return chosen

    def _next(self, queue: OrderedDict[DaemonProcess, None], count: int) -> list[DaemonProcess]:
        chosen: list[DaemonProcess] = []
        while queue and len(chosen) < count:
            if self._belongs(process := queue.popitem(last=False)[0]):
                chosen.append(process)
        return chosen
