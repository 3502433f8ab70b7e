"""Polls one pool, round after round."""

import logging
import time
from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial

from condor_triage.ads.attributes import Projection
from condor_triage.collector import queries
from condor_triage.collector.deadline import NoAnswer, NotAsked, within
from condor_triage.collector.login import LoginDenied
from condor_triage.collector.queries import DaemonAddress, PolledAds, Schedd
from condor_triage.collector.queue_poller import QueuePoller
from condor_triage.config.collector import CollectorSettings, PoolSettings
from condor_triage.messages.snapshot import Ad, Snapshot
from condor_triage.runtime.condor_host import pool_of_collector
from condor_triage.runtime.stage import Stage

log = logging.getLogger(__name__)

EVERY_ROUND = ("Collector", "Scheduler", "Negotiator", "Submitter")
AT_ONCE = 16
WAIT_FOR_SLOTS = 1
SLOT_PATIENCE = 6
"""Listing slots may take this many timeouts."""
SLOT_SHARE = 0.05
"""The most of a collector's time that goes into listing slots."""
OVERDUE = 360
"""A schedd sends its ad every 300 s at the latest, by default."""
RETRY_UNREACHED = 600
LOAD_WITHIN = 120
"""With DNS down the bindings take a minute to load, and then work."""
MAX_DENIALS = 3
RETRY_DENIED = 300
"""Knocking at every round would look like a storm of failed logins."""


@dataclass
class KnownSchedd:
    schedd: Schedd
    listed: bool = True
    overdue: bool = False
    has_answered: bool = False
    not_before: float = 0
    without_token: bool = False


