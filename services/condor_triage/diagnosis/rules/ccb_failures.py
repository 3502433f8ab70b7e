"""Daemons behind a connection broker that cannot be reached through it."""

from collections import Counter
from collections.abc import Iterator

from condor_triage.diagnosis.causes import ALL_NODES, COLLECTOR, Layer
from condor_triage.diagnosis.evidence import attributes, lines, plural, worst
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins.access_points import access_points
from condor_triage.diagnosis.joins.excerpts import is_excerpt_of
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import AdChart, Advice, EventChart, Runbook
from condor_triage.diagnosis.signatures.wordings import alike
from condor_triage.diagnosis.spans import storms
from condor_triage.diagnosis.spans.span import Span
from condor_triage.diagnosis.timeline.ad_history import AdHistory
from condor_triage.diagnosis.timeline.job_runs import STARTS
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.timeline.series import Series
from condor_triage.diagnosis.timers import AD_DELAY
from condor_triage.diagnosis.view import View
from condor_triage.logs.signature import Signature

KIND = "ccb_failures"
NODES_LOST = "execute_nodes_lost"
LASTING = 30
"""Daemons register again within a minute of a broker's restart."""
MOST = 0.5
MANY = 1 / 3
"""Only the node knows that it could not connect back, and few nodes' logs are read, so a third decides."""
QUOTED = 6
A_SITE = 50
"""So many nodes out of reach are a fault in a pool of any size."""
MOST_STARTS = 5000
"""An hour's starts beyond these raise the bar only while the pool's usual failures are unknown."""
GAVE_UP, UNREGISTERED, NO_WAY_BACK, NO_BROKER = "ccb_gave_up", "ccb_unregistered", "ccb_no_way_back", "ccb_no_broker"
_TARGET = r"(?:[^<]{0,300}<(?P<target>[^?>]{1,60}):\d+(?:[^>]{0,600}?CCBID=(?P<broker>[^%#&>]{1,100}))?)?"
SIGNS = alike(
    Signature(
        GAVE_UP,
        "CCBClient: no more CCB servers to try",
        "CCBClient: no more CCB servers to try for requesting reversed connection to startd slot1@ep1.example.org "
        "<10.0.0.7:9618?CCBID=192.0.2.2:9618%3faddrs%3d192.0.2.2-9618#7&PrivNet=site> for alice; giving up.",
        rf"CCBClient: no more CCB servers to try{_TARGET}",
    ),
    Signature(
        GAVE_UP,
        "CCBClient: deadline expired",
        "CCBClient: deadline expired for reverse connection to startd at <10.0.0.7:9618>.",
        rf"CCBClient: deadline expired{_TARGET}",
    ),
    Signature(
        GAVE_UP,
        "CCBClient: Timed out waiting",
        "CCBClient: Timed out waiting for response after requesting reversed connection from <10.0.0.7:9618> ccbid 7",
        rf"CCBClient: Timed out waiting{_TARGET}",
    ),
    Signature(
        GAVE_UP,
        "Failed to reverse connect to ",
        "Failed to reverse connect to startd slot1@ep1.example.org via CCB.",
        r"Failed to reverse connect to (?:[^<]{0,300}<|[^@]{0,100}@)?(?P<target>[^ :?>]{1,200})",
    ),
    Signature(
        UNREGISTERED,
        " because no daemon is currently registered",
        "CCB: rejecting request from SCHEDD <192.0.2.1:9618> for ccbid 7 because no daemon is currently registered "
        "with that id (perhaps it recently disconnected).",
        r"for ccbid (?P<target>\d+) because no daemon",
    ),
    Signature(
        NO_WAY_BACK,
        "CCBListener: failed to create reversed connection",
        "CCBListener: failed to create reversed connection for request id 9 to <192.0.2.1:9618>: failed to connect",
        r"CCBListener: failed to create reversed connection for request id \S{1,40} to <(?P<target>[^?>]{1,60})",
    ),
    Signature(
        NO_WAY_BACK,
        "CCBClient: received failure message",
        "CCBClient: received failure message from CCB server 192.0.2.2:9618 in response to (non-blocking) request for "
        "reversed connection to startd slot1@ep1.example.org <10.0.0.7:9618>: failed to connect",
        r"CCBClient: received failure message .{0,2000}: failed to (?:connect|initiate|send reverse)",
    ),
    Signature(
        NO_BROKER,
        "CCBListener: connection to CCB server ",
        "CCBListener: connection to CCB server cm.example.org failed; will try to reconnect in 60 seconds.",
        r"CCBListener: connection to CCB server (?P<broker>[^ ?]{1,200})\S{0,500} failed",
    ),
    routine=True,
)
NAMES = (GAVE_UP, UNREGISTERED, NO_WAY_BACK, NO_BROKER)
COUNTERS = ("CCBRequestsFailed", "CCBRequestsNotFound")


