"""Runs the receiver. It sends no heartbeats: it cannot tell an idle log from an agent that is behind."""

import contextlib
import ipaddress
import logging
import threading
from functools import partial

from condor_triage.bus.interface import Bus
from condor_triage.bus.rule_feed import RuleFeed
from condor_triage.config.settings import Settings
from condor_triage.diagnosis.catalogue import catalogue_for
from condor_triage.errors import UserError
from condor_triage.logs.scanner import Scanner
from condor_triage.receiver.access import access_for
from condor_triage.receiver.intake import Intake
from condor_triage.receiver.server import Server
from condor_triage.runtime.condor_host import host_name, pool_name
from condor_triage.runtime.crew import Crew
from condor_triage.runtime.listening import listen
from condor_triage.runtime.stage import Stage

ACCEPT_WAIT = 0.5
RULES_EVERY = 5
STOP_WITHIN = 10
log = logging.getLogger(__name__)


def run(settings: Settings, bus: Bus, stage: Stage) -> None:
    access = access_for(settings.receiver)
    intake = Intake(settings, pool_name(settings), Scanner(catalogue_for(settings.rules).signatures))
    server = Server(settings.receiver, access, intake, bus, stage, host_name(settings))
    crew, rules_read = Crew(stage.name), threading.Event()
    with listen(settings.receiver.listen, "receiver") as listener, contextlib.ExitStack() as on_leaving:
        on_leaving.callback(crew.stopping.set)
        crew.start(partial(_follow_rules, settings, bus, intake, crew, rules_read))
        rules_read.wait(RULES_EVERY)
        log.info("listening for Forward connections on %s", settings.receiver.listen)
        if not access.tls and not ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
            log.warning("log lines, with any claim ids in them, cross the network in the clear: set receiver.cert_file")
        listener.settimeout(ACCEPT_WAIT)
        while not stage.stopping.is_set():
            if crew.failure:
                raise crew.failure
            stage.beat()
            with contextlib.suppress(TimeoutError, ConnectionError):
                link, address = listener.accept()
                server.admit(link, address[0].removeprefix("::ffff:"))
    server.finish(STOP_WITHIN)


def _follow_rules(settings: Settings, bus: Bus, intake: Intake, crew: Crew, read: threading.Event) -> None:
    rules = settings.rules
    with contextlib.closing(RuleFeed(bus, rules)) as feed:
        while crew.running():
            if (newest := feed.current()) != rules:
                rules = newest
                try:
                    intake.scanner = Scanner(catalogue_for(rules).signatures)
                except UserError as error:
                    log.error("the site's signatures cannot be used; keeping the last ones: %s", error)
            read.set()
            crew.stopping.wait(RULES_EVERY)
