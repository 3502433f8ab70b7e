"""Runs the notifier: the bus link fills the board, and a courier for each destination works from it."""

import logging
import time
from functools import partial

from condor_triage.bus.interface import Bus
from condor_triage.config.settings import Settings
from condor_triage.notifier.board import Board
from condor_triage.notifier.bus_link import BusLink
from condor_triage.notifier.courier import Courier
from condor_triage.notifier.destinations.http import Endpoint
from condor_triage.notifier.destinations.interface import TIMEOUT, DeliveryError
from condor_triage.notifier.destinations.opening import HOW_TO_SET_UP, open_outlets, url_of
from condor_triage.notifier.routing import router_for
from condor_triage.notifier.tidying import tidy
from condor_triage.notifier.watchdog import Watchdog
from condor_triage.runtime.condor_host import host_name, pool_name
from condor_triage.runtime.crew import Crew
from condor_triage.runtime.stage import Stage

LOOK_EVERY = 0.5
TIDY_EVERY = 600
PING_EVERY = 60
log = logging.getLogger(__name__)


def run(settings: Settings, bus: Bus, stage: Stage) -> None:
    outlets = open_outlets(settings)
    deadman_url = url_of("notify.deadman_url", settings.notify.deadman_url, settings.notify.deadman_url_file)
    names = {outlet.name for outlet in outlets}
    log.info("notifying %s", ", ".join(sorted(names)) or f"nobody: {HOW_TO_SET_UP}")
    board = Board(router_for(settings))
    watchdog = Watchdog(board, settings.notify, pool_name(settings), host_name(settings))
    sending, linked = Crew(stage.name), Crew(stage.name)
    link = BusLink(bus, board, stage, linked.running)
    try:
        for work in (link.follow, link.hold_turn, link.keep_saving):
            linked.start(partial(link.outlast_errors, work))
        for outlet in outlets:
            sending.start(partial(Courier(outlet, board, settings.notify, stage).run, sending.running))
        if deadman_url:
            sending.start(partial(_keep_pinging, Endpoint(deadman_url), watchdog, stage, sending))
        tidied = time.monotonic()
        while not stage.stopping.wait(LOOK_EVERY):
            if failure := sending.failure or linked.failure:
                raise failure
            watchdog.look(time.time(), time.monotonic())
            stage.beat(ready=board.caught_up and not board.bus_error)
            stage.gauge("in_charge", board.in_charge)
            if time.monotonic() - tidied > TIDY_EVERY:
                tidied = time.monotonic()
                for name in tidy(board, names, time.time()):
                    stage.count("backlogs_dropped", destination=name)
                    log.error("%s has taken nothing for a month; it will not hear of what ended before that", name)
    finally:
        # A message in flight is finished and recorded before the turn goes to another notifier.
        sending.stopping.set()
        board.announce()
        sending.stop(TIMEOUT + 2)
        board.wait_until_saved(3)
        linked.stop(3)


def _keep_pinging(deadman: Endpoint, watchdog: Watchdog, stage: Stage, crew: Crew) -> None:
    while not crew.stopping.wait(LOOK_EVERY):
        if watchdog.all_well:
            try:
                deadman.request("GET")
            except DeliveryError as error:
                stage.count("pings_failed")
                log.warning("the dead-man URL was not reached: %s", error)
            crew.stopping.wait(PING_EVERY)
