"""Settings of both ends of the way from shippers to a `watch` on another host."""

from pathlib import Path
from typing import Literal, Self

from pydantic import ByteSize, Field, SecretStr, model_validator

from condor_triage.config.listening import Listen
from condor_triage.config.section import Section


class HubSettings(Section):
    listen: Literal[""] | Listen = ""
    """Where `watch` takes other hosts' shippers, such as `0.0.0.0:8620`. Off unless set."""
    cert_file: Path | None = None
    """PEM file of the site's certificate, which shippers verify by its authority. Default: one of its own making, which
    they pin."""
    key_file: Path | None = None
    """PEM file of its key, if that is not in `cert_file`."""
    max_rate: ByteSize = Field(default=ByteSize(4 * 2**20), ge=2**16)
    """Bytes of records a second from one host. A shipper that is past it keeps them in its spool."""
    url: str = Field(default="", pattern=r"^(https://[^/@\s]+/?)?$")
    """For `ship`: the `watch` to send to, as `https://HOST:PORT`. `enroll` prints this and the next."""
    token: SecretStr | None = None
    """This host's token there."""
    token_file: Path | None = None
    """A file that holds `token`."""
    pinned_certificate: str = ""
    """The only certificate that the shipper accepts there, in base64."""
    ca_file: Path | None = None
    """PEM file of the authority behind the site's certificate. Default: the system's authorities."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.url and not (self.token or self.token_file):
            raise ValueError("url needs token; `condor-triage enroll HOST` on the watch host prints both")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        return self
