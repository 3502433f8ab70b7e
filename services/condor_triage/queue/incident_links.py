"""The incidents that hit a job."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, TypeAlias

from condor_triage.diagnosis.queue_runbooks import RUNBOOKS
from condor_triage.diagnosis.view import same_host
from condor_triage.messages.incident import Evidence, Incident
from condor_triage.messages.queue import Answer

if TYPE_CHECKING:
    from condor_triage.oncall.incident_index import Outline

KnownIncident: TypeAlias = "Incident | Outline"
MAX_LINKED = 3
SLACK = 60
OUR_OWN = frozenset(runbook.kind for runbook in RUNBOOKS)
"""They would only repeat an answer."""
STOPS_WORK = ("schedd", "negotiator", "collector", "shared_port")


def may_have_been_hit(answer: Answer) -> bool:
    return answer.verdict in ("held", "restarting", "failed", "removed") or max(answer.starts, answer.attempts) > 1


def link_incidents(answers: list[Answer], incidents: Iterable[KnownIncident]) -> None:
    standing = [incident for incident in incidents if not (incident.withdrawn or incident.kind in OUR_OWN)]
    for answer in filter(may_have_been_hit, answers):
        for incident in [incident for incident in standing if _hit(answer, incident)][:MAX_LINKED]:
            words = f"Incident {incident.id} ({incident.kind}) may have hit it: {incident.summary}"
            answer.evidence.append(
                Evidence(type="measurement", time=incident.started_at, text=words, host=incident.host)
            )


def _hit(answer: Answer, incident: KnownIncident) -> bool:
    times = [item.time.timestamp() for item in answer.evidence if item.text.startswith("Job ")] or [answer.since]
    last = answer.since if answer.verdict in ("finished", "failed", "removed", "held") else max(times)
    ended = incident.ended_at.timestamp() if incident.ended_at else last
    if incident.started_at.timestamp() > last + SLACK or ended < min(times) - SLACK:
        return False
    nodes = [*incident.culprits.get("node", ()), *incident.affected.get("node", ())]
    users = [*incident.culprits.get("user", ()), *incident.affected.get("user", ())]
    ran_on = [*answer.nodes, *(item.text.rpartition("started on ")[2] for item in answer.evidence)]
    if nodes:
        return any(same_host(node, own) for node in nodes for own in ran_on)
    return answer.user in users or (incident.severity != "info" and incident.subject in STOPS_WORK)
