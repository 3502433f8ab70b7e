"""Runs the hub."""

import logging

from condor_triage.bus.interface import Bus
from condor_triage.config.settings import Settings
from condor_triage.hub.app import create_app
from condor_triage.hub.certificate import certificate_files
from condor_triage.hub.enrolment import Enrolment
from condor_triage.hub.intake import RateLimit
from condor_triage.runtime.disk import state_dir
from condor_triage.runtime.listening import listen
from condor_triage.runtime.stage import Stage
from condor_triage.runtime.web_server import serving_web

log = logging.getLogger(__name__)


def run(settings: Settings, bus: Bus, stage: Stage) -> None:
    app = create_app(bus, Enrolment(state_dir(settings, "hub")), RateLimit(settings.hub.max_rate), stage)
    certificate = certificate_files(settings)
    with listen(settings.hub.listen, "hub") as listener, serving_web(app, listener, *certificate) as confirm_alive:
        log.info("taking other hosts' shippers on %s", settings.hub.listen)
        stage.beat()
        while not stage.stopping.wait(0.5):
            confirm_alive()
            stage.beat()