class Poller:
    def __init__(
        self,
        pool: PoolSettings,
        settings: CollectorSettings,
        host: str,
        stage: Stage,
        send: Callable[[Snapshot], None],
        other_collectors: Collection[str] = (),
    ) -> None:
        self.projection = Projection({})
        self._pool, self._settings, self._host, self._stage, self._send = pool, settings, host, stage, send
        self._collectors = list(pool.address)
        self._own_hosts = {pool_of_collector(address) for address in pool.address}
        self._other_hosts = {pool_of_collector(address) for address in other_collectors} - self._own_hosts
        self._machines: dict[str, str] = {}
        self._schedds: dict[str, KnownSchedd] = {}
        self._slots_due = 0.0
        self._listing: Future[PolledAds | None] | None = None
        self._troubles: dict[str, str] = {}
        self._denials: dict[str, tuple[int, float]] = {}
        self._workers = ThreadPoolExecutor(AT_ONCE, f"poll {pool.name}")
        self._queues = QueuePoller(pool.name, pool.token_file, settings, host, stage)
        self._under_way: dict[str, Future[None]] = {}

    def run(self) -> None:
        with self._workers:
            while not self._stage.stopping.is_set():
                start = time.monotonic()
                self._round()
                self._stage.stopping.wait(start + self._settings.interval - time.monotonic())

    def _round(self) -> None:
        # Known schedds do not wait for the collector, which may be what hangs.
        asked = set(self._schedds)
        for known in list(self._schedds.values()):
            self._start(f"schedd {known.schedd.name}", partial(self._poll_schedd, known))
        untried = list(self._collectors)
        while untried and not self._poll_collector(untried.pop(0)):
            pass
        for address in untried:
            self._start(f"spare {address}", partial(self._poll_spare, address))
        for name, known in list(self._schedds.items()):
            if name not in asked:
                self._start(f"schedd {name}", partial(self._poll_schedd, known))
        self._start("queues", partial(self._queues.look, self._collectors[0]))

    def _start(self, name: str, job: Callable[[], None]) -> None:
        """Never two questions to one daemon at a time."""
        if (earlier := self._under_way.get(name)) and not earlier.done():
            return
        for finished in [key for key, future in self._under_way.items() if future.done()]:
            self._under_way.pop(finished).result()
        self._under_way[name] = self._workers.submit(job)

    def _poll_collector(self, address: str) -> bool:
        collector = DaemonAddress(address, self._pool.token_file)
        snapshot, answer = self._ask(
            "collector", address, partial(queries.daemon_ads, collector, self.projection, EVERY_ROUND)
        )
        if snapshot is None:
            return False
        if answer is not None:
            # It stays the first choice: one that has just come back knows only part of the pool.
            self._collectors.sort(key=lambda other: other != address)
            self._note_machine(address, answer.ads)
            visitors = {schedd.name for schedd in answer.schedds if self._is_visitor(schedd)}
            snapshot.ads = [ad for ad in answer.ads if not (ad.type == "Scheduler" and ad.name in visitors)]
            self._note_schedds([schedd for schedd in answer.schedds if schedd.name not in visitors], snapshot)
            self._add_nodes(collector, snapshot)
        snapshot.host = self._machine(address)
        self._send(snapshot)
        return answer is not None

    def _poll_spare(self, address: str) -> None:
        question = partial(
            queries.daemon_ads, DaemonAddress(address, self._pool.token_file), self.projection, ["Collector"]
        )
        snapshot, answer = self._ask("collector", address, question)
        if snapshot is not None:
            self._note_machine(address, answer.ads if answer else [])
            snapshot.host = self._machine(address)
            self._send(snapshot)

    def _add_nodes(self, collector: DaemonAddress, snapshot: Snapshot) -> None:
        """A slow listing holds nothing up: it goes with a later round."""
        if self._listing is None and self._settings.slot_interval and time.monotonic() >= self._slots_due:
            self._listing = self._workers.submit(self._list_nodes, collector)
        if self._listing is not None and wait([self._listing], WAIT_FOR_SLOTS).done:
            answer, self._listing = self._listing.result(), None
            if answer is not None:
                snapshot.ads, snapshot.nodes = snapshot.ads + answer.ads, answer.nodes

    def _list_nodes(self, collector: DaemonAddress) -> PolledAds | None:
        start = time.monotonic()
        question = partial(queries.nodes, collector, self.projection, self.projection.reads("DaemonMaster"))
        _, answer = self._ask("slots of", collector.address, question, SLOT_PATIENCE)
        pause = max(self._settings.slot_interval, (time.monotonic() - start) / SLOT_SHARE)
        self._slots_due = start + pause - self._settings.interval / 2
        return answer

    def _poll_schedd(self, known: KnownSchedd) -> None:
        schedd = known.schedd
        if time.monotonic() < known.not_before:
            return
        denials = self._denials.get(f"schedd {schedd.name}")
        token_file = None if known.without_token else self._pool.token_file
        question = partial(queries.schedd_ad, DaemonAddress(schedd.address, token_file), self.projection)
        snapshot, answer = self._ask("schedd", schedd.name, question)
        if snapshot is None and self._denials.get(f"schedd {schedd.name}") != denials:
            # A schedd need not share its pool's key, and may let anyone read.
            known.without_token = not known.without_token
        if snapshot is None:
            return
        snapshot.daemon, snapshot.host = "schedd", schedd.host
        hung = (snapshot.seconds or 0) >= self._settings.timeout
        if answer is not None:
            known.has_answered, snapshot.ads = True, answer.ads
        elif not known.listed and not (hung and (known.has_answered or schedd.host == self._host)):
            # It has been shut down. One that hangs is still asked after the collector has dropped its ad.
            self._schedds.pop(schedd.name, None)
            return
        elif not (known.has_answered or (hung and (known.overdue or schedd.host == self._host))):
            # Most likely a firewall keeps us out, which is no fault of the pool.
            known.not_before = time.monotonic() + (RETRY_UNREACHED if hung else 0)
            return
        self._queues.attach(schedd, token_file, snapshot)
        self._send(snapshot)

    def _ask(
        self, role: str, target: str, question: Callable[[], PolledAds], patience: int = 1
    ) -> tuple[Snapshot | None, PolledAds | None]:
        """No snapshot if the trouble is ours; no answer if it failed."""
        pool, stage = self._pool.name, self._stage
        subject = f"{role} {target}"
        denials, denied_at = self._denials.get(subject, (0, 0.0))
        if stage.stopping.is_set() or (denials >= MAX_DENIALS and time.monotonic() < denied_at + RETRY_DENIED):
            return None, None
        answer, error, source = None, "", f"collector@{self._host}"
        try:
            answer, seconds = within(self._settings.timeout * patience, stage.stopping, question, LOAD_WITHIN)
        except NoAnswer as failure:
            error, seconds = failure.reason, failure.seconds
        except NotAsked as trouble:
            if isinstance(trouble, LoginDenied):
                self._denials[subject] = denials + 1, time.monotonic()
                # So that the daemon's line about it is not taken for somebody else's failed login.
                self._send(Snapshot(pool=pool, source=source, at=int(time.time()), target=target, denied=True))
            if not stage.stopping.is_set():
                stage.count("polls", pool=pool, outcome="not_made")
                self._report(subject, str(trouble))
            return None, None
        self._denials.pop(subject, None)
        stage.count("polls", pool=pool, outcome="ok" if answer else "failed")
        self._report(subject, error)
        return Snapshot(
            pool=pool,
            source=source,
            at=int(time.time()),
            target=target,
            seconds=round(seconds, 4),
            interval=self._settings.interval,
            error=error,
        ), answer

    def _report(self, subject: str, trouble: str) -> None:
        """Logs changes only."""
        before = self._troubles.pop(subject, "")
        if trouble:
            self._troubles[subject] = trouble
        if bool(trouble) != bool(before):
            level = logging.WARNING if trouble else logging.INFO
            log.log(level, "pool %s: %r: %s", self._pool.name, subject, trouble or "answers again")

    def _note_schedds(self, listed: list[Schedd], snapshot: Snapshot) -> None:
        heard = {ad.name: ad.attributes.get("LastHeardFrom") for ad in snapshot.ads if ad.type == "Scheduler"}
        names = {schedd.name for schedd in listed}
        for name, known in list(self._schedds.items()):
            known.listed = name in names
        for schedd in listed:
            if is_asked(self._pool, schedd):
                known = self._schedds.setdefault(schedd.name, KnownSchedd(schedd))
                when = heard.get(schedd.name)
                known.schedd, known.overdue = schedd, isinstance(when, int) and snapshot.at - when > OVERDUE

    def _is_visitor(self, schedd: Schedd) -> bool:
        """Whether it flocks here from another pool that we poll, where its faults are reported."""
        homes = {pool_of_collector(address) for address in schedd.home_collectors.replace(",", " ").split()}
        return homes.isdisjoint(self._own_hosts) and not homes.isdisjoint(self._other_hosts)

    def _note_machine(self, address: str, ads: list[Ad]) -> None:
        """The address may be an alias, and logs go by the machine's own name."""
        machines = {ad.host for ad in ads if ad.type == "Collector"}
        if len(machines) == 1:
            self._machines[address] = machines.pop()

    def _machine(self, address: str) -> str:
        return self._machines.get(address) or pool_of_collector(address)


def is_asked(pool: PoolSettings, schedd: Schedd) -> bool:
    return any(fnmatchcase(schedd.name.lower(), pattern.lower()) for pattern in pool.schedds)
