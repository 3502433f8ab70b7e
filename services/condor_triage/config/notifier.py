"""Settings of the notifier."""

from datetime import time
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from condor_triage.config.section import Names, Section
from condor_triage.messages.control import Match
from condor_triage.messages.incident import Severity


def web_address(url: SecretStr) -> SecretStr:
    text = url.get_secret_value().strip()
    try:
        parts = urlsplit(text)
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    if not (sound and text.isascii() and text.isprintable() and " " not in text):
        raise ValueError("must be a URL that begins with https:// or http://, without quotes or spaces")
    return SecretStr(text)


def mail_address(text: str) -> str:
    from email.errors import MessageError  # every command loads the settings, and few have an address
    from email.headerregistry import Address

    try:
        Address(addr_spec=text)
    except (ValueError, IndexError, MessageError):
        raise ValueError(f"{text!r} is not a plain mail address such as ops@example.org") from None
    return text


def _split_words(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


Url = Annotated[SecretStr, AfterValidator(web_address)]
MailAddress = Annotated[str, AfterValidator(mail_address)]
MailAddresses = Annotated[list[MailAddress], BeforeValidator(_split_words)]


class Selection(Match):
    @model_validator(mode="after")
    def _known_severities(self) -> Self:
        self.check()
        return self


class Route(Selection):
    to: Names
    """`slack`, `slack:#CHANNEL` (needs the bot), `slack:NAME`, `email`, `email:ADDRESS`, `owner`, `alertmanager`,
    `webhook` or `fluentd`."""


class NotifySettings(Section):
    routes: list[Route] = Field(default_factory=list)
    """An incident goes to the destinations of every route that fits it."""
    default: Names | None = None
    """Where an incident goes that fits no route. Default: every destination that is set up."""
    ignore: list[Selection] = Field(default_factory=list)
    """Incidents that nobody is told of, whatever the routes say. `condor-triage mark` writes these for you."""
    min_severity: Severity = "warning"
    """Less severe incidents go only by routes that name their severity."""
    late: bool = False
    """Also tell of incidents that were learned from old data, long after the fact."""
    remind_every: int = Field(default=7200, ge=0)
    """Seconds between reminders of an open critical incident that nobody has acknowledged; 0 for none."""
    burst: int = Field(default=5, ge=1)
    """Messages a minute for each destination. More than that become one summary a minute."""
    gather: int = Field(default=15, ge=0)
    """Seconds that an incident with an outside cause waits for other pools to show it too, if there are others."""
    bus_timeout: float = Field(default=60, gt=0)
    """Seconds without a working bus before that is reported."""
    correlator_timeout: float = Field(default=180, gt=0)
    """Seconds without a sign of life from any correlator before that is reported."""
    deadman_url: Url | None = None
    """Requested once a minute while the bus, the correlator and every destination work."""
    deadman_url_file: Path | None = None
    """A file that holds `deadman_url`."""


class SlackSettings(Section):
    webhook: Url | None = None
    """An incoming webhook's URL. Enough by itself, but without threads or edits."""
    webhook_file: Path | None = None
    """A file that holds `webhook`."""
    named_webhook_files: dict[str, Path] = Field(default_factory=dict)
    """Files with more webhooks, which routes reach as `slack:NAME`."""
    token: SecretStr | None = None
    """A bot token with the scope chat:write, for one message per incident, edited in place, with news in its thread.
    Invite the bot to its channels."""
    token_file: Path | None = None
    """A file that holds `token`."""
    channel: str = ""
    """Where the bot posts unless a route names a channel, such as `#htcondor`. It takes the place of `webhook`."""
    api_url: Url = SecretStr("https://slack.com/api/")
    """The Web API, for GovSlack or a relay."""


class EmailSettings(Section):
    to: MailAddresses = Field(default_factory=list)
    """The recipients, unless a route names one. Each gets text and HTML in a mail of their own, threaded by
    incident."""
    sender: MailAddress | None = None
    """The From address. Default: condor-triage at this host."""
    host: str = "localhost"
    """The SMTP server."""
    port: int | None = Field(default=None, ge=1, le=65535)
    """Default: 587 for `starttls`, 465 for `tls`, 25 for `none`."""
    security: Literal["starttls", "tls", "none"] | None = None
    """Default: `tls` on port 465, `none` for localhost without a login, otherwise `starttls`."""
    ca_file: Path | None = None
    """Certificates that vouch for the server. Default: the system's."""
    user: str = ""
    """The name to log in with. A login needs `starttls` or `tls`."""
    password: SecretStr | None = None
    """The password of `user`."""
    password_file: Path | None = None
    """A file that holds `password`."""

    digest: Literal["daily", "weekly"] | None = None
    """`daily`, or `weekly` on Mondays: mails `condor-triage report`, `info` incidents included. One that could not be
    sent becomes part of the next."""
    digest_at: time = time(8)
    """The time of day of the digest, in `timezone`."""
    digest_to: MailAddresses = Field(default_factory=list)
    """Who gets the digest. Default: `to`."""
    owner_domain: str = Field(default="", pattern=r"^([\w-]+(\.[\w-]+)*)?$")
    """A route to `owner` mails USER@ this domain, at most daily and without log lines, about their DAGs and their jobs
    that never match, are limited, restart or waste resources. It takes nothing from other routes."""

    @model_validator(mode="after")
    def _digest_has_readers(self) -> Self:
        if self.digest and not (self.digest_to or self.to):
            raise ValueError("digest needs digest_to or to")
        return self

    @model_validator(mode="after")
    def _safe_login(self) -> Self:
        if bool(self.user) != bool(self.password or self.password_file):
            raise ValueError("set user together with password or password_file")
        if self.user and self.security == "none":
            raise ValueError("a password is never sent in the clear: set security to starttls or tls")
        return self


class AlertmanagerSettings(Section):
    urls: Annotated[list[Url], BeforeValidator(_split_words)] = Field(default_factory=list)
    """Every replica, such as `http://am1.example.org:9093`; tested on 0.25. A `USER:PASSWORD@` in one is sent as a
    basic login. Alerts are labelled `alertname` (the kind), `severity`, `service`, `pool`, `host` and `incident`. They
    are renewed each minute and lapse after 30; one that is already over fires for 6 minutes."""
    token: SecretStr | None = None
    """A bearer token."""
    token_file: Path | None = None
    """A file that holds `token`."""


class WebhookSettings(Section):
    url: Url | None = None
    """Receives each message as [JSON](../schemas/notification.schema.json) by POST, with the same `id` if it is
    repeated. Any 2xx is success."""
    url_file: Path | None = None
    """A file that holds `url`."""
    secret: SecretStr | None = None
    """Required with `url`. `X-Triage-Signature` is `sha256=` and the hex HMAC, under this key, of `X-Triage-Timestamp`,
    a dot and the body."""
    secret_file: Path | None = None
    """A file that holds `secret`."""


class FluentdSettings(Section):
    host: str = ""
    """A Forward input without TLS or a key: an IPv4 host, or `unix:///PATH`."""
    port: int = Field(default=24224, ge=1, le=65535)
    """Its port."""
    tag: str = "condor-triage"
    """Incidents are tagged `TAG.incident`, and the services' own logs `TAG.log`."""
    logs: bool = False
    """Also send each service's own log records. Up to 5,000 wait for Fluentd, and dropped ones are counted."""

    @model_validator(mode="after")
    def _somewhere_to_send(self) -> Self:
        if self.logs and not self.host:
            raise ValueError("logs needs a host")
        return self
