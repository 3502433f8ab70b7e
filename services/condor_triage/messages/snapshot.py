"""The outcome of one poll for ads."""

import zlib
from typing import Literal

from pydantic import Field

from condor_triage.messages.base import Model, Observed
from condor_triage.messages.queue import Queue

Value = bool | int | float | str


class Ad(Model):
    type: str
    """MyType: `Scheduler`, `Submitter`, `Negotiator`, `Collector` or `DaemonMaster`."""
    name: str
    host: str
    """The Machine attribute."""
    attributes: dict[str, Value]
    """Spelled as HTCondor's manual does. Undefined values and expressions are left out."""


class Node(Model):
    """All slots of one execute node."""

    name: str
    cpus: int = 0
    free_cpus: int = 0
    heard: int = 0
    """The newest LastHeardFrom."""
    leaving: bool = False
    """Draining, drained or retiring."""
    glidein: bool = False
    free_disk_kib: int | None = None
    recent_job_starts: int | None = None


class Snapshot(Observed):
    """A failed or slow poll is a snapshot too. A large one is sent in parts, each of which stands alone."""

    type: Literal["snapshot"] = "snapshot"
    daemon: Literal["collector", "schedd"] = "collector"
    """Who was asked."""
    target: str = ""
    """The collector's address or the schedd's name."""
    host: str = ""
    """The machine that was asked, if known."""
    error: str = ""
    """Empty if the poll succeeded."""
    seconds: float | None = None
    """How long the answer took."""
    interval: int = 0
    """Seconds between polls; 0 for saved dumps, whose end says nothing."""
    path: str = ""
    """The file, for a saved dump."""
    ads: list[Ad] = Field(default_factory=list)
    nodes: list[Node] | None = None
    """Every node for which `part_of(name, parts) == part`; null if slots were not asked for."""
    queue: Queue | None = None
    """The schedd's jobs; null if they were not asked for."""
    denied: bool = False
    """The daemon refused our own login. That is neither an answer nor a fault of the pool."""
    part: int = 0
    parts: int = Field(default=1, ge=1)


def part_of(name: str, parts: int) -> int:
    return zlib.crc32(name.encode()) % parts
