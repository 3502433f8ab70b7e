"""One replica of Alertmanager, which groups, paces and repeats by itself."""

import json
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from condor_triage.messages.control import Told
from condor_triage.messages.incident import Incident
from condor_triage.notifier.destinations.http import Endpoint
from condor_triage.notifier.notice import Notice
from condor_triage.notifier.wording import Wording, title

RENEW_EVERY = 60
LEASE = 1800
"""An alert that is not renewed resolves after this long: time enough to restart or replace a notifier."""
BRIEF = 360
"""How long an incident that is already over fires. Alertmanager by default looks at a group every 300 s."""
ALERTS_PER_REQUEST = 500


class Alertmanager:
    def __init__(self, url: str, token: str, wording: Wording) -> None:
        self._endpoint, self._wording = Endpoint(url, token), wording

    def send(self, notice: Notice, now: float) -> dict[str, str]:
        alerts = []
        for part in notice.each():
            incident, told = part.incidents[0], part.told
            firing = told if told and told.state == "open" else None
            # Labels are an alert's identity, so another kind or severity is another alert.
            if firing and (incident.ended_at or (firing.kind, firing.severity) != (incident.kind, incident.severity)):
                alerts.append(self._alert(incident, firing, now, 0))
            if incident.ended_at is None and part.event != "test":
                alerts.append(self._alert(incident, incident, now, LEASE))
            elif not firing:
                alerts.append(self._alert(incident, incident, now, BRIEF))
        self._post(alerts)
        return {}

    def renew(self, firing: Iterable[tuple[Incident, Told]], now: float) -> None:
        self._post([self._alert(incident, told, now, LEASE) for incident, told in firing])

    def verify(self) -> None:
        self._endpoint.request("GET", "/api/v2/status")

    def _post(self, alerts: list[dict[str, Any]]) -> None:
        for start in range(0, len(alerts), ALERTS_PER_REQUEST):
            body = json.dumps(alerts[start : start + ALERTS_PER_REQUEST]).encode()
            self._endpoint.request("POST", "/api/v2/alerts", body)

    def _alert(self, incident: Incident, known_as: Incident | Told, now: float, lasts: int) -> dict[str, Any]:
        text = self._wording.state([incident])
        labels = {"alertname": known_as.kind, "severity": known_as.severity, "service": "htcondor"}
        labels |= {"pool": incident.pool, "host": incident.host, "incident": incident.id}
        annotations = {
            "summary": title([incident]),
            "description": incident.summary,
            "culprit": dict(text.facts).get("Culprit", ""),
            "evidence": "\n".join(line for _, line in text.evidence),
            "advice": text.advice,
            "do_not": text.do_not,
            "affected": dict(text.facts).get("Affected", ""),
            "last_change": dict(text.facts).get("Last change", ""),
            "symptoms": ", ".join(incident.symptoms),
            "shared_cause": incident.external_cause,
        }
        # A little in the past, so that it has ended by Alertmanager's clock too.
        ends = datetime.fromtimestamp(now + (lasts or -1), UTC)
        return {
            "labels": {name: value for name, value in labels.items() if value},
            "annotations": {name: value for name, value in annotations.items() if value},
            "startsAt": min(incident.started_at, datetime.fromtimestamp(now - 2, UTC)).isoformat(),
            "endsAt": ends.isoformat(),
            **({"generatorURL": text.link} if text.link else {}),
        }
