"""Execute nodes that vanish together without saying goodbye."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import itemgetter
from shlex import quote

from condor_triage.diagnosis.causes import ALL_NODES, COLLECTOR, Component, Layer
from condor_triage.diagnosis.evidence import duration, lines, measurement, plural
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins.access_points import AccessPoint, access_points, victims
from condor_triage.diagnosis.joins.claims import FAILED, UNSENT, fell_silent
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import AdChart, Advice, EventChart, Runbook
from condor_triage.diagnosis.signatures.outcomes import NODE_OF_SLOT
from condor_triage.diagnosis.signatures.wordings import alike
from condor_triage.diagnosis.spans.span import group_by_gaps
from condor_triage.diagnosis.spans.storms import BURST, HOUR
from condor_triage.diagnosis.timeline import job_runs
from condor_triage.diagnosis.timeline.job_runs import STARTS
from condor_triage.diagnosis.timeline.pool import NODE_LEFT
from condor_triage.diagnosis.timers import AD_EXPIRY, CLASSAD_LIFETIME, UPDATE_INTERVAL
from condor_triage.diagnosis.view import View
from condor_triage.logs.signature import Signature
from condor_triage.messages.incident import Evidence, Severity

KIND = "execute_nodes_lost"
TOGETHER = CLASSAD_LIFETIME + 60
"""The collector drops stale ads every 900 s, so nodes lost at one moment can leave in two sweeps."""
STRAGGLERS, SAME_LOSS = TOGETHER // 2, 2 * TOGETHER
"""How soon further nodes must go to join an incident, and how far apart the signs of one node's loss can be."""
CONFIRMED_AFTER = 50
"""A shadow's fourth attempt to reconnect. Anything shorter is a hiccup that jobs outlive."""
SURELY_STALE = 2 * UPDATE_INTERVAL
"""Two missed updates. A node that is turned off withdraws its ad while that is still fresh."""
WRITTEN_OFF_AFTER = 2 * HOUR
ENOUGH_NODES = 100
"""Nodes that matter however large the pool is. Glideins do not: a site may take back hundreds at any time."""
FEWEST_FOR_CRITICAL = 3
AT_ONCE = 5
NAMED = 40
USUAL_SWEEPS = 3
"""Sweeps that each lose this fraction as many nodes, and this many of them, make such a loss usual."""
BOTH_DIRECTIONS = (
    "If NODE answers ping, read its MasterLog and StartLog, and try `condor_status -direct NODE` from the central "
    "manager and `condor_status` from the node: each tests one direction through the firewall."
)
LEASE = (
    "Nodes that return within JOB_DEFAULT_LEASE_DURATION keep their jobs. If they will not, `condor_vacate_job -fast "
    "JOB` evicts a job, losing its work, so that it can start elsewhere now."
)

STALE_AD = Signature(
    "stale_slot_ad",
    "**** Removing stale ad: ",
    '**** Removing stale ad: "< slot1@ep3.example.org >"',
    # Not dynamic slots: they come and go, and one lost message leaves such an ad behind.
    rf'Removing stale ad: "< slot\d+@(?P<glidein>glidein)?{NODE_OF_SLOT}',
    ("collector",),
    routine=True,
)
UNREACHABLE = alike(
    Signature(
        "startd_unreachable",
        "locateStarter(): ",
        "locateStarter(): Failed to connect to startd <192.0.2.13:9618?alias=ep3.example.org&noUDP>",
        # A node that rejects the session of a claim that it has given up is there.
        r"locateStarter\(\): Failed to (?!send command \(CA_CMD\): SECMAN:2004)"
        r"(?:[^<]{0,100}<(?P<address>[^?>]{1,60})(?:[^>]{0,1000}?[?&]alias=(?P<node>[^&>]+))?)?",
        ("shadow",),
        with_job=True,
    ),
    Signature(
        "startd_unreachable",
        "Reconnect FAILED: Job disconnected too long",
        "Reconnect FAILED: Job disconnected too long: JobLeaseDuration (2400 seconds) expired",
        "",
        ("shadow",),
        with_job=True,
    ),
    routine=True,
)
DISCONNECTED = Signature(
    "job_disconnected",
    "Can no longer talk to condor_starter",
    "Can no longer talk to condor_starter <192.0.2.13:9618>",
    "",
    ("shadow",),
    with_job=True,
)
RECONNECTED = Signature(
    "job_reconnected",
    "Reconnect SUCCESS",
    "Reconnect SUCCESS: connection re-established",
    "",
    ("shadow",),
    with_job=True,
)


