"""Settings of the shipper."""

from pydantic import ByteSize, Field

from condor_triage.config.section import Names, Section


class ShipperSettings(Section):
    logs: Names = Field(default_factory=list)
    """Directories that hold this host's daemon logs. Default: HTCondor's LOG, and logs configured to be elsewhere."""
    history: ByteSize = ByteSize(64 * 2**20)
    """How much of each log's existing content is read at the very first start."""
    raw: bool = True
    """Whether redacted log text is sent for the archive, besides the events."""
    max_events_per_second: int = Field(default=10_000, ge=1)
    """For each kind of log, per second of log time, averaged over a minute. The rest is counted and left out."""
    probe: bool = True
    """Whether the host is watched too: its processes, disks, credentials and configuration."""
