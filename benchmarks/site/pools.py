"""Simulated pools. They make the records that shippers and the ad collector would, with the real parser."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC
from functools import cache

from benchmarks.site import tapes
from condor_triage.logs.naming import of_daemon
from condor_triage.logs.scanner import Scanner
from condor_triage.logs.stream import LogFile, LogStream
from condor_triage.messages.base import Observed
from condor_triage.messages.log_batch import LogName
from condor_triage.messages.observations import Heartbeat
from condor_triage.messages.probe import ProbeSample
from condor_triage.messages.snapshot import Node, Snapshot
from condor_triage.shipper.probe.sampler import QUIET_EVERY
from condor_triage.shipper.reader import HEARTBEAT_EVERY

POLL_EVERY = 20
BUSY_ONE_IN = 20
NODES = 200
"""In each pool's ads. Three of them ship their logs."""
CENTRAL_MANAGER = {"CollectorLog": "collector", "NegotiatorLog": "negotiator", "MasterLog": "master"}
ACCESS_POINT = {"SchedLog": "schedd", "ShadowLog": "shadow", "SharedPortLog": "shared_port", "MasterLog": "master"}
EXECUTE_NODE = {"StartLog": "startd", "StarterLog.slot1_1": "starter", "MasterLog": "master"}
ROLES = {"cm": CENTRAL_MANAGER, "ap": ACCESS_POINT, "ep0": EXECUTE_NODE, "ep1": EXECUTE_NODE, "ep2": EXECUTE_NODE}


@dataclass
class Overlay:
    """A fault's lines, added once to those of the healthy daemon."""

    tape: tapes.Tape
    log: str
    start: int


@cache
def scanner() -> Scanner:
    return Scanner(tapes.CATALOGUE.signatures)


class Host:
    def __init__(self, pool: "Pool", role: str, start: int) -> None:
        self.name = f"{role}.{pool.name}.example.org"
        self.overlays: list[Overlay] = []
        self.silent = False
        self.lines = 0
        self.due = start + pool.chance.randrange(HEARTBEAT_EVERY)
        self.last_sent: list[Observed] = []
        self._pool, self._written, self._probe_due = pool, start, self.due
        self._raw: list[Observed] = []
        self._common = {"pool": pool.name, "source": f"shipper@{self.name}", "host": self.name}
        self._daemons = ROLES[role]
        self._streams = {
            log: LogStream(
                scanner(),
                LogFile(**self._common, log=LogName(name=log, daemon=daemon), path=f"/log/{log}", file_id=log),
                UTC,
                on_raw=self._raw.append,
            )
            for log, daemon in self._daemons.items()
        }

    def ship(self, now: int, extra: tuple[str, str] = ("", "")) -> list[Observed]:
        """All that was logged before `now`, and the `extra` line, which is (log, message), at `now`."""
        records: list[Observed] = []
        for log, stream in self._streams.items():
            text = self._text(log, now) + (f"{tapes.stamp(now)} {extra[1]}\n" if log == extra[0] else "")
            if text:
                self.lines += text.count("\n")
                records += stream.feed(text.encode(), now)
        logs = list(map(of_daemon, self._daemons.values()))
        records.append(Heartbeat(**self._common, at=now, logs=logs, through=now - 1, interval=HEARTBEAT_EVERY))
        while self._probe_due <= now:  # also in the long steps of the past, so that the engines start out full
            records.append(ProbeSample(**self._common, at=self._probe_due, daemons=sorted(self._daemons.values())))
            self._probe_due += QUIET_EVERY
        self.last_sent, self._raw[:] = records + self._raw, []
        self._written, self.due = now, now + HEARTBEAT_EVERY - (now - self.due) % HEARTBEAT_EVERY
        return self.last_sent

    def _text(self, log: str, now: int) -> str:
        pool, since = self._pool, self._written
        overlays = [each for each in self.overlays if each.log == log and since < each.start + each.tape.length]
        if not overlays:
            return pool.tape.text(log, pool.origin, since, now, pool.access_point)
        pieces = []
        for second in range(since, now):
            pieces.append(pool.tape.text(log, pool.origin, second, second + 1, pool.access_point))
            for each in overlays:
                if 0 <= second - each.start < each.tape.length:
                    pieces.append(each.tape.text(log, each.start, second, second + 1, pool.access_point))
        return "".join(pieces)


class Pool:
    """A central manager, an access point and three execute nodes, all playing one healthy recording."""

    def __init__(self, number: int, start: int) -> None:
        self.name, self.chance = f"pool{number:03d}", random.Random(number)
        self.tape = tapes.healthy("stock_healthy_quiet" if (number + 1) % BUSY_ONE_IN else "healthy_busy")
        self.origin = start - self.chance.randrange(self.tape.length)
        self.hosts = {role: Host(self, role, start) for role in ROLES}
        self.access_point, self._manager = self.hosts["ap"].name, self.hosts["cm"].name
        self._poll_due = start + self.chance.randrange(POLL_EVERY)

    def advance(self, now: int) -> Iterator[Observed]:
        """The records that have become due."""
        while self._poll_due <= now:
            yield from self._poll(self._poll_due)
            self._poll_due += POLL_EVERY
        for host in self.hosts.values():
            if host.due <= now and not host.silent:
                yield from host.ship(now)

    def _poll(self, at: int) -> Iterator[Snapshot]:
        machines = dict.fromkeys(("Scheduler", "Submitter"), self.access_point)
        ads = self.tape.ads(self.origin, at, machines | dict.fromkeys(("Collector", "Negotiator"), self._manager))
        nodes = None
        if at // POLL_EVERY % 3 == 0:
            nodes = [Node(name=f"ep{number}.{self.name}.example.org", cpus=24, heard=at) for number in range(NODES)]
        common = {"pool": self.name, "source": "collector@monitor", "at": at, "seconds": 0.02, "interval": POLL_EVERY}
        yield Snapshot(**common, target=self._manager, host=self._manager, ads=ads, nodes=nodes)
        fresh = {"LastHeardFrom": at, "MyCurrentTime": at}
        own = [ad.model_copy(update={"attributes": ad.attributes | fresh}) for ad in ads if ad.type == "Scheduler"]
        yield Snapshot(**common, daemon="schedd", target=self.access_point, host=self.access_point, ads=own)
