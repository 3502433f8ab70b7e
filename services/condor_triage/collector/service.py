"""Polls every pool in a thread of its own, and publishes what they find."""

import logging
import queue
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from pydantic import ValidationError

from condor_triage.ads.attributes import Projection
from condor_triage.ads.summary import split
from condor_triage.bus.dead_letters import within_limit
from condor_triage.bus.interface import Bus, BusError, Outgoing, Topic
from condor_triage.bus.rule_feed import published_rules
from condor_triage.collector.poller import Poller
from condor_triage.collector.pools import NO_BINDINGS, NO_POOL, configured_pools, has_bindings
from condor_triage.collector.token_report import token_report
from condor_triage.config.settings import Settings
from condor_triage.diagnosis.catalogue import catalogue_for
from condor_triage.errors import UserError
from condor_triage.messages.observations import Heartbeat
from condor_triage.messages.rule_settings import RuleSettings
from condor_triage.messages.snapshot import Snapshot
from condor_triage.runtime.condor_host import host_name
from condor_triage.runtime.stage import Stage

log = logging.getLogger(__name__)

MAX_WAITING_BYTES = 64 * 2**20
SETTINGS_EVERY = 30


def run(settings: Settings, bus: Bus, stage: Stage) -> None:
    pools = configured_pools(settings)
    if not pools or not has_bindings():
        raise UserError(NO_BINDINGS if pools else NO_POOL)
    outbox = Outbox(bus, stage)
    # The pollers get a stop signal of their own, since a crash here must end them but not the whole process.
    polling = Stage(stage.name, counters=stage.counters)
    addresses = [address for pool in pools for address in pool.address]
    pollers = [Poller(pool, settings.collector, host_name(settings), polling, outbox.put, addresses) for pool in pools]
    _project(pollers, settings.rules)
    log.info("polling %s", "; ".join(f"{pool.name} at {', '.join(pool.address)}" for pool in pools))
    with ThreadPoolExecutor(len(pollers), "pool") as threads:
        try:
            running = [threads.submit(poller.run) for poller in pollers]
            settings_due = 0.0
            while not stage.stopping.is_set():
                if time.monotonic() >= settings_due:
                    _follow_rule_settings(pollers, bus, stage)
                    settings_due = time.monotonic() + SETTINGS_EVERY
                    for pool in pools:
                        outbox.put(token_report(pool, host_name(settings)))
                stage.beat(ready=outbox.publish())
                for ended in (future for future in running if future.done()):
                    ended.result()
        finally:
            polling.stopping.set()
    now, host = int(time.time()), host_name(settings)
    for pool in pools:
        outbox.put(
            Heartbeat(
                pool=pool.name,
                source=f"collector@{host}",
                at=now,
                host=host,
                through=now,
                interval=settings.collector.interval,
                stopping=True,
            )
        )
    outbox.publish()


class Outbox:
    """Keeps the newest snapshots in memory while the bus is away."""

    def __init__(self, bus: Bus, stage: Stage) -> None:
        self._bus, self._stage = bus, stage
        self._arrived: queue.SimpleQueue[Snapshot | Heartbeat] = queue.SimpleQueue()
        self._waiting: list[Outgoing] = []
        self._failing = False

    def put(self, news: Snapshot | Heartbeat) -> None:
        self._arrived.put(news)

    def publish(self) -> bool:
        """Waits a moment for news. Returns whether the bus has taken everything."""
        self._gather()
        try:
            if self._waiting:
                self._bus.publish(self._waiting)
        except BusError as error:
            if not self._failing:
                log.warning("cannot publish; keeping the polls in memory: %s", error)
            self._failing = True
            self._stage.count("bus_errors")
            self._stage.stopping.wait(1)
        else:
            self._waiting, self._failing = [], False
        self._stage.gauge("lag", len(self._waiting))
        return not self._failing

    def _gather(self) -> None:
        try:
            news = self._arrived.get(timeout=0.5)
            while True:
                for part in split(news) if isinstance(news, Snapshot) else [news]:
                    record = Outgoing(Topic.OBSERVATIONS, part.pool, part.encode())
                    self._waiting.append(within_limit(record, self._stage.name))
                news = self._arrived.get_nowait()
        except queue.Empty:
            pass
        excess = sum(len(record.value or b"") for record in self._waiting) - MAX_WAITING_BYTES
        while excess > 0:
            excess -= len(self._waiting.pop(0).value or b"")
            self._stage.count("dropped", reason="snapshot waited too long for the bus")


def _follow_rule_settings(pollers: Sequence[Poller], bus: Bus, stage: Stage) -> None:
    """A site's own rules may read further attributes."""
    try:
        if rules := published_rules(bus):
            _project(pollers, rules)
    except BusError:
        stage.count("bus_errors")
    except (ValidationError, UserError) as error:
        stage.count("dropped", reason="unreadable rule settings")
        log.warning("the rule settings on the bus are unreadable; keeping the present ones: %s", error)


def _project(pollers: Sequence[Poller], rules: RuleSettings) -> None:
    projection = Projection(catalogue_for(rules).attributes)
    for poller in pollers:
        poller.projection = projection
