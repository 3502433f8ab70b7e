"""A daemon is steadily using up its memory or its file descriptors."""

from collections.abc import Iterator

from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.hosts.forecasts import forecast, gauges, outlook
from condor_triage.diagnosis.hosts.history import HOST_REPORT
from condor_triage.diagnosis.resource_advice import free_descriptors, free_memory, supply
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import Advice, Runbook
from condor_triage.diagnosis.view import View

KIND = "daemon_nearing_limit"


def find(view: View) -> Iterator[Finding]:
    for host, gauge in gauges(view, "memory", "descriptors"):
        for climb in gauge.climbs:
            subject, resource, bound = climb.headroom.of, climb.headroom.resource, climb.headroom.bound
            summary = f"At this rate the {subject} on {host.name} will be out of {resource} {outlook(climb)}."
            finding = forecast(
                KIND, host.name, subject, gauge, climb, summary + f" The limit is {bound}." * bool(bound)
            )
            finding.culprits, finding.needs = {"daemon": [subject]}, [supply(host.name, subject, resource)]
            finding.advice = (free_memory if resource == "memory" else free_descriptors)(host.name, subject)
            yield finding


RUNBOOK = Runbook(
    kind=KIND,
    title="A daemon is heading for a limit",
    meaning="Nothing has failed yet. Out of descriptors it will refuse connections; out of memory it will be killed.",
    signs="Steady growth of a daemon's descriptors or memory in a shipper's reports, judged as for disk_filling. Its "
    "memory is bounded by the least of the host's free memory and swap, its cgroup and its address-space limit.",
    look_alikes="At the limit this incident becomes file_descriptors_exhausted or out_of_memory.",
    advice=(Advice("Find what grows with it: the queue, the number of nodes, or one client's connections."),),
    do_not="Do not just raise the limit: a leak fills any limit.",
    checked="23.9.6 daemons (descriptors)",
)

RULE = Rule(name=KIND, find=find, runbooks=(RUNBOOK,), triggers=(HOST_REPORT,))
