"""Settings of the receiver."""

from pathlib import Path
from typing import Self

from pydantic import ByteSize, Field, SecretStr, model_validator

from condor_triage.config.listening import Listen
from condor_triage.config.section import Section


class ReceiverSettings(Section):
    listen: Listen = "127.0.0.1:24224"
    """Address and port for Forward connections. For other hosts, use `0.0.0.0:24224` with TLS."""
    shared_key: SecretStr | None = None
    """What agents must know: at least 16 characters. This or `client_ca_file` is required."""
    shared_key_file: Path | None = None
    """A file that holds `shared_key`."""
    cert_file: Path | None = None
    """PEM file of the receiver's certificate, which turns TLS on."""
    key_file: Path | None = None
    """PEM file of its key, if that is not in `cert_file`."""
    client_ca_file: Path | None = None
    """Agents must show a certificate signed by one in this PEM file."""
    max_message: ByteSize = Field(default=ByteSize(16 * 2**20), ge=2**16)
    """The largest message, both as sent and when decompressed."""
    max_connections: int = Field(default=512, ge=1)
    """Connections beyond this many are closed at once."""

    @model_validator(mode="after")
    def _tls_is_whole(self) -> Self:
        if (self.key_file or self.client_ca_file) and not self.cert_file:
            raise ValueError("key_file and client_ca_file need cert_file")
        return self
