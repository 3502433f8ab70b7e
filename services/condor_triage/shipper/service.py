"""The shipper. Each part has a thread of its own, so that a stalled log directory, state disk or bus stops no other."""

import logging
import os
import sys
import threading
import time

from condor_triage.bus.interface import Bus
from condor_triage.bus.rule_feed import RuleFeed
from condor_triage.config.settings import Settings
from condor_triage.errors import UserError
from condor_triage.logs.scanner import Scanner
from condor_triage.messages.rule_settings import RuleSettings
from condor_triage.runtime.condor_host import condor_host, host_name, pool_name
from condor_triage.runtime.disk import bus_budget, exclusively, state_dir
from condor_triage.runtime.stage import Stage
from condor_triage.runtime.thread_group import ThreadGroup
from condor_triage.shipper.follower import ReadingContext
from condor_triage.shipper.listing import LogLister, lister_for
from condor_triage.shipper.probe.procfs import Proc
from condor_triage.shipper.probe.sampler import LOOK_EVERY, Sampler
from condor_triage.shipper.reader import HEARTBEAT_EVERY, LogReader
from condor_triage.shipper.reports import reporter
from condor_triage.shipper.sending import DirectSender, SpoolSender
from condor_triage.shipper.signatures import signatures_for
from condor_triage.shipper.spool import Spool

POLL_EVERY = 0.25
RULES_EVERY = 5
RULES_AT_START_WITHIN = 5
STOP_WITHIN = 5
RULES_NOTE = b"rules"
KEY_NOTE = b"key of fingerprints"
log = logging.getLogger(__name__)


def run(settings: Settings, bus: Bus, stage: Stage) -> None:
    lister = lister_for(settings)
    if not lister.directories:
        raise UserError(f"no log directory: {condor_host().problem or 'HTCondor defines no LOG'}; give one with --logs")
    with exclusively(settings, "shipper"):
        spool = Spool(state_dir(settings, "shipper") / "spool.db", bus_budget(settings), settings.min_free)
        Shipper(settings, bus, stage, lister, spool).run()


def sampler_for(settings: Settings) -> Sampler:
    host = host_name(settings)
    return Sampler(pool_name(settings), f"shipper@{host}", host, condor_host().directories, Proc())


class Shipper:
    def __init__(self, settings: Settings, bus: Bus, stage: Stage, lister: LogLister, spool: Spool) -> None:
        self._settings, self._bus, self._stage, self._spool = settings, bus, stage, spool
        host = host_name(settings)
        self._reading = ReadingContext(
            pool_name(settings), f"shipper@{host}", host, settings.zone(), Scanner(()), raw=settings.shipper.raw
        )
        stored = spool.notes().get(RULES_NOTE)
        self._rules = RuleSettings.model_validate_json(stored) if stored else settings.rules
        self._use(settings.rules)
        self._use(self._rules)
        self._reader = LogReader(lister, self._reading, spool, settings.shipper, stage)
        self._sender, self._direct = SpoolSender(spool, bus, stage), DirectSender(spool, bus, stage)
        self._threads = ThreadGroup(stage.name)
        self._stopping, self._rules_read, self._logs_read = self._threads.stopping, threading.Event(), threading.Event()
        log.info("shipping %s as %s of pool %s", ", ".join(lister.directories), host, self._reading.pool)

    def run(self) -> None:
        parts = [self._read_logs, self._send, self._send_direct, self._follow_rules]
        if self._settings.shipper.probe and sys.platform == "linux":
            parts += [self._probe, self._report_on_host]
        for part in parts:
            self._threads.start(part)
        heard = time.time()
        while not (self._stage.stopping.wait(1) or self._threads.failure):
            self._stage.beat(self._sender.connected)
            if time.time() - max(heard, self._reader.last_heartbeat) > 1.5 * HEARTBEAT_EVERY:
                heard = time.time()
                self._stage.count("heartbeats_without_logs")
                self._direct.send(self._reader.stalled(heard))
        failure = self._threads.failure  # what fails while it stops is no crash
        self._threads.stop(STOP_WITHIN)
        self._spool.close()
        if failure:
            raise failure

    def _read_logs(self) -> None:
        self._rules_read.wait(RULES_AT_START_WITHIN)
        try:
            while not self._stopping.is_set():
                if not self._reader.step(time.time()):
                    self._stopping.wait(POLL_EVERY)
            self._reader.step(time.time(), stopping=self._stage.stopping.is_set())
        finally:
            self._logs_read.set()
            self._spool.arrived.set()

    def _send(self) -> None:
        while True:
            self._spool.arrived.clear()
            last_round = self._logs_read.is_set()
            if not self._sender.step():
                if last_round:
                    return
                self._spool.arrived.wait(1)

    def _send_direct(self) -> None:
        while not self._stopping.is_set():
            self._direct.step(wait=0.5)

    def _probe(self) -> None:
        sampler = sampler_for(self._settings)
        while True:
            if sample := sampler.step(time.time()):
                self._direct.send(sample)
                self._stage.gauge("shadows", len(sampler.processes.shadows))
            if self._stopping.wait(LOOK_EVERY):
                return

    def _report_on_host(self) -> None:
        key = self._spool.notes().get(KEY_NOTE) or os.urandom(16)
        self._spool.put([], {KEY_NOTE: key})
        reports = reporter.HostReporter(self._settings, Proc(), key)
        while True:
            if record := reports.step(time.time()):
                self._direct.send(record)
            if self._stopping.wait(reporter.LOOK_EVERY):
                return

    def _follow_rules(self) -> None:
        feed = RuleFeed(self._bus, self._rules)
        try:
            while True:
                if (rules := feed.current()) != self._rules:
                    self._rules = rules
                    self._use(rules)
                    self._spool.put([], {RULES_NOTE: rules.model_dump_json().encode()})
                self._rules_read.set()
                if self._stopping.wait(RULES_EVERY):
                    return
        finally:
            feed.close()

    def _use(self, rules: RuleSettings) -> None:
        try:
            signatures = signatures_for(rules.for_pool(self._reading.pool))
        except UserError as error:
            log.warning("keeping the signatures in use: %s", error)
            return
        if signatures != self._reading.scanner.signatures:
            self._reading.scanner = Scanner(signatures)
