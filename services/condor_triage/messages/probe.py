"""What /proc showed of a host's daemons."""

from typing import Literal

from pydantic import Field

from condor_triage.messages.base import Model, Observed

WINDOW = 60
"""The seconds of past that a sample sums up."""
SHORT_OF_CPU = 50
"""Percent of a window spent waiting for a core. A host with a core to spare shows next to none."""
PER_JOB = ("shadow", "starter", "dagman")
"""The daemons of which a host may run thousands."""


class NfsActivity(Model):
    """From the kernel's statistics for a mount, over the last seconds of a wait on it."""

    seconds: int
    operations: int
    """Those that were completed."""
    mean_ms: int
    retransmissions: int
    """Counted only when an operation completes."""
    replies: int | None = None
    """From the server, to any mount that shares the connection."""
    unanswered: int = 0
    """By how many requests the sends have run ahead of the replies since all was well."""
    bytes_moved: int = 0


class Mount(Model):
    point: str
    type: str
    source: str
    server: str = ""
    """Where the source names one."""
    remote: bool = False
    """Served by another machine or, under FUSE, another process."""
    unanswered: int = 0
    """Seconds for which the probe's own request to it has had no answer."""
    nfs: NfsActivity | None = None


class Wait(Model):
    """Processes of one daemon that made no progress, in one place. A call that ends within a second never counts."""

    daemon: str
    """A forked worker goes by `schedd_worker` and the like; that of a PER_JOB daemon counts as its parent."""
    instance: str = ""
    state: Literal["file", "stopped", "asleep"]
    """In a filesystem, stopped by a signal or debugger, or, for all that the probe can tell, outside the main loop."""
    since: int
    last: int
    seconds: int
    """Of the window, for the process that waited most."""
    spool_seconds: int = 0
    """Those of them spent on the job queue or another file in SPOOL."""
    longest: int = 0
    """Seconds of the longest single wait."""
    processes: int = 1
    pid: int
    call: str = ""
    channel: str = ""
    """The kernel function in which it sleeps."""
    paths: list[str] = Field(default_factory=list)
    """Those that its system calls named."""
    open_files: list[str] = Field(default_factory=list)
    """Without paths, what it had open on the mount."""
    owners: dict[str, int] = Field(default_factory=dict)
    """The users as whom it acted, with a weight: processes where there are many, else seconds."""
    last_user: str = ""
    """For a daemon that closes a file as itself: the user for whom it had last acted, whose file it may be."""
    mount: Mount | None = None
    """That of the paths. Without paths, one on which it had files open, or that does not answer the probe either."""
    other_mounts: list[str] = Field(default_factory=list)
    """Without paths, further mounts that fit as well."""

    @property
    def is_of_many(self) -> bool:
        """Of processes that each serve one job or request, so that their daemon may still be well."""
        return self.daemon in PER_JOB or self.daemon.endswith("_worker")


class BlockedProcesses(Model):
    """Those of one daemon that wait on one mount now."""

    host: str
    mount: str
    server: str
    daemon: str
    count: int
    users: list[str]


class Querier(Model):
    """Runs of condor_q and condor_history that the probe caught in the window; quick ones escape it."""

    user: str
    script: str = ""
    """The path of the script that ran them, without its arguments."""
    queries: int
    since: int
    last: int


class Load(Model):
    """Of a daemon that is waiting, being queried hard, or short of descriptors or of CPU."""

    daemon: str
    instance: str = ""
    cpu: float
    """Percent of one core over the window, with children that have ended, such as query workers."""
    cpu_wait: float = 0
    """Percent of the window in which the schedd was ready to run and had no core."""
    descriptors: int | None = None
    descriptor_limit: int | None = None


class FullDisk(Model):
    """One of HTCondor's directories on a filesystem with next to no room."""

    setting: str
    path: str
    mount: str
    free_bytes: int
    free_inodes: int | None = None


class ProbeSample(Observed):
    """It lists only what is amiss. One comes every few seconds while anything is, else about once a minute."""

    type: Literal["probe"] = "probe"
    host: str
    daemons: list[str] = Field(default_factory=list)
    """The kinds that run here."""
    looks: int | None = None
    """How often the probe has looked since it started. On a starved host that is less than once a second."""
    blind: str = ""
    """What it cannot see, and what would let it."""
    waits: list[Wait] = Field(default_factory=list)
    queriers: list[Querier] = Field(default_factory=list)
    loads: list[Load] = Field(default_factory=list)
    full_disks: list[FullDisk] = Field(default_factory=list)

    def notable(self) -> bool:
        """Whether it shows anything amiss, so that rules should look at once."""
        return bool(self.waits or self.queriers or self.loads or self.full_disks)
