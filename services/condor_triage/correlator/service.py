"""Turns observations into incidents. After a failure of the bus it goes on from its last checkpoint."""

import contextlib
import logging
import time

from condor_triage.bus.interface import Bus, BusError
from condor_triage.config.settings import Settings
from condor_triage.correlator.session import Clock, Correlator
from condor_triage.diagnosis.catalogue import check_thresholds
from condor_triage.runtime.stage import Stage

log = logging.getLogger(__name__)


def run(settings: Settings, bus: Bus, stage: Stage, clock: Clock | None = time.time) -> None:
    check_thresholds(settings.rules)
    if settings.kafka.servers:
        _create_topics(settings)
    with contextlib.closing(Correlator(settings.rules, bus, stage, clock)) as session:
        while not stage.stopping.is_set():
            session.step()
        session.checkpoint()


def _create_topics(settings: Settings) -> None:
    from condor_triage.bus.kafka.topics import ensure_topics

    # Where its ACLs forbid this and a topic that it needs is missing, the session says so.
    with contextlib.suppress(BusError):
        for done in ensure_topics(settings.kafka):
            log.info("%s", done)
