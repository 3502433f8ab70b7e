"""The shared port daemon cannot hand connections on as fast as they come."""

from collections import Counter
from collections.abc import Iterator, Mapping

from condor_triage.diagnosis.causes import Component, Layer
from condor_triage.diagnosis.evidence import duration, lines, plural, worst
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins.addresses import daemon_of
from condor_triage.diagnosis.joins.excerpts import needed
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import Advice, EventChart, Runbook
from condor_triage.diagnosis.signatures.peers import FORK_LIMIT, PORT_TARGET_FAILED
from condor_triage.diagnosis.spans.events import spans_at_rate
from condor_triage.diagnosis.spans.span import Span
from condor_triage.diagnosis.timeline.baseline import HOUR
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.timeline.series import Series
from condor_triage.diagnosis.view import View
from condor_triage.messages.log_batch import LINE

KIND = "shared_port_saturated"
QUEUE_FULL = "11"
NO_FORKING_FROM = (8, 1, 4)
SILENT_TARGET = 30
"""A target whose log pauses this long under a flood of connections is not taking any."""
WINDOW = 300
"""The thresholds count refusals in this many seconds."""
CRITICAL_AFTER = 60
CULPRIT_SHARE = 0.1
MORE_WORKERS = 10


def find(view: View) -> Iterator[Finding]:
    limits = view.thresholds
    for log in view.logs("shared_port"):
        refusals = log[FORK_LIMIT].between(view.since)
        count = needed(view, log, refusals, limits["worker_refusals"])
        for burst in spans_at_rate(refusals, count=count, within=WINDOW, through=log.through):
            yield _out_of_workers(log, burst)
        # "Server was busy" is also said of a target that is dead or starting; the errno tells them apart.
        full = log[PORT_TARGET_FAILED[0]].between(view.since).where("errno", QUEUE_FULL.__eq__)
        usual = (log.usual_per_hour(PORT_TARGET_FAILED[0], view.frozen_at(log.host, view.since)) or 0) * WINDOW / HOUR
        count = max(needed(view, log, full, limits["connections"]), limits["factor"] * usual)
        for burst in spans_at_rate(full, count=count, within=WINDOW, through=log.through):
            yield _queue_full(view, log, burst)


def _finding(log: Log, burst: Span[Series], summary: str) -> Finding:
    return Finding(
        kind=KIND,
        host=log.host,
        subject=log.subject,
        **burst.times,
        severity="critical" if burst.last_seen - burst.started >= CRITICAL_AFTER else "warning",
        confidence="high",
        summary=summary,
        layer=Layer.DAEMON,
        breaks=[Component(log.host, log.subject)],
        needs=[Component(log.host, log.subject)],
        evidence=lines(log, burst.events, 2),
    )


def _out_of_workers(log: Log, burst: Span[Series]) -> Finding:
    limit, times = burst.events.column("limit")[-1], plural(burst.events.total(), "time")
    found = _finding(
        log, burst, f"The shared port daemon ran out of its {limit} workers {times}, so commands time out."
    )
    found.culprits = {"daemon": ["shared_port"]}
    found.ruled_out = {"query_storm": "these lines are in SharedPortLog, not SchedLog"}
    # Only a daemon that forks writes this line, whatever version the banner gives or lacks.
    found.advice = [
        f"Raise SHARED_PORT_MAX_WORKERS from {limit} to {int(limit) * MORE_WORKERS}, and run `condor_reconfig`."
    ]
    return found


