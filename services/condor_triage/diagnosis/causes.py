"""The words in which a finding says what it harms and what it depends on, so that no rule need know another.

A finding explains another when it lies in a lower layer, breaks a component that the other needs, and the times fit.
"""

from enum import StrEnum, auto
from typing import NamedTuple

ANY = "*"


class Layer(StrEnum):
    """From the bottom up. Causes point upwards only, so they never form a circle."""

    CLOCK = auto()
    CONFIGURATION = auto()
    """A setting or an upgrade that did harm."""
    RESOURCE = auto()
    """What a host gives its daemons: disk, memory, descriptors, name lookups."""
    FORECAST = auto()
    """A resource or credential that is running out. It needs what it foresees breaking, whose fault replaces it."""
    INPUT = auto()
    """What a daemon is given: its queue log, unlike jobs, its master and shared port."""
    DAEMON = auto()
    """One daemon crashes, hangs, waits for a filesystem or is flooded."""
    BURST = auto()
    """A daemon is given much work at once. That only slows it, so it makes no job fail."""
    LOAD = auto()
    """A daemon falls behind, refuses its peers, or has helpers that hang."""
    SERVICE = auto()
    """The collector or an access point is out of the pool's reach."""
    MATCHMAKING = auto()
    """No matches are made, or they cannot be used."""
    NODES = auto()
    """Execute nodes are lost, swallow jobs or refuse them, or get their matches slowly."""
    JOB_NEEDS = auto()
    """What jobs must have to run: credentials, a claim, a node that matches, room under a limit, a route."""
    JOBS = auto()
    """Jobs are held or fail."""
    RESTARTS = auto()
    """The same jobs start again and again."""
    WORKFLOWS = auto()
    """A DAG stalls or fails."""
    BACKSTOP = auto()
    """Work does not flow, and the rule cannot say why."""
    MONITOR_LINK = auto()
    """The way from our own sources to the bus."""
    MONITOR = auto()
    """One of our own sources."""

    @property
    def height(self) -> int:
        return _HEIGHT[self]

    def can_cause(self, effect: "Layer") -> bool:
        """Directly: through a finding between them, it may reach further."""
        return self.height < effect.height and (self is not Layer.BURST or effect.height < Layer.JOB_NEEDS.height)


_HEIGHT = {layer: height for height, layer in enumerate(Layer)}


class Component(NamedTuple):
    """A daemon (by its log's `subject`) or another part of a host. The functions below name the other parts.

    Broken on the host ANY, it is broken everywhere. Needed on ANY, it is whichever of that name serves the pool,
    and so never one on an execute node. A host's `master` or `shared_port` takes all its daemons with it.
    """

    host: str
    name: str


COLLECTOR = Component(ANY, "collector")
NEGOTIATOR = Component(ANY, "negotiator")
ALL_NODES = Component(ANY, "startd")
"""So many execute nodes that the pool feels it. One node is `Component(node, "startd")`."""


def whole_host(host: str) -> Component:
    return Component(host, ANY)


def disk(host: str, path: str = "") -> Component:
    """Room on a filesystem. Without a path, whichever the host has."""
    return Component(host, f"disk:{path}")


def mount(host: str, path: str = "") -> Component:
    """A filesystem that answers. Without a path, whichever the host has."""
    return Component(host, f"mount:{path}")


def jobs_of(user: str = "", host: str = ANY) -> Component:
    """Without a user, anyone's jobs; without a host, on any access point."""
    return Component(host, f"jobs:{user}")


def needed_to_start_jobs(host: str, schedd: str = "schedd") -> list[Component]:
    return [Component(host, schedd), COLLECTOR, NEGOTIATOR, ALL_NODES]
