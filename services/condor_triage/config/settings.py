"""All settings. `[kafka] servers` in the file is CONDOR_TRIAGE_KAFKA_SERVERS in the environment."""

import os
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import ByteSize, Field, field_validator

from condor_triage.config.archiver import ArchiveSettings
from condor_triage.config.bus import KafkaSettings
from condor_triage.config.collector import CollectorSettings
from condor_triage.config.console import ConsoleSettings
from condor_triage.config.hub import HubSettings
from condor_triage.config.notifier import (
    AlertmanagerSettings,
    EmailSettings,
    FluentdSettings,
    NotifySettings,
    SlackSettings,
    WebhookSettings,
)
from condor_triage.config.receiver import ReceiverSettings
from condor_triage.config.runtime import ServiceSettings
from condor_triage.config.section import Section
from condor_triage.config.shipper import ShipperSettings
from condor_triage.errors import UserError
from condor_triage.messages.rule_settings import RuleSettings


def _default_state() -> Path:
    if os.name == "posix" and os.geteuid() == 0:
        return Path("/var/lib/condor-triage")
    return Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")) / "condor-triage"


class Settings(Section):
    pool: str = ""
    """The pool that this host belongs to. Default: its collector's host name."""
    host: str = ""
    """This host as HTCondor names it. Default: FULL_HOSTNAME."""
    timezone: str = ""
    """The IANA zone in which the logs are stamped. Default: the local one."""
    state: Path = Field(default_factory=_default_state)
    """Where all stored data goes. It must be on a local filesystem."""
    budget: ByteSize = ByteSize(2 * 2**30)
    """The most that `state` may hold: half for the archive, and a quarter each for the embedded bus and the spool."""
    min_free: ByteSize = ByteSize(2**30)
    """Nothing bulky is stored when its filesystem has less free than this."""

    rules: RuleSettings = Field(default_factory=RuleSettings)
    kafka: KafkaSettings = Field(default_factory=KafkaSettings)
    hub: HubSettings = Field(default_factory=HubSettings)
    service: ServiceSettings = Field(default_factory=ServiceSettings)
    shipper: ShipperSettings = Field(default_factory=ShipperSettings)
    collector: CollectorSettings = Field(default_factory=CollectorSettings)
    archive: ArchiveSettings = Field(default_factory=ArchiveSettings)
    receiver: ReceiverSettings = Field(default_factory=ReceiverSettings)
    console: ConsoleSettings = Field(default_factory=ConsoleSettings)
    notify: NotifySettings = Field(default_factory=NotifySettings)
    slack: SlackSettings = Field(default_factory=SlackSettings)
    email: EmailSettings = Field(default_factory=EmailSettings)
    alertmanager: AlertmanagerSettings = Field(default_factory=AlertmanagerSettings)
    webhook: WebhookSettings = Field(default_factory=WebhookSettings)
    fluentd: FluentdSettings = Field(default_factory=FluentdSettings)

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            if name:
                ZoneInfo(name)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f"{name!r} is not an IANA time zone such as UTC or America/Chicago") from None
        return name

    def zone(self) -> ZoneInfo:
        if self.timezone:
            return ZoneInfo(self.timezone)
        from tzlocal import get_localzone

        try:
            return ZoneInfo(str(get_localzone()))  # by name, since reports and raw lines carry only that
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise UserError(
                "this host's time zone (TZ or /etc/localtime) has no IANA name; give the logs' zone with --timezone"
                " or the setting timezone, such as UTC or America/Chicago"
            ) from None
