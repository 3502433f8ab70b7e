"""A running stage's link to the process around it."""

import threading
import time
from dataclasses import dataclass, field

Labels = tuple[tuple[str, str], ...]


@dataclass
class Stage:
    """Each service has `run(settings, bus, stage)`, which loops until `stage.stopping` is set."""

    name: str
    stopping: threading.Event = field(default_factory=threading.Event)
    ready: bool = False
    """Whether it can do its work now."""
    last_beat: float = field(default_factory=time.monotonic)
    counters: dict[tuple[str, Labels], float] = field(default_factory=dict)
    gauges: dict[tuple[str, Labels], float] = field(default_factory=dict)

    def beat(self, ready: bool = True) -> None:
        """Called on each pass of the main loop: a stage that stops beating is unhealthy."""
        self.last_beat, self.ready = time.monotonic(), ready

    def count(self, metric: str, amount: float = 1, **labels: str) -> None:
        key = (metric, tuple(sorted(labels.items())))
        self.counters[key] = self.counters.get(key, 0) + amount

    def gauge(self, metric: str, value: float, **labels: str) -> None:
        self.gauges[metric, tuple(sorted(labels.items()))] = value
