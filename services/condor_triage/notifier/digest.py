"""Mails the report of the last day or week."""

from datetime import UTC, datetime, timedelta, tzinfo

from condor_triage.bus.interface import Bus
from condor_triage.config.notifier import EmailSettings
from condor_triage.config.settings import Settings
from condor_triage.notifier.destinations.mail import Mail
from condor_triage.notifier.shared_state import SharedState
from condor_triage.notifier.wording import Wording
from condor_triage.oncall.period import period_of
from condor_triage.oncall.view import View
from condor_triage.report.period import document_of
from condor_triage.runtime.condor_host import host_name


class Digest:
    """To one reader. Its horizon is the end of the last digest, so one that could not be sent is part of the next."""

    def __init__(self, settings: Settings, reader: str, bus: Bus, shared: SharedState) -> None:
        self.name = f"digest to {reader}"
        self._settings, self._bus, self._shared = settings, bus, shared
        self._mail = Mail(settings.email, reader, [reader], host_name(settings), Wording(settings.zone()))

    def send_if_due(self, now: float) -> bool:
        zone = self._settings.zone()
        due, reported = last_due(self._settings.email, zone, now), self._shared.horizons.get(self.name)
        if reported is None or reported > now:  # the first start, or a clock that was ahead
            self._shared.set_horizon(self.name, due.timestamp())
            return False
        if reported >= due.timestamp():
            return False
        period = period_of(View.of(self._bus, outlines_only=True), datetime.fromtimestamp(reported, UTC), due)
        document = document_of(period, zone, self._settings.console.incidents_url())
        subject = f"Digest of {due:%Y-%m-%d}: {document.verdict}"
        self._mail.send_parts(subject, document.as_text(), document.as_html(zone), now)
        self._shared.set_horizon(self.name, due.timestamp())
        return True


def digests(settings: Settings, bus: Bus, shared: SharedState) -> list[Digest]:
    readers = (settings.email.digest_to or settings.email.to) if settings.email.digest else []
    return [Digest(settings, reader, bus, shared) for reader in dict.fromkeys(readers)]


def last_due(settings: EmailSettings, zone: tzinfo, now: float) -> datetime:
    local = datetime.fromtimestamp(now, zone)
    today = datetime.combine(local.date(), settings.digest_at, zone)
    day = today if today.timestamp() <= now else today - timedelta(days=1)
    return day - timedelta(days=day.weekday()) if settings.digest == "weekly" else day