def _queue_full(view: View, log: Log, burst: Span[Series]) -> Finding:
    targets: Counter[str] = Counter()
    for sock, count in burst.events.tally("target").items():
        name = sock.rpartition("/")[2]  # 8.2 gives the socket's whole path
        targets[daemon_of(name) or name] += count
    target, peers = worst(targets)[0], burst.events.tally("peer")
    span = duration(max(burst.last_seen - burst.started, 1))
    summary = f"The shared port turned away {plural(burst.events.total(), 'connection')} in {span}"
    whom = target if target.isidentifier() else f"daemon behind socket {target}"
    found = _finding(log, burst, f"{summary}: the listen queue of the {whom} was full.")
    found.culprits = {"daemon": worst(targets), "peer": worst(peers, CULPRIT_SHARE)}
    found.breaks = [Component(log.host, target)]
    found.needs += found.breaks
    if target == "schedd":  # its own loads and stalls fill its queue
        found.layer = Layer.SERVICE
    found.ruled_out = {"daemon_crash_loop": f"the {whom} was listening (errno 11, not 111)"}
    own = view.beside(log, target)
    middle = (burst.started + burst.last_seen) // 2
    if own and own.covers(burst.started, burst.last_seen):
        pauses = [(begin, end or own.through) for begin, end in own.silences(SILENT_TARGET, burst.started)]
        if not any(begin <= middle <= end for begin, end in pauses) and own[LINE]:
            found.ruled_out["daemon_hung"] = f"the {target} kept logging"
            source = f"Find what on {found.culprits['peer'][0]}" if found.culprits["peer"] else "Find what"
            found.advice = [
                f"{source} opens so many connections to the {target} at once, and spread them out.",
                f"On {log.host}, raise SOCKET_LISTEN_BACKLOG and net.core.somaxconn; they apply when the {target} next "
                "starts. SHARED_PORT_MAX_WORKERS has no effect.",
            ]
            return found
        found.layer, found.breaks = Layer.MATCHMAKING, []  # whatever stopped the target is the incident
        found.advice = [
            f"The {target} logged nothing meanwhile. On {log.host}, `ps -o stat,pcpu,wchan:30 -C condor_{target}` "
            "shows whether it is stopped (T) or blocked (D)."
        ]
    found.confidence = "medium"
    found.alternatives = ["daemon_hung", *(["schedd_blocked_on_filesystem"] if target == "schedd" else ())]
    return found


def blind_spots(view: View) -> Mapping[str, str]:
    return {} if view.logs("shared_port") else {KIND: "Needs SharedPortLog: the shared port daemon has no ad."}


RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(
        Runbook(
            kind=KIND,
            title="Shared port saturated",
            meaning="Every connection to a host passes through one daemon on port 9618. When it cannot hand them on, "
            "commands fail or time out although the load looks modest.",
            signs="In SharedPortLog, 'server was busy' with errno 11; before 8.1.4, 'not forking because reached max "
            "workers'.",
            look_alikes="Errno 111 or 2 means that the target is not running. A blocked target fills its queue too, "
            "but then its own log is silent.",
            advice=(
                Advice("Find what opens so many connections at once, and spread them out.", since=NO_FORKING_FROM),
                Advice(
                    "Raise SOCKET_LISTEN_BACKLOG, and net.core.somaxconn with it, then restart the daemons (which "
                    "evicts running jobs). "
                    "SHARED_PORT_MAX_WORKERS has no effect.",
                    since=NO_FORKING_FROM,
                ),
                Advice("Upgrade: later shared port daemons need no workers.", before=NO_FORKING_FROM),
                Advice("If this host is both central manager and access point, separate the two."),
            ),
            do_not="Do not turn USE_SHARED_PORT off: daemons would move to ports that firewalls block.",
            checked="23.9.6 on real daemons; messages from 7.8 to 25.14 in the source",
            charts=(
                EventChart("Connections not handed on", PORT_TARGET_FAILED[0].name, "shared_port"),
                EventChart("No worker free", FORK_LIMIT.name, "shared_port"),
                EventChart("CollectorLog lines", LINE, "collector"),
            ),
        ),
    ),
    triggers=(*PORT_TARGET_FAILED, FORK_LIMIT),
    thresholds={"connections": 20, "factor": 4, "worker_refusals": 3},
    lookback=600,
    blind_spots=blind_spots,
)
