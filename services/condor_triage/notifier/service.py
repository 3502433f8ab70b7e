"""Runs the notifier: the bus link fills the shared state, and a sender for each destination works from it."""

import logging
import time
from functools import partial

from condor_triage.bus.interface import Bus, BusError
from condor_triage.config.settings import Settings
from condor_triage.notifier.bus_link import BusLink
from condor_triage.notifier.destinations.http import Endpoint
from condor_triage.notifier.destinations.interface import TIMEOUT, DeliveryError
from condor_triage.notifier.destinations.opening import HOW_TO_SET_UP, open_destinations, url_of
from condor_triage.notifier.digest import Digest, digests
from condor_triage.notifier.owner_mail import OwnerMail
from condor_triage.notifier.routing import OWNER, router_for
from condor_triage.notifier.sender import Sender
from condor_triage.notifier.shared_state import SharedState
from condor_triage.notifier.tidying import tidy
from condor_triage.notifier.watchdog import Watchdog
from condor_triage.runtime.condor_host import host_name, pool_name
from condor_triage.runtime.stage import Stage
from condor_triage.runtime.thread_group import ThreadGroup

LOOK_EVERY = 0.5
TIDY_EVERY = 600
PING_EVERY = 60
MAIL_EVERY = 5
RETRY_MAIL = 300
log = logging.getLogger(__name__)


def run(settings: Settings, bus: Bus, stage: Stage) -> None:
    destinations = open_destinations(settings)
    deadman_url = url_of("notify.deadman_url", settings.notify.deadman_url, settings.notify.deadman_url_file)
    shared = SharedState(router_for(settings), turn_expires=bool(settings.kafka.servers))
    daily: list[Digest | OwnerMail] = [*digests(settings, bus, shared)]
    daily += [OwnerMail(settings, shared)] if shared.router.to_owners else []
    names = {named.name for named in destinations} | {mail.name for mail in daily}
    log.info("notifying %s", ", ".join(sorted(names)) or f"nobody: {HOW_TO_SET_UP}")
    watchdog = Watchdog(shared, settings.notify, pool_name(settings), host_name(settings))
    sending, linked = ThreadGroup(stage.name), ThreadGroup(stage.name)
    link = BusLink(bus, shared, stage, linked.stopping)
    try:
        for work in (link.follow, link.hold_turn, link.keep_saving):
            linked.start(partial(link.keep_up, work))
        for named in destinations:
            sending.start(partial(Sender(named, shared, settings.notify, stage).run, sending.running))
        for mail in daily:
            sending.start(partial(_keep_mailing, mail, shared, stage, sending))
        if deadman_url:
            sending.start(partial(_keep_pinging, Endpoint(deadman_url), watchdog, stage, sending))
        tidied, tidied_by_wall = time.monotonic(), time.time()
        while not stage.stopping.wait(LOOK_EVERY):
            if failure := sending.failure or linked.failure:
                raise failure
            watchdog.look(time.time(), time.monotonic())
            stage.beat(ready=shared.caught_up and not shared.bus_error)
            stage.gauge("in_charge", shared.in_charge)
            if time.monotonic() - tidied > TIDY_EVERY:
                # The earlier of two readings, so that a clock that is briefly ahead deletes nothing.
                now, tidied, tidied_by_wall = min(tidied_by_wall, time.time()), time.monotonic(), time.time()
                for name in tidy(shared, names - {OWNER}, now):
                    stage.count("backlogs_dropped", destination=name)
                    log.error("%s has taken nothing for a month; it will not hear of what ended before that", name)
    finally:
        # A message in flight is finished and recorded before the turn goes to another notifier.
        sending.stopping.set()
        shared.announce()
        sending.stop(TIMEOUT + 2)
        shared.wait_until_saved(3)
        linked.stop(3)


def _keep_mailing(mail: Digest | OwnerMail, shared: SharedState, stage: Stage, threads: ThreadGroup) -> None:
    while not threads.stopping.wait(MAIL_EVERY):
        try:
            while threads.running() and shared.in_charge and mail.send_if_due(time.time()):
                stage.count("messages_sent", destination=mail.name)
                log.info("told %s", mail.name)
        except (DeliveryError, BusError) as error:
            stage.count("attempts_failed", destination=mail.name)
            log.warning("%s is not taking messages; will try again: %s", mail.name, error)
            threads.stopping.wait(RETRY_MAIL)


def _keep_pinging(deadman: Endpoint, watchdog: Watchdog, stage: Stage, threads: ThreadGroup) -> None:
    while not threads.stopping.wait(LOOK_EVERY):
        if watchdog.all_well:
            try:
                deadman.request("GET")
            except DeliveryError as error:
                stage.count("pings_failed")
                log.warning("the dead-man URL was not reached: %s", error)
            threads.stopping.wait(PING_EVERY)
