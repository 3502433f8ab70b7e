"""Settings of the ad collector."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from condor_triage.config.section import Names, Section


class PoolSettings(Section):
    address: Names = Field(min_length=1)
    """The pool's collectors, each HOST[:PORT]. With several, the next one takes over when one fails."""
    name: str = ""
    """The same as `pool` on its shippers. Default: the first collector's host name."""
    token_file: Path | None = None
    """An IDTOKEN with READ access, sent only to these collectors and the schedds that they list. It is read at each
    poll, so it can be replaced at any time."""
    schedds: Names = Field(default_factory=lambda: ["*"])
    """Shell patterns for the schedds that are also asked directly. An empty list asks none."""


class CollectorSettings(Section):
    address: Names = Field(default_factory=list)
    """The collectors of the one pool named by `pool`. Default, if `pools` is empty: this host's COLLECTOR_HOST."""
    token_file: Path | None = None
    """An IDTOKEN for that pool. Default: whatever HTCondor's own tools would use on this host."""
    schedds: Names = Field(default_factory=lambda: ["*"])
    """Shell patterns for that pool's schedds that are also asked directly. An empty list asks none."""
    pools: list[PoolSettings] = Field(default_factory=list)
    """Further pools, one `[[collector.pools]]` table each."""
    interval: int = Field(default=20, ge=1, le=3600)
    """Seconds between polls."""
    timeout: float = Field(default=10, gt=0, le=600)
    """Seconds after which a collector or schedd that has not answered counts as failed. Slots and jobs get longer."""
    slot_interval: int = Field(default=60, ge=0)
    """The least seconds between listings of slots and masters, which take at most 5% of the time. 0 lists none."""

    queue_interval: int = Field(default=120, ge=0)
    """The least seconds between looks at a schedd's jobs, which take at most 0.5% of the time. They wait while its duty
    cycle is 0.9 or more, and twice as long after a failure. 0 asks for none."""

    @model_validator(mode="after")
    def _token_has_a_pool(self) -> Self:
        if self.token_file and self.pools and not self.address:
            raise ValueError("token_file is not sent to `pools`: give each of them its own token_file")
        return self
