"""Serves the console while following the topics."""

import gc
import logging
import sys
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial

from condor_triage.bus.interface import Bus, Topic
from condor_triage.config.settings import Settings
from condor_triage.console.app import create_app
from condor_triage.console.links import Address, local_url, record_address, sign_in_link
from condor_triage.console.pool_metrics import pool_gauges
from condor_triage.console.token import load_token, token_path
from condor_triage.errors import Outage
from condor_triage.oncall.incident_index import Filter
from condor_triage.oncall.view import View
from condor_triage.runtime.listening import listen
from condor_triage.runtime.stage import Stage
from condor_triage.runtime.supervisor import outlast_outages
from condor_triage.runtime.web_server import serving_web

POLL_SECONDS = 0.25
MEASURE_EVERY = 5
log = logging.getLogger(__name__)


def run(settings: Settings, bus: Bus, stage: Stage) -> None:
    token, view = load_token(settings), View(bus)

    def note_outage(_: Outage) -> None:
        view.caught_up, view.bus_failing = False, True
        stage.gauges = pool_gauges(view, time.time())

    with (
        listen(settings.console.listen, "console") as listener,
        serving_web(create_app(settings, bus, view, token), listener) as confirm_alive,
    ):
        _announce(settings, (settings.console.address()[0], listener.getsockname()[1]), token)
        outlast_outages(stage, partial(_follow, settings, bus, stage, view, confirm_alive), stage.stopping, note_outage)


def _follow(settings: Settings, bus: Bus, stage: Stage, view: View, confirm_alive: Callable[[], None]) -> None:
    """Starts from the oldest record; the view ignores revisions that it has passed."""
    measure_at = 0.0
    with closing(bus.reader([Topic.CONTROL, Topic.INCIDENTS])) as reader:
        while not stage.stopping.is_set():
            confirm_alive()
            records = reader.poll(POLL_SECONDS)
            if unreadable := view.apply(records):
                stage.count("unreadable_records", unreadable)
            most = settings.console.max_incidents
            # Finding the oldest takes a pass over all, so the excess is let grow while the past is read.
            if left_out := view.incidents.trim(most, slack=0 if view.caught_up else most // 10):
                stage.count("incidents_left_out", left_out)
            was_caught_up, view.caught_up, view.bus_failing = view.caught_up, reader.caught_up(), False
            if not was_caught_up:
                gc.freeze()  # the past is no garbage, and looking through it again and again slows the start
            if view.caught_up and not was_caught_up:
                view.incidents.search(Filter(q="ready"))  # so that nobody's search is the slow first one
            if time.monotonic() >= measure_at or view.caught_up != was_caught_up:
                measure_at = time.monotonic() + MEASURE_EVERY
                stage.gauges = pool_gauges(view, time.time()) | {("lag", ()): reader.lag() if records else 0}
            stage.beat(ready=view.caught_up)


def _announce(settings: Settings, address: Address, token: str) -> None:
    record_address(settings, address)
    place = "console.token" if settings.console.token else token_path(settings)
    log.info("the console is at %s; its token is in %s", local_url(settings.console, address), place)
    if sys.stderr.isatty():
        print(f"Console: {sign_in_link(settings.console, address, token)}", file=sys.stderr, flush=True)
