"""The stages' counters and gauges in Prometheus's terms."""

import time
from collections.abc import Iterator, Sequence

from prometheus_client import CollectorRegistry, Metric, ProcessCollector, generate_latest
from prometheus_client.registry import Collector

from condor_triage.runtime.stage import Stage

PREFIX = "condor_triage_"


class StageMetrics(Collector):
    def __init__(self, stages: Sequence[Stage]) -> None:
        self._stages = stages

    def collect(self) -> Iterator[Metric]:
        families: dict[tuple[str, str], Metric] = {}
        for stage in self._stages:
            own = {("ready", ()): stage.ready, ("seconds_since_beat", ()): time.monotonic() - stage.last_beat}
            # Copies, since the stage's thread goes on adding to them.
            for kind, values in (("gauge", stage.gauges.copy() | own), ("counter", stage.counters.copy())):
                for (metric, labels), value in values.items():
                    name = PREFIX + metric
                    family = families.setdefault((name, kind), Metric(name, metric.replace("_", " "), kind))
                    sample = f"{name}_total" if kind == "counter" else name
                    family.add_sample(sample, {"stage": stage.name, **dict(labels)}, float(value))
        yield from families.values()


def exposition(stages: Sequence[Stage]) -> bytes:
    registry = CollectorRegistry()
    registry.register(StageMetrics(stages))
    ProcessCollector(registry=registry)
    return generate_latest(registry)
