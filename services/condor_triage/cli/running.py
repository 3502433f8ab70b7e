"""Runs stages as one process, for every service command."""

import logging
import os
import signal
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial

from condor_triage.bus.interface import Bus
from condor_triage.bus.opening import open_bus, refuse_hub
from condor_triage.config.settings import Settings
from condor_triage.errors import UserError
from condor_triage.runtime.service_log import start_logging
from condor_triage.runtime.stage import Stage
from condor_triage.runtime.supervisor import Supervisor

Run = Callable[[Settings, Bus, Stage], None]
LOOK_EVERY = 0.25
log = logging.getLogger(__name__)


def run_stages(settings: Settings, runs: Mapping[str, Run], optional: Collection[str] = ()) -> None:
    """Returns after SIGTERM or SIGINT, or when a required stage returns.

    A stage that raises is started again. A UserError, or crash after crash, of a required one ends the process.
    """
    if list(runs) != ["shipper"]:
        refuse_hub(settings)
    os.umask(0o077)
    start_logging(settings, *_log_forwarders(settings))
    bus = open_bus(settings, repair=True)
    supervisor, signalled = Supervisor(), list[int]()

    def stop(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)  # a second one ends the process at once, which loses nothing
        signalled.append(number)  # not an Event, whose lock the interrupted code may hold

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop)
    with _health(settings, supervisor.stages):
        for name, run in runs.items():
            supervisor.start(name, partial(run, settings, bus), required=name not in optional)
        log.info("started: %s", ", ".join(runs))
        # The kernel may hand a signal to any thread, and Python runs the handler only once this one wakes.
        while not (signalled or supervisor.stopping.wait(LOOK_EVERY)):
            pass
        stuck = supervisor.stop()
    if stuck:
        log.warning("stopping without waiting any longer for: %s", ", ".join(stuck))
    else:
        bus.close()
    if isinstance(supervisor.failure, UserError):
        raise supervisor.failure
    if supervisor.failure:
        log.critical("giving up after repeated crashes", exc_info=supervisor.failure)
        raise SystemExit(1)
    log.info("stopped")


def _health(settings: Settings, stages: list[Stage]) -> AbstractContextManager[object]:
    if not settings.service.listen:
        return nullcontext()
    from condor_triage.runtime.health import serving_health

    return serving_health(settings.service.listen, stages)


def _log_forwarders(settings: Settings) -> list[logging.Handler]:
    if not settings.fluentd.logs:
        return []
    from condor_triage.notifier.log_forwarding import FluentdHandler

    return [FluentdHandler(settings.fluentd)]
