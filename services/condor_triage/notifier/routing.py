"""Which destinations an incident is for."""

from collections.abc import Iterable

from condor_triage.config.notifier import NotifySettings
from condor_triage.config.settings import Settings
from condor_triage.messages.control import DESTINATION_FAILING, OWN_KIND_PREFIX, UNEXPLAINED, Match
from condor_triage.messages.incident import SEVERITY_RANK, Incident
from condor_triage.oncall.silencing import all_fit

TEST = OWN_KIND_PREFIX + "test"
OWNER = "owner"
OWNERS_KINDS = (
    "jobs_never_match",
    "limit_starves_jobs",
    "jobs_restart_in_loop",
    "dag_stalled",
    "dag_failed",
    "resources_wasted",
)
"""With one user as the culprit, their summary and advice speak of that user's jobs alone."""


class Router:
    def __init__(self, settings: NotifySettings, set_up: Iterable[str]) -> None:
        self._settings = settings
        self._default = frozenset(set_up if settings.default is None else settings.default)
        self.destinations = self._default.union(*(route.to for route in settings.routes)) - {OWNER}
        self.to_owners = [route for route in settings.routes if OWNER in route.to]
        # Telling the owner takes nothing away from those who would be told without that route.
        self._routes = [route for route in settings.routes if route.to != [OWNER]]

    def route(self, incident: Incident) -> frozenset[str]:
        if incident.withdrawn or (incident.late and not self._settings.late):
            return frozenset()
        if all_fit(self._settings.ignore, incident):
            return frozenset()
        is_one_users = incident.kind in OWNERS_KINDS and len(incident.culprits.get("user", [])) == 1
        to_owner = is_one_users and any(route.fits(incident) for route in self.to_owners)
        return self._administrators(incident) - {OWNER} | ({OWNER} if to_owner else set())

    def _administrators(self, incident: Incident) -> frozenset[str]:
        routes = [route for route in self._routes if route.fits(incident) and self._wanted(incident, route)]
        if routes:
            chosen = frozenset(name for route in routes for name in route.to)
        else:
            chosen = self._default if self._wanted(incident, Match()) else frozenset()
        if not incident.kind.startswith(OWN_KIND_PREFIX):
            return chosen
        broken = {incident.subject} if incident.kind == DESTINATION_FAILING else set()
        return chosen - broken or self.destinations - broken

    def _wanted(self, incident: Incident, route: Match) -> bool:
        """What notifies nobody by default goes only by a route that asks for it by name."""
        if incident.kind == UNEXPLAINED:
            return UNEXPLAINED in route.kind
        return bool(route.severity) or SEVERITY_RANK[incident.severity] >= SEVERITY_RANK[self._settings.min_severity]


def router_for(settings: Settings) -> Router:
    slack, webhook = settings.slack, settings.webhook
    set_up = {
        "slack": slack.webhook or slack.webhook_file or slack.channel,
        "email": settings.email.to,
        "alertmanager": settings.alertmanager.urls,
        "webhook": webhook.url or webhook.url_file,
        "fluentd": settings.fluentd.host,
    }
    return Router(settings.notify, [name for name, value in set_up.items() if value])
