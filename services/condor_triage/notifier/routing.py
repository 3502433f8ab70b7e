"""Which destinations an incident is for."""

from collections.abc import Iterable

from condor_triage.config.notifier import NotifySettings
from condor_triage.config.settings import Settings
from condor_triage.messages.control import OWN_KIND_PREFIX, Match
from condor_triage.messages.incident import SEVERITY_RANK, Incident

UNEXPLAINED = "unexplained_errors"
BUS_DOWN = OWN_KIND_PREFIX + "bus_down"
CORRELATOR_QUIET = OWN_KIND_PREFIX + "correlator_quiet"
DESTINATION_FAILING = OWN_KIND_PREFIX + "destination_failing"
TEST = OWN_KIND_PREFIX + "test"
OWN_KINDS = (BUS_DOWN, CORRELATOR_QUIET, DESTINATION_FAILING)


class Router:
    def __init__(self, settings: NotifySettings, set_up: Iterable[str]) -> None:
        self._settings = settings
        self._default = frozenset(set_up if settings.default is None else settings.default)
        self.destinations = self._default.union(*(route.to for route in settings.routes))

    def route(self, incident: Incident) -> frozenset[str]:
        if incident.withdrawn or (incident.late and not self._settings.late):
            return frozenset()
        routes = [route for route in self._settings.routes if route.fits(incident) and self._wanted(incident, route)]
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