@dataclass
class Loss:
    node: str
    began: int
    confirmed: int
    last_seen: int
    sure: bool = True
    """False if it may have been turned off."""
    only_claims: bool = False
    """Nothing but failed claims tells of it, and its next ad may not be due yet."""
    jobs: set[str] = field(default_factory=set)
    owners: Counter[str] = field(default_factory=Counter)


def find(view: View) -> Iterator[Finding]:
    points = access_points(view)
    signs = [*_stale_ads(view), *_departures(view)]
    # Each job's node is looked up only if there could be enough of them.
    cut_off = [(point, {*point.events(UNREACHABLE[0], view.since).column("job")}) for point in points]
    unsent = Counter(node for point in points for node in point.events(UNSENT, view.since).column("node"))
    at_most = len({loss.node for loss in signs}) + sum(count > 1 for count in unsent.values())
    at_most += sum(
        len(point.events(UNREACHABLE[0], view.since).times) if "" in jobs else len(jobs) for point, jobs in cut_off
    )
    smallest = min((item.nodes for item in view.timeline.nodes.capacity), default=0)
    if at_most < round(_worth_a_word(view, smallest)):
        return
    gone = {sign.node for sign in signs}
    losses = _by_node([*signs, *(loss for point in points for loss in _unreachable(point, view, gone))])
    while losses:
        size, least = _bar(view, points, losses[0].began)
        first = next(
            (
                index
                for index in range(len(losses) - least + 1)
                if losses[index + least - 1].began - losses[index].began <= TOGETHER
            ),
            None,
        )
        if first is None:
            return
        end = first + least
        while end < len(losses) and losses[end].began - losses[end - least + 1].began <= STRAGGLERS:
            end += 1
        yield _finding(losses[first:end], least, size, points, view)
        losses = losses[end:]


def _stale_ads(view: View) -> Iterator[Loss]:
    nodes = view.timeline.nodes
    departed = {departure.node.name for departure in nodes.departures}
    for log in view.logs("collector"):
        stale = log[STALE_AD].between(view.since)
        for time, node, glidein in dict.fromkeys(
            zip(stale.times, stale.column("node"), stale.column("glidein"), strict=True)
        ):
            still_there = node in nodes.present and node not in departed and nodes.listed_at > time
            if not still_there:
                yield Loss(node, time, time, time, sure=not glidein)


def _departures(view: View) -> Iterator[Loss]:
    has_log = bool(view.logs("collector"))
    for gone in view.timeline.nodes.departures:
        stale = gone.node.heard > 0 and gone.last_listed - gone.node.heard >= SURELY_STALE
        if gone.missed >= view.since and not gone.node.leaving and (stale or not has_log):
            yield Loss(gone.node.name, gone.missed, gone.missed, gone.missed, stale)


def _unreachable(point: AccessPoint, view: View, gone: set[str]) -> Iterator[Loss]:
    failed, unsent = point.events(UNREACHABLE[0], view.since), point.events(UNSENT, view.since)
    if not (failed or unsent):
        return
    times: dict[str, list[int]] = defaultdict(list)
    jobs: dict[str, set[str]] = defaultdict(set)
    node_of = {job: node for job, node in zip(failed.column("job"), failed.column("node"), strict=True) if job and node}
    if nameless := set(failed.column("job")) - node_of.keys() - {""}:  # older addresses have no alias
        ran_on = point.node_of_jobs()
        node_of |= {job: ran_on[job] for job in nameless if job in ran_on}
    addresses = zip(failed.column("job"), failed.column("address"), strict=True)
    node_of = {job: address for job, address in addresses if job and address} | node_of
    for time, job, alias, address in zip(failed.times, *map(failed.column, ("job", "node", "address")), strict=True):
        node = alias or node_of.get(job) or address
        times[node].append(time)
        jobs[node].add(job)
    claims: dict[str, list[int]] = defaultdict(list)
    for time, node in zip(unsent.times, unsent.column("node"), strict=True):
        claims[node].append(time)
    lost_before = {node for old in view.previous for node in old.culprits["node"]}
    otherwise_known = gone | times.keys()
    for node, attempts in claims.items():
        if node in otherwise_known:
            times[node] += attempts
        elif attempts[-1] - attempts[0] >= CONFIRMED_AFTER:
            # A node that cannot be claimed but goes on advertising is not lost.
            silent = fell_silent(view, node, attempts[0], attempts[-1])
            if silent or (silent is None and node in lost_before):
                times[node] += attempts
    times.pop("", None)
    cut = point.events(DISCONNECTED, view.since)
    for time, job in zip(cut.times, cut.column("job"), strict=True):
        if job in node_of and 0 <= min(times[node_of[job]], default=0) - time <= BURST:
            times[node_of[job]].append(time)
    for node, attempts in times.items():
        attempts.sort()
        if confirmed := next((time for time in attempts if time - attempts[0] >= CONFIRMED_AFTER), None):
            yield Loss(
                node,
                attempts[0],
                confirmed,
                attempts[-1],
                only_claims=node not in otherwise_known,
                jobs=jobs[node] - {""},
                owners=point.owners(jobs[node]),
            )


