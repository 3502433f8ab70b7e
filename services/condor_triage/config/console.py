"""Settings of the console."""

from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator, model_validator

from condor_triage.config.listening import Listen, address_of
from condor_triage.config.section import Names, Section

MIN_SECRET_LENGTH = 16


class ConsoleSettings(Section):
    listen: Listen = "127.0.0.1:8618"
    """Address and port of the console."""
    url: str = ""
    """The console's address in a browser, such as `https://triage.example.org`. Notifications link to it."""
    allowed_hosts: Names = Field(default_factory=list)
    """Names accepted in the Host header, besides loopback and the hosts of `listen` and `url`."""
    token: SecretStr | None = None
    """The token that signs in. Default: the content of `token_file`."""
    token_file: Path | None = None
    """A file that holds the token; replicas share one. Default: `console/token` under `state`, generated at first
    start."""
    proxy_user_header: str = ""
    """The header in which a proxy names the user that it signed in, such as `X-Forwarded-User`. That name is recorded
    with each change, and needs no token."""
    proxy_secret: SecretStr | None = None
    """What that proxy sends in `X-Triage-Proxy-Secret`, since any local user can send the other header."""
    max_incidents: int = Field(default=200_000, ge=100)
    """The most incidents that the console shows. Past it, those that ended first are left out."""

    @field_validator("url")
    @classmethod
    def _web_address(cls, url: str) -> str:
        parts = urlsplit(url)
        if url and (parts.scheme not in ("http", "https") or not parts.hostname or parts.query or parts.fragment):
            raise ValueError("must be an address such as https://triage.example.org, with no ? or #")
        return url.rstrip("/")

    @field_validator("token", "proxy_secret")
    @classmethod
    def _hard_to_guess(cls, secret: SecretStr | None) -> SecretStr | None:
        if secret is not None and len(secret.get_secret_value().strip()) < MIN_SECRET_LENGTH:
            raise ValueError(f"must have at least {MIN_SECRET_LENGTH} characters; try `openssl rand -hex 24`")
        return secret and SecretStr(secret.get_secret_value().strip())

    @model_validator(mode="after")
    def _proxy_has_proof(self) -> Self:
        if bool(self.proxy_user_header) != (self.proxy_secret is not None):
            raise ValueError("set proxy_user_header and proxy_secret together: any local user can send a header")
        return self

    def incidents_url(self) -> str:
        """What an incident's id is added to. Empty if the console has no `url`."""
        return self.url and f"{self.url}/incidents/"

    def address(self) -> tuple[str, int]:
        return address_of(self.listen)
