"""Runs the receiver."""

import contextlib
import ipaddress
import logging
import threading
from functools import partial

from pydantic import ValidationError

from condor_triage.bus.interface import Bus
from condor_triage.bus.rule_feed import published_rules
from condor_triage.config.settings import Settings
from condor_triage.diagnosis.catalogue import catalogue_for
from condor_triage.errors import UserError
from condor_triage.logs.scanner import Scanner
from condor_triage.receiver.access import access_for
from condor_triage.receiver.chunk_parser import ChunkParser
from condor_triage.receiver.server import Server
from condor_triage.runtime.condor_host import host_name, pool_name
from condor_triage.runtime.listening import listen
from condor_triage.runtime.stage import Stage
from condor_triage.runtime.supervisor import outlast_outages
from condor_triage.runtime.thread_group import ThreadGroup

ACCEPT_WAIT = 0.5
RULES_EVERY = 10
STOP_WITHIN = 10
log = logging.getLogger(__name__)


def run(settings: Settings, bus: Bus, stage: Stage) -> None:
    access = access_for(settings.receiver)
    parser = ChunkParser(settings, pool_name(settings), Scanner(catalogue_for(settings.rules).signatures))
    server = Server(settings.receiver, access, parser, bus, stage, host_name(settings))
    threads, bus_answers = ThreadGroup(stage.name), threading.Event()
    with listen(settings.receiver.listen, "receiver") as listener, contextlib.ExitStack() as on_leaving:
        on_leaving.callback(threads.stopping.set)
        follow = partial(_follow_rules, bus, parser, threads.stopping, bus_answers)
        threads.start(partial(outlast_outages, stage, follow, threads.stopping, lambda _: bus_answers.clear()))
        bus_answers.wait(RULES_EVERY / 2)
        log.info("listening for Forward connections on %s", settings.receiver.listen)
        if not access.tls and not ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
            log.warning("log lines, with any claim ids in them, cross the network in the clear: set receiver.cert_file")
        listener.settimeout(ACCEPT_WAIT)
        while not stage.stopping.is_set():
            if threads.failure:
                raise threads.failure
            stage.beat(ready=bus_answers.is_set() and not server.lately_failed())
            stage.gauge("lag", server.unpublished)
            with contextlib.suppress(TimeoutError, ConnectionError):
                link, address = listener.accept()
                server.admit(link, address[0].removeprefix("::ffff:"))
    server.finish(STOP_WITHIN)


def _follow_rules(bus: Bus, parser: ChunkParser, stopping: threading.Event, bus_answers: threading.Event) -> None:
    """An idle receiver learns only from this that the bus is away."""
    rules = None
    while not stopping.is_set():
        try:
            if (newest := published_rules(bus)) and newest != rules:
                rules = newest
                parser.scanner = Scanner(catalogue_for(rules).signatures)
        except (ValidationError, UserError) as error:
            log.error("the site's signatures cannot be used; keeping the last ones: %s", error)
        bus_answers.set()
        stopping.wait(RULES_EVERY)
