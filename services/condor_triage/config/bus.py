"""Settings of the bus."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, SecretStr, field_validator, model_validator

from condor_triage.config.section import Names, Section


class KafkaSettings(Section):
    servers: Names = Field(default_factory=list)
    """Brokers to start from, each HOST:PORT. Without any, the embedded bus under `state` is used."""
    prefix: str = Field(default="condor-triage.", pattern=r"^[A-Za-z0-9._-]{1,100}$")
    """Starts the name of every topic, consumer group and transactional id."""
    tls: bool | None = None
    """Whether to use TLS, which is always verified. Default: yes if a user name or any certificate is set."""
    ca_file: Path | None = None
    """PEM file of the authorities that sign the brokers' certificates. Default: the system's."""
    cert_file: Path | None = None
    """PEM file of this client's certificate, for brokers that ask for one. Not tested."""
    key_file: Path | None = None
    """PEM file of its key, if that is not in `cert_file`."""
    username: str = ""
    """The SASL user."""
    password: SecretStr | None = None
    """Its password."""
    password_file: Path | None = None
    """A file that holds the password instead."""
    mechanism: Literal["SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN"] = "SCRAM-SHA-512"
    """Or `SCRAM-SHA-256`, or the untested `PLAIN`. Kerberos and OAuth are not supported."""
    partitions: int = Field(default=24, ge=1, le=10_000)
    """Partitions for observations when topics are created: at least one for each pool."""
    replication: int | None = Field(default=None, ge=1)
    """Replicas of each partition when topics are created. Default: one for each broker, up to three."""
    retention_days: int = Field(default=3, ge=1)
    """How long observations and raw lines stay, when topics are created: the longest outage of a reader."""

    @field_validator("servers")
    @classmethod
    def _addresses(cls, servers: list[str]) -> list[str]:
        for server in servers:
            host, colon, port = server.rpartition(":")
            if "/" in server or "@" in server or (colon and not (host and port.isdecimal() and int(port) < 65536)):
                raise ValueError("write each server as HOST:PORT, such as kafka1.example.org:9092")
        return servers

    @model_validator(mode="after")
    def _pairs(self) -> Self:
        if bool(self.username) != bool(self.password or self.password_file):
            raise ValueError("set both username and password, or neither")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        return self

    @property
    def uses_tls(self) -> bool:
        return bool(self.username or self.ca_file or self.cert_file) if self.tls is None else self.tls
