"""How the shipper and the receiver put logs on the bus."""

from condor_triage.bus.interface import Outgoing, Topic
from condor_triage.messages.base import Observed
from condor_triage.messages.log_batch import LINE, Events, LogBatch
from condor_triage.messages.raw import RawLines

BURST_SECONDS = 60


def outgoing(message: Observed) -> Outgoing:
    if isinstance(message, RawLines):
        return Outgoing(Topic.RAW, f"{message.pool}/{message.host}", message.encode())
    return Outgoing(Topic.OBSERVATIONS, message.pool, message.encode())


class EventCap:
    """Limits the rows of events for each host and daemon. It goes by log time, so catching up is not held back."""

    def __init__(self, per_second: int) -> None:
        self._per_second = per_second
        self._buckets: dict[tuple[str, str], tuple[int, int]] = {}

    def apply(self, batch: LogBatch) -> None:
        """Thins the most frequent signatures, so that a rare line survives a flood, and adds to `overflow`."""
        key, burst = (batch.host, batch.log.daemon), self._per_second * BURST_SECONDS
        then, left = self._buckets.get(key, (batch.first, burst))
        left = min(burst, left + self._per_second * abs(batch.first - then))
        left += self._per_second * abs(batch.through - batch.first)
        names = sorted(batch.events.keys() - {LINE}, key=lambda name: (len(batch.events[name].times), name))
        for done, name in enumerate(names):
            events = batch.events[name]
            share = max(1, left // (len(names) - done))
            if len(events.times) > share:
                batch.events[name] = _thinned(events, share)
                batch.overflow += sum(events.counts) - sum(batch.events[name].counts)
            left = max(0, left - len(batch.events[name].times))
        self._buckets[key] = batch.through, left


def _thinned(events: Events, rows: int) -> Events:
    every = slice(None, None, -(-len(events.times) // rows))
    fields = {name: column[every] for name, column in events.fields.items()}
    return Events(times=events.times[every], counts=events.counts[every], fields=fields, samples=events.samples)
