"""Mails users about their own jobs, if a route to `owner` says so."""

import logging
import re

from condor_triage.config.settings import Settings
from condor_triage.messages.incident import Incident
from condor_triage.notifier.destinations.interface import Refused
from condor_triage.notifier.destinations.mail import Mail
from condor_triage.notifier.policy import told_of
from condor_triage.notifier.routing import OWNER
from condor_triage.notifier.shared_state import SharedState
from condor_triage.notifier.wording import MessageText, Wording
from condor_triage.runtime.condor_host import host_name

AT_MOST_EVERY = 86400
MAX_IN_ONE_MAIL = 10
LOGIN_NAME = re.compile(r"[a-z0-9_][a-z0-9_-]*(\.[a-z0-9_-]+)*", re.IGNORECASE | re.ASCII)
log = logging.getLogger(__name__)


class OwnerMail:
    """Evidence and links stay out: log lines and the console name other users."""

    name = OWNER

    def __init__(self, settings: Settings, shared: SharedState) -> None:
        self._settings, self._shared = settings, shared

    def send_if_due(self, now: float) -> bool:
        """Sends at most one. An incident is told once; one that comes within a day of the last mail waits."""
        situation = self._shared.view(OWNER)
        by_user: dict[str, list[Incident]] = {}
        for routed in situation.incidents.values():
            incident = routed.incident
            if OWNER in routed.destinations and not incident.ended_at and not situation.silenced(incident, now):
                by_user.setdefault(incident.culprits["user"][0], []).append(incident)
        for user, incidents in by_user.items():
            with self._shared.changed:
                told = dict(self._shared.told.get(f"{OWNER} {user}", {}))
            news = [incident for incident in incidents if incident.id not in told][:MAX_IN_ONE_MAIL]
            if news and not any(abs(now - record.at) < AT_MOST_EVERY for record in told.values()):
                self._send(user, news, now)
                self._shared.record(
                    f"{OWNER} {user}", {item.id: told_of(item, None, item.id, {}, now) for item in news}
                )
                return True
        return False

    def _send(self, user: str, incidents: list[Incident], now: float) -> None:
        """A user without a mailbox is not tried again, and holds up no other."""
        settings, first = self._settings, incidents[0]
        text = MessageText(
            headline=f"About your jobs in {first.pool}: {first.title or first.kind}",
            tone="info",
            paragraphs=[paragraph for incident in incidents for paragraph in (incident.summary, *incident.advice)],
            footer="Sent by the monitor of this pool, at most once a day. `condor-triage why` tells more.",
        )
        address = f"{user}@{settings.email.owner_domain}"
        try:
            if not LOGIN_NAME.fullmatch(user):
                raise Refused("that is no login name")
            Mail(settings.email, address, [address], host_name(settings), Wording(settings.zone())).send_text(text, now)
        except Refused as error:
            log.warning("the user %r cannot be mailed: %s", user, error)