def _by_node(signs: list[Loss]) -> list[Loss]:
    """One loss for all that tells of a node within the time that its ad and its jobs' leases take to run out."""
    losses: list[Loss] = []
    latest: dict[str, Loss] = {}
    for sign in sorted(signs, key=lambda loss: (loss.began, loss.node)):
        known = latest.get(sign.node)
        if known is None or sign.began > known.last_seen + SAME_LOSS:
            latest[sign.node] = sign
            losses.append(sign)
        else:
            known.confirmed, known.last_seen = (
                min(known.confirmed, sign.confirmed),
                max(known.last_seen, sign.last_seen),
            )
            known.sure |= sign.sure
            known.only_claims &= sign.only_claims
            known.jobs |= sign.jobs
            known.owners += sign.owners
    return losses


def _bar(view: View, points: list[AccessPoint], at: int) -> tuple[int, int]:
    """The pool's size in nodes, 0 if unknown, and how many must be lost to be worth a word."""
    size = max((item.nodes for item in view.timeline.nodes.capacity if abs(item.at - at) <= HOUR), default=0)
    size = size or len({node for point in points for node in point.nodes_at_work(0)})
    usual = 0.0
    for log in view.logs("collector"):
        if stale := log[STALE_AD]:
            nodes_per_line = len(set(zip(stale.times, stale.column("node"), strict=True))) / stale.total()
            usual += (log.usual_per_hour(STALE_AD, view.since) or 0) * nodes_per_line * TOGETHER / HOUR
    return size, max(1, round(max(_worth_a_word(view, size), view.thresholds["times_usual"] * usual)))


def _worth_a_word(view: View, size: int) -> float:
    return max(view.thresholds["nodes"], min(view.thresholds["share"] * size, ENOUGH_NODES))


