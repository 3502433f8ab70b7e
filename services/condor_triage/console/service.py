"""Serves the console while following the topics."""

import logging
import socket
import sys
import threading
from contextlib import closing

import uvicorn

from condor_triage.bus.interface import Bus, BusError, Topic
from condor_triage.config.settings import Settings
from condor_triage.console.app import create_app
from condor_triage.console.links import local_url, sign_in_link
from condor_triage.console.token import load_token, token_path
from condor_triage.console.view import View
from condor_triage.errors import UserError
from condor_triage.runtime.listening import listen
from condor_triage.runtime.stage import Stage

RETRY_SECONDS = 3
POLL_SECONDS = 0.25
log = logging.getLogger(__name__)


def run(settings: Settings, bus: Bus, stage: Stage, alone: bool = False) -> None:
    """Unless it runs alone, it waits out a busy port or a full disk: the stages beside it must go on."""
    complaint = ""
    while not stage.stopping.is_set():
        try:
            token, listener = load_token(settings), listen(settings.console.listen, "console")
        except UserError as error:
            if alone:
                raise
            if str(error) != complaint:
                complaint = str(error)
                log.warning("%s. Going on without the console, and trying again.", complaint)
            stage.count("start_failures")
            stage.beat(ready=False)
            stage.stopping.wait(RETRY_SECONDS)
        else:
            with listener:
                _serve(settings, bus, stage, listener, token)


def _serve(settings: Settings, bus: Bus, stage: Stage, listener: socket.socket, token: str) -> None:
    view = View()
    config = uvicorn.Config(
        create_app(settings, bus, view, token),
        log_config=None,
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        lifespan="off",
        ws="none",
        limit_concurrency=256,
        timeout_graceful_shutdown=2,
    )
    server = uvicorn.Server(config)
    web = threading.Thread(target=server.run, args=([listener],), name="console-web", daemon=True)
    _announce(settings, listener.getsockname()[1], token)
    web.start()
    try:
        while not stage.stopping.is_set():
            try:
                _follow(settings, bus, stage, view, web)
            except BusError as error:
                if not view.bus_failing:
                    log.warning("cannot read the bus: %s", error)
                view.caught_up, view.bus_failing = False, True
                stage.count("bus_errors")
                stage.beat(ready=False)
                stage.stopping.wait(RETRY_SECONDS)
    finally:
        server.should_exit = True
        web.join(5)


def _follow(settings: Settings, bus: Bus, stage: Stage, view: View, web: threading.Thread) -> None:
    """Starts from the oldest record; the view ignores revisions that it has passed."""
    with closing(bus.reader([Topic.CONTROL, Topic.INCIDENTS])) as reader:
        while not stage.stopping.is_set():
            if not web.is_alive():
                raise RuntimeError("the web server stopped")
            records = reader.poll(POLL_SECONDS)
            if unreadable := view.apply(records):
                stage.count("unreadable_records", unreadable)
            stage.gauge("lag", reader.lag() if records else 0)
            if left_out := view.incidents.trim(settings.console.max_incidents):
                stage.count("incidents_left_out", left_out)
            view.caught_up, view.bus_failing = reader.caught_up(), False
            stage.beat(ready=view.caught_up)


def _announce(settings: Settings, port: int, token: str) -> None:
    place = "console.token" if settings.console.token else token_path(settings)
    log.info("the console is at %s; its token is in %s", local_url(settings.console, port), place)
    if sys.stderr.isatty():
        print(f"Console: {sign_in_link(settings.console, port, token)}", file=sys.stderr, flush=True)
