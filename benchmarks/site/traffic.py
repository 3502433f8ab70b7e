"""Plays the simulated pools onto the bus in real time, and injects faults into them."""

import queue
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass

from benchmarks.site import tapes
from benchmarks.site.pools import Overlay, Pool
from condor_triage.bus.interface import Bus, BusError
from condor_triage.bus.log_records import outgoing
from condor_triage.messages.base import Observed
from condor_triage.messages.log_batch import LogBatch
from condor_triage.messages.observations import Tick
from condor_triage.messages.raw import RawLines

PAST_STEP = 300
PASS_EVERY = 0.25
MAX_ATTEMPTS = 60


@dataclass(frozen=True)
class Fault:
    """One decisive `line`, or the logs of the recording named after the kind, or else a shipper that falls silent."""

    kind: str
    role: str
    logs: tuple[str, ...] = ()
    line: str = ""


_NO_DESCRIPTORS = "**** PANIC -- OUT OF FILE DESCRIPTORS at line 235 in ./src/condor_io/reli_sock.cpp"
_NO_MEMORY = 'ERROR "Out of memory!  12s ago: vsize=4100000 KB, rss=3900000 KB" at line 1 in file daemon_core_main.cpp'
SUDDEN = (
    Fault("file_descriptors_exhausted", "cm", ("CollectorLog",), _NO_DESCRIPTORS),
    Fault("out_of_memory", "cm", ("NegotiatorLog",), _NO_MEMORY),
)
RECORDED = (
    Fault("auth_failure_storm", "ap", ("SchedLog",)),
    Fault("daemon_crash_loop", "ap", ("MasterLog", "SchedLog")),
    Fault("disk_full", "ap", ("MasterLog", "SchedLog")),
    Fault("file_descriptors_exhausted", "ap", ("SchedLog",)),
    Fault("hold_storm", "ap", ("SchedLog", "ShadowLog")),
    Fault("job_queue_corrupt", "ap", ("MasterLog", "SchedLog")),
    Fault("shadow_exception_storm", "ap", ("SchedLog", "ShadowLog")),
)
SILENCE = Fault("source_lost", "ap")


@dataclass(frozen=True)
class Injected:
    kind: str
    pool: str
    host: str
    at: float


def _sent_at_once(record: Observed) -> Observed:
    """Or the stamps of a log that pauses in time with the steps would seem steadily late."""
    return record.model_copy(update={"at": record.through}) if isinstance(record, LogBatch) else record


class Traffic:
    """All hosts share one producer. As a shipper does, it sends again whatever the bus did not confirm."""

    def __init__(self, bus: Bus, pools: int, past: int) -> None:
        self._bus, self._start = bus, int(time.time()) - past
        self.pools = [Pool(number, self._start) for number in range(pools)]
        self.records = 0
        self._unharmed = self.pools[1:]  # the first is kept for the storm
        self._orders: queue.SimpleQueue[tuple[Fault, Pool]] = queue.SimpleQueue()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._play, daemon=True)

    @property
    def lines(self) -> int:
        return sum(host.lines for pool in self.pools for host in pool.hosts.values())

    def __enter__(self) -> "Traffic":
        """First sends the past. Each tick leads its step, or all hosts' clocks would seem a steady step ahead."""
        now = self._start
        while (now := now + PAST_STEP) < time.time():
            for pool in self.pools:
                records = [_sent_at_once(record) for record in pool.advance(now) if not isinstance(record, RawLines)]
                self._send([Tick(pool=pool.name, source="correlator", at=now), *records])
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()

    def inject(self, fault: Fault) -> Injected:
        """Into a pool that has had none."""
        assert self._thread.is_alive(), "the simulated hosts have given up"
        pool = self._unharmed.pop(0)
        self._orders.put((fault, pool))
        return Injected(fault.kind, pool.name, pool.hosts[fault.role].name, time.time())

    def _play(self) -> None:
        repeated_at = 0
        while not self._stopping.wait(PASS_EVERY):
            now = int(time.time())
            records = [record for pool in self.pools for record in pool.advance(now)]
            while not self._orders.empty():
                records += self._begin(*self._orders.get(), now)
            # A shipper that is killed between sending and noting it sends its last records again.
            if not (host := self.pools[now % len(self.pools)].hosts["ap"]).silent and now != repeated_at:
                records, repeated_at = records + host.last_sent, now
            self._send(records)

    @staticmethod
    def _begin(fault: Fault, pool: Pool, now: int) -> list[Observed]:
        host = pool.hosts[fault.role]
        if fault.line:
            return host.ship(now, (fault.logs[0], fault.line))
        host.overlays += [Overlay(tapes.faulty(fault.kind), log, now) for log in fault.logs]
        host.silent = not fault.logs
        return []

    def _send(self, messages: Iterable[Observed]) -> None:
        records = list(map(outgoing, messages))
        for attempts_left in reversed(range(MAX_ATTEMPTS)):
            try:
                self._bus.publish(records)
                break
            except BusError:
                if not attempts_left:
                    raise
                time.sleep(1)
        self.records += len(records)