def _finding(losses: list[Loss], least: int, size: int, points: list[AccessPoint], view: View) -> Finding:
    started, last_seen = losses[0].began, max(loss.last_seen for loss in losses)
    names = sorted({loss.node for loss in losses})
    sure, glideins = sum(loss.sure for loss in losses), _glideins(view)
    own = sum(loss.sure and loss.node not in glideins for loss in losses)
    severity: Severity = "info"
    if sure >= max(least, view.thresholds["share_for_warning"] * size) or own >= max(least, ENOUGH_NODES):
        severity = (
            "critical"
            if size and sure >= max(view.thresholds["share_for_critical"] * size, FEWEST_FOR_CRITICAL)
            else "warning"
        )
    if not size and not any(loss.jobs for loss in losses) and _at_every_sweep(view, len(names)):
        severity = "info"
    returns = _returns(losses, points, view)
    through = max([view.timeline.nodes.listed_at, *(log.through for log in view.logs("collector", "schedd", "shadow"))])
    ended = returns[len(losses) // 2] if len(returns) > len(losses) // 2 else None
    if ended is None and through - last_seen > WRITTEN_OFF_AFTER:
        ended = last_seen + WRITTEN_OFF_AFTER
    only_claims = all(loss.only_claims for loss in losses)
    jobs = sum(len(loss.jobs) for loss in losses)
    count = f"{len(names):,} of {size:,} execute nodes" if size >= len(names) else plural(len(names), "execute node")
    return Finding(
        kind=KIND,
        host="",
        subject="startd",
        started=started,
        noticed_after=AD_EXPIRY,
        detected=sorted(loss.confirmed for loss in losses)[least - 1],
        last_seen=last_seen,
        ended=ended,
        severity=severity,
        confidence="low" if sure < least else "medium" if only_claims else "high",
        alternatives=["claims_fail"] if only_claims else [],
        summary=f"{count} {'stopped answering' if sure >= least else 'left the pool'}"
        + (f" within {duration(spread)}" if (spread := losses[-1].began - started) > AT_ONCE else " at once")
        + (f", cutting off {plural(jobs, 'running job')}." if jobs else "."),
        layer=Layer.NODES,
        breaks=[*(Component(name, "startd") for name in names), *([] if severity == "info" else [ALL_NODES])],
        needs=[COLLECTOR, ALL_NODES if names[1:] else Component(names[0], "startd")],
        culprits={"node": names, "daemon": ["startd"]},
        affected=victims(sum((loss.owners for loss in losses), Counter())),
        advice=[
            f"Look for what {', '.join(names[:3])}{' and the others' if names[3:] else ''} share: a rack, a switch, a "
            "power feed, a subnet, a site or a recent change.",
            BOTH_DIRECTIONS.replace("NODE", quote(names[0])),
            *([LEASE] if jobs else []),
        ],
        jobs_lost=jobs,
        evidence=[
            *_lines(points, view, started, last_seen),
            measurement("", started, f"Lost: {', '.join(names[:NAMED])}"),
        ],
    )


def _glideins(view: View) -> set[str]:
    nodes = view.timeline.nodes
    known = {node.name for node in (*nodes.present.values(), *(gone.node for gone in nodes.departures)) if node.glidein}
    for log in view.logs("collector"):
        known.update(log[STALE_AD].where("glidein", bool).column("node"))
    return known


def _at_every_sweep(view: View, nodes: int) -> bool:
    """A pool of unknown size that loses about as many nodes again and again is a large one of short-lived nodes."""
    stale = (log[STALE_AD] for log in view.logs("collector"))
    rows = [row for series in stale for row in zip(series.times, series.column("node"), strict=True)]
    sweeps = [{node for _, node in sweep} for sweep in group_by_gaps(rows, BURST, itemgetter(0))]
    return sum(len(lost) >= nodes / USUAL_SWEEPS for lost in sweeps) >= USUAL_SWEEPS


def _returns(losses: list[Loss], points: list[AccessPoint], view: View) -> list[int]:
    """When each node that came back was listed again, took a job or picked one up."""
    lost_at = {loss.node: loss.last_seen for loss in losses}
    since = min(lost_at.values())
    alive = [(gone.returned, gone.node.name) for gone in view.timeline.nodes.departures if gone.returned]
    for point in points:
        if reconnected := point.events(RECONNECTED, since):
            ran_on = point.node_of_jobs()
            alive += zip(reconnected.times, (ran_on.get(job, "") for job in reconnected.column("job")), strict=True)
        for starts in (point.events(kind, since) for kind in STARTS):
            alive += zip(starts.times, starts.column("node"), strict=True)
    back: dict[str, int] = {}
    for time, node in alive:
        if time > lost_at.get(node, time):
            back[node] = min(time, back.get(node, time))
    return sorted(back.values())


def _lines(points: list[AccessPoint], view: View, start: int, end: int) -> list[Evidence]:
    found = [line for log in view.logs("collector") for line in lines(log, log[STALE_AD].between(start, end))]
    found += [line for point in points for line in point.lines((DISCONNECTED, UNREACHABLE[0], UNSENT), start, end)]
    return sorted(found, key=lambda line: (line.time, line.text))[:5]


def blind_spots(view: View) -> dict[str, str]:
    if view.logs("collector"):
        return {}
    return {KIND: "Without CollectorLog, an idle node that is lost may look like one that was turned off."}


RUNBOOK = Runbook(
    kind=KIND,
    title="Execute nodes are lost",
    meaning="Several nodes stopped answering without withdrawing their ads: power, a switch, a firewall or a "
    "hypervisor. Their jobs still show as running until the lease ends, 40 minutes by default, and then start again "
    "from nothing.",
    signs="At least two nodes, 2% of the pool or 100, and well above its usual losses, that shadows or the schedd "
    "cannot reach for 50 s, or whose ads go stale. From 10% of the pool, or 100 that are no glideins, it is a "
    "warning. It ends when most are back, or after two hours.",
    look_alikes="Nodes that are drained or turned off withdraw their ads, and glideins are lost in ones and twos all "
    "day. A collector that restarts forgets nodes for some minutes. Refused credentials and CCB failures cut nodes "
    "off too.",
    advice=(
        Advice(
            "Look for what the lost nodes share: a rack, a switch, a power feed, a subnet, a site or a recent change."
        ),
        Advice(BOTH_DIRECTIONS),
        Advice(LEASE),
    ),
    do_not="Do not remove or vacate the jobs yet: they go on if their nodes return within the lease.",
    checked="23.9.6 daemons, also with their own timers; wordings from the source of 7.8 to 25.14",
    charts=(
        EventChart("Failed attempts to reach a node", UNREACHABLE[0].name, "shadow"),
        EventChart("Stale slot ads", STALE_AD.name, "collector"),
        AdChart("Slots in the collector", "Collector", "HostsTotal"),
    ),
)

RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(RUNBOOK,),
    triggers=(STALE_AD, *UNREACHABLE, *FAILED, NODE_LEFT),
    consults=(*job_runs.SIGNATURES, UNSENT, DISCONNECTED, RECONNECTED),
    thresholds={"nodes": 2, "share": 0.02, "times_usual": 4, "share_for_warning": 0.1, "share_for_critical": 0.5},
    lookback=HOUR,
    blind_spots=blind_spots,
)
