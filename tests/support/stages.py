"""Runs a service for a test, as a thread on a given bus."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from condor_triage.bus.interface import BusError
from condor_triage.runtime.stage import Stage
from tests.support.buses import until


@contextmanager
def serving(run, settings, bus, wait=True):
    stage = Stage("test")
    with ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(run, settings, bus, stage)
        try:
            until(lambda: not wait or stage.ready or outcome.done())
            yield stage
        finally:
            stage.stopping.set()
            outcome.result()


def counted(stage, metric):
    return sum(value for (name, _), value in list(stage.counters.items()) if name == metric)


def gauged(stage, metric):
    return stage.gauges.get((metric, ()))


class Unwritable:
    """A bus whose writes fail while it is `broken`."""

    def __init__(self, bus, broken=False):
        self.bus, self.broken = bus, broken

    def __getattr__(self, name):
        return getattr(self.bus, name)

    def publish(self, records):
        if self.broken:
            raise BusError("no space left on device")
        self.bus.publish(records)
