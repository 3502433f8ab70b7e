"""What the kernel's NFS client says of each mount, in /proc/self/mountstats."""

import re
from collections import deque
from typing import NamedTuple

from condor_triage.messages.probe import WINDOW, NfsActivity
from condor_triage.runtime.disk import unescaped
from condor_triage.shipper.probe.procfs import Proc

RECENT = 15
"""The seconds that a report covers, so that it shows the stall and not the work before it."""
_OPERATION = re.compile(r"^\s+\w+: (\d+) (\d+) \d+ (\d+) (\d+) \d+ \d+ (\d+)", re.MULTILINE)
# One line for each connection: the port and the counts of binds and, but for UDP, connects come before the sends.
_TRANSPORT = re.compile(r"^\s+xprt:\s+(?:udp(?: \d+){2}|\w+(?: \d+){5}) (\d+) (\d+)", re.MULTILINE)


class NfsCounters(NamedTuple):
    """An operation counts only once it is complete, so a dead server shows in `sends` and `replies` alone."""

    operations: int
    transmissions: int
    bytes_sent: int
    bytes_received: int
    milliseconds: int
    sends: int = 0
    replies: int = 0


class NfsStatistics:
    def __init__(self, proc: Proc) -> None:
        self._proc = proc
        self._readings: deque[tuple[float, dict[str, NfsCounters]]] = deque()
        self._when_well: dict[str, NfsCounters] = {}
        self._well_at = 0.0

    def read(self, now: float, *, all_well: bool) -> None:
        """While all is well, only once a minute: a host with many automounts has megabytes of statistics."""
        if all_well:
            self._readings.clear()
            if abs(now - self._well_at) >= WINDOW:
                self._when_well, self._well_at = self._counters(), now
            return
        self._readings.append((now, self._counters()))
        while len(self._readings) > 2 and not 0 <= now - self._readings[1][0] < RECENT:
            self._readings.popleft()

    def activity(self, point: str) -> NfsActivity | None:
        readings = [(at, counters[point]) for at, counters in self._readings if point in counters]
        if len(readings) < 2:
            return None
        (began, before), (now, after) = readings[0], readings[-1]
        since = NfsCounters(*(new - old for new, old in zip(after, before, strict=True)))
        if min(since) < 0 or now <= began:
            return None  # mounted anew
        # Each retransmission in an earlier stall has left the sends ahead for good.
        well = self._when_well.setdefault(point, before)
        return NfsActivity(
            seconds=round(now - began),
            operations=since.operations,
            mean_ms=since.milliseconds // max(since.operations, 1),
            retransmissions=max(0, since.transmissions - since.operations),
            replies=since.replies,
            unanswered=max(0, (after.sends - after.replies) - (well.sends - well.replies)),
            bytes_moved=since.bytes_sent + since.bytes_received,
        )

    def _counters(self) -> dict[str, NfsCounters]:
        return parse_nfs_counters(self._proc.text("self", "mountstats"))


def parse_nfs_counters(mountstats: str) -> dict[str, NfsCounters]:
    """By mount point, summed over all operations and connections."""
    counters = {}
    for section in f"\n{mountstats}".split("\ndevice ")[1:]:
        head = re.match(r"\S+ mounted on (\S+) with fstype nfs4? ", section)
        general, _, by_operation = section.partition("per-op statistics")
        if head and (operations := _OPERATION.findall(by_operation)):
            columns = [*zip(*operations, strict=True), *zip(*_TRANSPORT.findall(general), strict=True)]
            counters[unescaped(head[1])] = NfsCounters(*(sum(map(int, column)) for column in columns))
    return counters
