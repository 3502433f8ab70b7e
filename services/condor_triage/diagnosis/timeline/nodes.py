"""Which execute nodes the collector lists, and when they came and went."""

from dataclasses import dataclass, field

from condor_triage.messages.snapshot import Node, Snapshot, part_of

MAX_DEPARTURES = 20_000


@dataclass
class Departure:
    node: Node
    """As last listed."""
    last_listed: int
    missed: int
    """The first poll that lacked it."""
    returned: int | None = None


@dataclass
class Capacity:
    at: int
    nodes: int
    cpus: int
    free_cpus: int
    leaving: int = 0
    """Nodes that are draining, drained or retiring."""


@dataclass
class Nodes:
    present: dict[str, Node] = field(default_factory=dict)
    departures: list[Departure] = field(default_factory=list)
    capacity: list[Capacity] = field(default_factory=list)
    listed_at: int = 0
    previously_listed_at: int = 0

    def add(self, poll: Snapshot) -> None:
        if poll.nodes is None or poll.at < self.listed_at:
            return
        if poll.at > self.listed_at:
            self.previously_listed_at, self.listed_at = self.listed_at, poll.at
        listed = {node.name: node for node in poll.nodes}
        for name in sorted(self.present.keys() - listed.keys()):
            if part_of(name, poll.parts) == poll.part:
                self.departures.append(Departure(self.present.pop(name), self.previously_listed_at, poll.at))
        if arrivals := listed.keys() - self.present.keys():
            for departure in self.departures:
                if departure.returned is None and departure.node.name in arrivals:
                    departure.returned = poll.at
        self.present.update(listed)
        if self.capacity and self.capacity[-1].at == poll.at:
            self.capacity.pop()
        nodes = self.present.values()
        free = sum(node.free_cpus for node in nodes if not node.leaving)
        leaving = sum(node.leaving for node in nodes)
        self.capacity.append(Capacity(poll.at, len(nodes), sum(node.cpus for node in nodes), free, leaving))

    def drop_future(self, after: int, now: int) -> None:
        if self.listed_at > after:
            self.listed_at = self.previously_listed_at = now
            self.departures = [item for item in self.departures if item.missed <= after]
            self.capacity = [item for item in self.capacity if item.at <= after]

    def trim(self, before: int) -> None:
        self.departures = [item for item in self.departures if item.missed >= before][-MAX_DEPARTURES:]
        self.capacity = [item for item in self.capacity if item.at >= before]
