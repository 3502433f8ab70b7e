"""A configuration does not parse, or just after a change jobs stop starting or are removed, or nodes fall silent.

Any other harm is some rule's finding already. `hosts.bad_configuration` blames the setting for all of them.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from condor_triage.diagnosis.causes import COLLECTOR, Component, Layer, whole_host
from condor_triage.diagnosis.evidence import duration, lines, measurement, plural
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.hosts import changes
from condor_triage.diagnosis.hosts.bad_configuration import KIND
from condor_triage.diagnosis.hosts.blame import HARM_WITHIN, blames
from condor_triage.diagnosis.hosts.history import HOST_REPORT, Unparsable
from condor_triage.diagnosis.hosts.idle_cores import BEFORE, IDLE, STARTED, idle_cores
from condor_triage.diagnosis.joins import lives
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import Advice, Runbook
from condor_triage.diagnosis.signatures.jobs import SHADOW_STARTED
from condor_triage.diagnosis.signatures.negotiation import CYCLE_STARTED
from condor_triage.diagnosis.spans.events import spans_of_events
from condor_triage.diagnosis.timers import UPDATE_INTERVAL
from condor_triage.diagnosis.view import View
from condor_triage.logs.signature import Signature

LOST = "execute_nodes_lost"
MISSED_UPDATES, SHORTEST_SILENCE = 1.5, 150
"""A node is silent after that many of its update intervals, and no sooner than a reboot takes."""
FEWEST_REMOVED = 5
REMOVED_SHARE = 0.5
"""Of the jobs that started meanwhile. A policy is meant to remove a few."""

REMOVED_BY_POLICY = Signature(
    "removed_by_policy",
    " is being removed: The system macro ",
    "Job 7.0 is being removed: The system macro SYSTEM_PERIODIC_REMOVE expression 'true' evaluated to TRUE",
    r"Job (?P<removed>\d+\.\d+) is being removed: The system macro (?P<policy>SYSTEM_PERIODIC_REMOVE\w{0,80}) expr",
    ("shadow",),
)


def find(view: View) -> Iterator[Finding]:
    hosts, since = view.timeline.hosts.by_name.values(), view.since - HARM_WITHIN
    yield from (_unparsable(host.name, host.unparsable) for host in hosts if host.unparsable)
    if changed := [host.name for host in hosts if any(each.setting and each.at >= since for each in host.changes)]:
        harms = [*idle_cores(view, changed), *_removals(view), *_silent_nodes(view, changed)]
        yield from (harm for harm in harms if _is_a_settings_fault(view, harm))


def _removals(view: View) -> Iterator[Finding]:
    for log in view.logs("shadow"):
        for span in spans_of_events(
            log[REMOVED_BY_POLICY].between(view.since), gap=BEFORE, through=log.through, count=2
        ):
            jobs = len(set(span.events.column("removed")))
            schedd = view.beside(log, "schedd")
            started = schedd[SHADOW_STARTED].count(span.started, span.last_seen) if schedd else 0
            if jobs >= max(FEWEST_REMOVED, REMOVED_SHARE * started):
                yield Finding(
                    kind=KIND,
                    host=log.host,
                    subject="schedd",
                    **span.times,
                    severity="warning",
                    confidence="high",
                    summary=f"{span.events.column('policy')[0]} removed {plural(jobs, 'running job')}.",
                    layer=Layer.JOBS,
                    evidence=lines(log, span.events),
                    jobs_lost=jobs,
                )


def _silent_nodes(view: View, changed: list[str]) -> Iterator[Finding]:
    """The collector goes on serving their last ads, and takes a quarter of an hour to miss them."""
    nodes, hosts = view.timeline.nodes, view.timeline.hosts
    earlier = {old.host: old for old in view.previous if old.kind == LOST}
    for name in changed:
        node, old = nodes.present.get(name), earlier.get(name)
        if old and (old.ended or node is None or node.heard > old.started):
            yield replace(old, ended=old.ended or (node.heard if node else None))
        elif node and node.heard and not node.leaving and nodes.listed_at - node.heard > SHORTEST_SILENCE:
            own = hosts.values(hosts.by_name[name]).get("UPDATE_INTERVAL", "")
            interval = int(own) if own.isdecimal() else UPDATE_INTERVAL
            overdue = node.heard + max(round(MISSED_UPDATES * interval), SHORTEST_SILENCE)
            if nodes.listed_at > overdue:
                summary = f"The collector has not heard from {name} for {duration(nodes.listed_at - node.heard)}."
                yield Finding(
                    kind=LOST,
                    host=name,
                    subject="startd",
                    started=node.heard,
                    started_within=interval,
                    detected=overdue,
                    last_seen=nodes.listed_at,
                    ended=None,
                    severity="warning",
                    confidence="medium",
                    summary=summary,
                    layer=Layer.NODES,
                    needs=[Component(name, "startd"), COLLECTOR],
                    culprits={"node": [name]},
                    evidence=[measurement(name, nodes.listed_at, summary)],
                )


def _unparsable(host: str, broken: Unparsable) -> Finding:
    source = re.search(r"source (/\S+)", broken.message)
    return Finding(
        kind=KIND,
        host=host,
        subject="master",
        started=broken.first_seen,
        started_within=min(broken.first_seen - broken.last_good, HARM_WITHIN),
        detected=broken.first_seen,
        last_seen=broken.last_seen,
        ended=broken.mended,
        severity="critical",
        confidence="high",
        summary=f"HTCondor cannot parse the configuration of {host}, so no job can start there. {broken.message}",
        layer=Layer.CONFIGURATION,
        breaks=[whole_host(host)],
        culprits={"path": [source[1]] if source else []},
        evidence=[measurement(host, broken.last_seen, broken.message)],
        advice=[
            f"Mend that line on {host} until `condor_config_val -summary` runs. Daemons that were reconfigured or "
            "restarted meanwhile may have exited: start them again."
        ],
    )


def _is_a_settings_fault(view: View, finding: Finding) -> bool:
    found = blames(view, finding)
    ordered = lives.stopped_at(view, None, "negotiator", finding.detected) or lives.stopped_at(
        view, finding.host, "schedd", finding.detected
    )
    return any(not ordered or blame.edit.name == "DAEMON_LIST" for blame in found)


RUNBOOK = Runbook(
    kind=KIND,
    title="A setting does harm",
    meaning="A setting was changed, or differs on one node from its peers, and jobs now wait, fail or are held, or a "
    "daemon crashes or refuses its peers.",
    signs="A harm that began within 30 minutes of a change to a setting that governs it, on a host whose daemon obeys "
    "that setting; a log line that names a changed setting or quotes its value; or a failing node whose value no "
    "working node has. Also a configuration that does not parse. It needs a shipper on that host, or dumps of "
    "`condor_config_val -summary`.",
    look_alikes="A change that cannot do that harm is listed among the incident's changes, and not blamed.",
    advice=(
        Advice("`condor_config_val -verbose NAME` shows the file and line. Put the old value back and reconfigure."),
        Advice("Run `condor-triage review` on one host before a push reaches the others."),
    ),
    do_not="Do not mend only the host: configuration management will push the setting again.",
    checked="23.9.6 and 25.14.1 daemons",
)

RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(RUNBOOK,),
    triggers=("Scheduler", HOST_REPORT, REMOVED_BY_POLICY),
    consults=(SHADOW_STARTED, CYCLE_STARTED, *changes.SIGNATURES),
    attributes={"Scheduler": (IDLE, STARTED)},
    thresholds={"seconds": 60, "unused_seconds": 240},
    lookback=HARM_WITHIN,
    every=10,
)