def find(view: View) -> Iterator[Finding]:
    logs = [log for log in view.logs() if any(log[name].count(view.since, log.through) for name in NAMES)]
    events = {name: storms.merged(logs, name, view.since) for name in NAMES}
    relayed = storms.merged([log for log in logs if log.daemon != "collector"], UNREGISTERED, view.since)
    if relayed.total() >= MOST * events[UNREGISTERED].total():
        events[UNREGISTERED] = relayed
    # Requester, broker and target each tell of one failure, so only the fullest account is counted.
    counted = max(NAMES, key=lambda name: events[name].total())
    found = []
    if logs:
        past = [log.usual_per_hour(counted, view.since) for log in logs]
        starts = sum(point.starts_per_hour(view.since) for point in access_points(view))
        activity = max(starts, len(view.timeline.nodes.present))
        if None not in past and counted != UNREGISTERED:
            activity = min(activity, MOST_STARTS)
        bar = storms.Bar.of(view.thresholds, sum(filter(None, past)), activity)
        # A broker's restart does not keep nodes from connecting back.
        picked_out = any(is_excerpt_of(view, log, log[NO_WAY_BACK]) for log in logs)
        through = max(log.through for log in logs)
        for storm in storms.storms(events[counted], bar, through, 0 if picked_out else LASTING):
            seen = {name: series.between(storm.started, storm.last_seen) for name, series in events.items()}
            if finding := _from_logs(storm, seen, logs, view):
                found.append(finding)
    yield from found
    if not view.logs("schedd", "shadow"):
        for ads in view.ads("Collector"):
            yield from (guess for guess in _from_ads(ads, view) if not any(guess.overlaps(item) for item in found))


def _from_logs(storm: Span[Series], seen: dict[str, Series], logs: list[Log], view: View) -> Finding | None:
    count = storm.events.total()
    brokers = worst(seen[GAVE_UP].tally("broker") + seen[NO_BROKER].tally("broker"))
    hosts = worst(
        sum(
            (Counter({log.host: log.events(*NAMES, start=storm.started, end=storm.last_seen).total()}) for log in logs),
            Counter[str](),
        )
    )
    peers, alternatives, advice, needs = brokers, [], [], [COLLECTOR]
    if seen[NO_WAY_BACK].total() >= MANY * count:
        peers = worst(seen[NO_WAY_BACK].tally("target")) or hosts
        cause = f"nodes get the broker's request but cannot connect back to {peers[0]}"
        needs = []
        advice = [
            f"Open the port of {peers[0]} (9618) to the nodes, and check that the address which it advertises is "
            "public: `condor_status -schedd -af Name MyAddress`, TCP_FORWARDING_HOST."
        ]
    elif seen[UNREGISTERED].total() >= MOST * count:
        # Every glidein that ends leaves a few requests for it behind.
        gone = len(set(seen[UNREGISTERED].column("target")))
        if gone < max(view.thresholds["daemons_gone"], view.thresholds["share"] * len(view.timeline.nodes.present)):
            return None
        cause, alternatives = f"{plural(gone, 'daemon')} are no longer registered with the broker", [NODES_LOST]
        needs.append(ALL_NODES)
    else:
        # Retries for a few dead nodes time out too.
        targets, nodes = set(seen[GAVE_UP].column("target")), len(view.timeline.nodes.present)
        if (
            not seen[NO_BROKER]
            and "" not in targets
            and len(targets) < min(max(view.thresholds["share"] * nodes, min(nodes, 2)), A_SITE)
        ):
            return None
        cause = f"the broker {brokers[0]} does not answer" if brokers else "the broker does not answer"
        advice = [
            f"Check that the collector at {broker} runs and has descriptors to spare (COLLECTOR_MAX_FILE_DESCRIPTORS): "
            "it holds a socket for each daemon behind it. List two brokers in CCB_ADDRESS to outlive one."
            for broker in brokers[:1]
        ]
    return Finding(
        kind=KIND,
        host="",
        subject="ccb",
        **storm.times,
        severity="warning",
        confidence="medium" if alternatives else "high",
        summary=f"{plural(count, 'connection')} through CCB failed, as seen on {hosts[0]}: {cause}.",
        started_within=AD_DELAY,
        # Nodes that are merely gone are the cause, and not the effect.
        layer=Layer.JOB_NEEDS if alternatives else Layer.MATCHMAKING,
        breaks=[] if alternatives else [ALL_NODES],
        needs=needs,
        advice=advice,
        culprits={"peer": peers},
        evidence=[
            line
            for name in reversed(NAMES)
            for log in sorted(logs, key=lambda log: (log.host, log.name))
            for line in lines(log, log[name].between(storm.started, storm.last_seen))
        ][:QUOTED],
        alternatives=alternatives,
    )


