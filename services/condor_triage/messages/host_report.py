"""A host's configuration, and how much is left of what its daemons can run out of."""

from typing import Literal

from pydantic import Field

from condor_triage.messages.base import Model

Resource = Literal["space", "inodes", "memory", "descriptors"]


class Setting(Model):
    value: str
    """As written, with macros unexpanded and secrets redacted."""
    file: str = ""
    fingerprint: str = ""
    """Of a redacted value, under a key that stays on the host. It shows only that the value changed."""


class Configuration(Model):
    """The settings that differ from HTCondor's defaults."""

    version: str = ""
    settings: dict[str, Setting] = Field(default_factory=dict)
    edited: dict[str, int] = Field(default_factory=dict)
    """When each file was last written, if that is known."""


class Growth(Model):
    """A file or directory that takes more than it did."""

    path: str
    owner: str = ""
    amount: int
    seconds: int


class Headroom(Model):
    """In bytes for space and memory, else a count."""

    resource: Resource
    of: str
    """A mount point, or a daemon such as `schedd`."""
    limit: int
    free: int
    directories: dict[str, str] = Field(default_factory=dict)
    """HTCondor's directories on that mount, by setting, if they are known."""
    growing: list[Growth] = Field(default_factory=list)
    """The fastest first."""
    bound: str = ""
    """What sets a daemon's limit, in words."""


class Credential(Model):
    type: Literal["certificate", "token", "own token"]
    """An own token is the one with which condor-triage reads the pool."""
    path: str
    name: str = ""
    """Whom it identifies."""
    expires: int


class HostReport(Model):
    """A part that is null was not looked at this time."""

    configuration: Configuration | None = None
    syntax_error: str = ""
    """What HTCondor says in place of a configuration that it cannot parse."""
    headroom: list[Headroom] = Field(default_factory=list)
    credentials: list[Credential] | None = None
    own_tokens: list[Credential] | None = None
    """From whatever polls the pool."""
    booted: int | None = None
    path: str = ""
    """The file, for saved input."""


class Change(Model):
    """Something that was done to a host."""

    type: Literal["setting", "edit", "reconfiguration", "upgrade", "restart", "reboot"]
    """An `edit` is of a file whose earlier content is not known."""
    host: str
    at: int
    """Epoch seconds."""
    earliest: int | None = None
    """Set if all that is known is that it happened between then and `at`."""
    summary: str
    """Complete but for the host and time."""
    daemon: str = ""
    setting: str = ""
    old: str | None = None
    new: str | None = None
    """Values or versions. Null is HTCondor's default."""
    file: str = ""
    used_by: list[str] = Field(default_factory=list)
    """Other settings whose values depend on this one."""


class Forecast(Model):
    """Something that is being used up steadily."""

    host: str
    resource: Resource
    of: str
    """A mount point or a daemon."""
    free: int
    limit: int
    exhausted_at: int
    """Epoch seconds, at the present rate."""