def _from_ads(ads: AdHistory, view: View) -> Iterator[Finding]:
    failed = Series()
    for name in COUNTERS:
        failed.merge(storms.rises(ads, name, view.since))
    limits = {**view.thresholds, "share": max(view.thresholds["share"], MOST)}
    for storm in storms.counter_storms(ads, failed, storms.rises(ads, "CCBRequests", view.since), limits):
        unreachable = storms.rises(ads, COUNTERS[0], storm.started).count(storm.started, storm.last_seen)
        yield Finding(
            kind=KIND,
            host="",
            subject="ccb",
            **storm.times,
            severity="warning" if unreachable >= MOST * storm.events.total() else "info",
            confidence="medium",
            summary=f"{plural(storm.events.total(), 'request')} to the broker on {ads.host} failed, which is most of "
            "them.",
            started_within=AD_DELAY,
            layer=Layer.JOB_NEEDS,
            needs=[COLLECTOR, ALL_NODES],
            culprits={"peer": [ads.host]},
            evidence=attributes(ads, ads.at(storm.last_seen), *COUNTERS, "CCBRequests"),
            alternatives=[NODES_LOST],
        )


def blind_spots(view: View) -> dict[str, str]:
    if view.logs("schedd", "shadow", "startd"):
        return {}
    return {KIND: "A broker that is down shows only in the logs of those who use it: add SchedLog or a StartLog."}


RUNBOOK = Runbook(
    kind=KIND,
    title="Connections through CCB fail",
    meaning="Nodes behind a firewall or NAT are reached by asking their broker to have them connect back. When that "
    "fails they still advertise and are matched, but no job starts on them.",
    signs="`CCBClient`, `CCBListener` or `CCB:` failures in any log, or the broker's CCBRequestsFailed: 5 in five "
    "minutes or 8 across an hour, for at least 30 s, a share of all job starts, and well above the usual rate.",
    look_alikes="Requests for a few daemons that are no longer registered follow every glidein that ends. Many at once "
    "may be execute_nodes_lost. A failed reversed connection blames the requester's side, not the node.",
    advice=(
        Advice(
            "If nodes cannot connect back, open the access point's port (9618) to them, and check that the address "
            "it advertises is public: `condor_status -schedd -af MyAddress`, TCP_FORWARDING_HOST."
        ),
        Advice(
            "If the broker does not answer, check the collector in the nodes' CCB_ADDRESS. It holds a socket for each "
            "daemon behind it, so check COLLECTOR_MAX_FILE_DESCRIPTORS too. List two brokers to outlive one."
        ),
        Advice("If registrations vanish from live nodes, a NAT drops idle connections: lower CCB_HEARTBEAT_INTERVAL."),
    ),
    do_not="Do not restart the nodes: their running jobs would be lost, and they register again by themselves.",
    checked="23.9.6 daemons; wordings from the source of 7.8 to 25.14",
    charts=(
        EventChart("Connections given up", GAVE_UP),
        EventChart("Requests for unregistered daemons", UNREGISTERED),
        AdChart("Daemons registered with the broker", "Collector", "CCBEndpointsConnected"),
    ),
)

RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(RUNBOOK,),
    triggers=(*SIGNS, "Collector"),
    consults=STARTS,
    attributes={"Collector": (*COUNTERS, "CCBRequests")},
    thresholds={**storms.thresholds(count=5, share=0.1, hourly_share=0.05), "daemons_gone": 3},
    lookback=storms.HOUR,
    blind_spots=blind_spots,
)
