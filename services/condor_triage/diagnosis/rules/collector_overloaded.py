"""The collector is up, but drops queries or updates."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import groupby, pairwise

from condor_triage.diagnosis.causes import Component, Layer
from condor_triage.diagnosis.evidence import attributes, duration, lines, measurement, plural, worst
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins.excerpts import needed
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import AdChart, Advice, EventChart, Runbook
from condor_triage.diagnosis.signatures.peers import FORK_LIMIT
from condor_triage.diagnosis.spans.events import spans_at_rate
from condor_triage.diagnosis.spans.span import Span
from condor_triage.diagnosis.timeline.ad_history import AdHistory, AdSample
from condor_triage.diagnosis.timeline.baseline import HOUR
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.timeline.series import Series
from condor_triage.diagnosis.timers import AD_DELAY, STATISTICS_WINDOW
from condor_triage.diagnosis.view import View
from condor_triage.logs.signature import Signature

KIND = "collector_overloaded"
WINDOW = 300
"""The thresholds count queries in this many seconds."""
TIMES_USUAL = 6
"""It takes this many times the drops of a usual busy hour."""
ABOVE_PEAK = 2
"""Or this many times the highest figure that its ad shows in such an hour."""
JUST_STARTED = 60
FEWEST_LOST = 100
"""Fewer lost updates than this are a few daemons that restarted, whatever the ratio."""
CULPRIT_SHARE = 0.2
SLOW_QUERY = 30
"""A query is logged when it is done, which can be this much later."""
LIFETIME = "RecentStatsLifetime"
DUTY = "RecentDaemonCoreDutyCycle"
LOSS = "RecentUpdatesLostRatio"
COUNTERS = ("DroppedQueries", "UpdatesLost", "UpdatesTotal")
QUICK_QUERY = 0.05
"""What a query costs whose times round to nothing."""
_COLLECTOR = ("collector",)

DROPPED = (
    Signature(
        "query_dropped",
        "QueryWorker: dropping ",
        "QueryWorker: dropping low priority query request due to max pending workers of 50 "
        "( max 4 reserved 1 active 3 pending 50 )",
        r"QueryWorker: dropping (?!stale)",  # a stale query is one whose client gave up
        _COLLECTOR,
    ),
    Signature(
        "query_dropped",
        "QueryWorker: max_worktime expired",
        "QueryWorker: max_worktime expired while sending query result to client -- aborting",
        daemons=_COLLECTOR,
    ),
)
QUERY = Signature(
    "collector_query",
    "Query info: matched=",
    "Query info: matched=16; skipped=0; query_time=0.000234; send_time=1.000231; type=Machine; requirements={true}; "
    "locate=0; limit=0; from=TOOL; peer=<192.0.2.9:20665>; projection={Name}",
    r"; query_time=(?P<search>\d+)\.\d+; send_time=(?P<send>\d+)\..*; peer=<\[?(?P<peer>[^>\]?]{1,60})\]?:\d+[>?]",
    _COLLECTOR,
    routine=True,
)


def find(view: View) -> Iterator[Finding]:
    for log in view.logs("collector"):
        for signature, threshold in ((DROPPED[0], "dropped_queries"), (FORK_LIMIT, "unforked_queries")):
            events = log[signature].between(view.since)
            if not events:
                continue
            usual = log.usual_per_hour(signature, view.frozen_at(log.host, events.times[0])) or 0
            count = max(needed(view, log, events, view.thresholds[threshold]), TIMES_USUAL * usual * WINDOW / HOUR)
            for span in spans_at_rate(events, count=count, within=WINDOW, through=log.through):
                yield _from_log(log, span, signature is FORK_LIMIT)
    for ads in view.ads("Collector"):
        yield from _from_ads(view, ads)


def _from_log(log: Log, span: Span[Series], unforked: bool) -> Finding:
    count, time = plural(span.events.total(), "query", "queries"), duration(span.last_seen - span.started)
    summary = (
        f"The collector's query workers were all busy: it {'answered' if unforked else 'dropped'} {count} in {time}"
    )
    summary += " in its main process, which takes no updates meanwhile." if unforked else "."
    load = _load_by_peer(log, span)
    peers = worst(load, CULPRIT_SHARE)
    evidence = lines(log, span.events, 2)
    if peers:
        share = f"{peers[0]} caused {load[peers[0]] / load.total():.0%} of the work of answering queries."
        summary += f" {share}"
        queries = log[QUERY].between(span.started, span.last_seen).where("peer", peers[0].__eq__)
        evidence += [measurement(log.host, span.started, share), *lines(log, queries)]
    return Finding(
        kind=KIND,
        host=log.host,
        subject=log.subject,
        **span.times,
        severity="warning",
        confidence="high",
        summary=summary,
        layer=Layer.LOAD,
        breaks=[Component(log.host, log.subject)],
        needs=[Component(log.host, log.subject)],
        culprits={"peer": peers, "daemon": [log.subject]},
        evidence=evidence,
        ruled_out={"daemon_hung": "The collector goes on taking queries and writing its log."},
        advice=[f"Find what queries from {peers[0]}, and make it ask less often and with a projection."]
        if peers
        else [],
    )


def _load_by_peer(log: Log, span: Span[Series]) -> Counter[str]:
    """In twentieths of a second."""
    queries = log[QUERY].between(span.started - SLOW_QUERY, span.last_seen + SLOW_QUERY)
    load: Counter[str] = Counter()
    for peer, search, send, count in zip(*map(queries.column, ("peer", "search", "send")), queries.counts, strict=True):
        load[peer] += count * (1 + int((int(search) + int(send)) / QUICK_QUERY))
    return load


def _from_ads(view: View, ads: AdHistory) -> Iterator[Finding]:
    unmoved = all(len(set(ads.numbers(name, view.since))) == 1 for name in COUNTERS[:2])
    if unmoved and ads.peak(DUTY, view.since) < view.thresholds["duty_cycle"] and not view.is_lone_dump(ads):
        return
    samples = ads.between(view.since)
    before = view.frozen_at(ads.host, view.since)
    usual = ads.usual("RecentDroppedQueries", before) or 0, ads.usual(LOSS, before) or 0
    steps = [(old, new, _trouble(view, old, new, *usual)) for old, new in pairwise(samples)]
    if view.is_lone_dump(ads):
        steps = [(sample, sample, _recent_trouble(view, sample)) for sample in samples]
    for troubled, group in groupby(steps, lambda step: bool(step[2])):
        run = list(group)
        if not troubled:
            continue
        first, last = run[0][1], run[-1][1]
        _, peak, trouble = max(run, key=lambda step: _growth(step[0], step[1]))
        losses_only = all("updates" in step[2] and "busy" not in step[2] for step in run)
        yield Finding(
            kind=KIND,
            host=ads.host,
            subject="collector",
            started=max(run[0][0].heard, first.heard - WINDOW),
            detected=first.first_served,
            last_seen=last.heard,
            ended=None if last is samples[-1] else last.heard,
            severity="warning",
            confidence="low" if losses_only else "medium",
            summary=f"The collector {trouble}.",
            started_within=AD_DELAY,
            noticed_after=STATISTICS_WINDOW if losses_only else 0,
            # Updates count as lost after any outage too.
            layer=Layer.MATCHMAKING if losses_only else Layer.LOAD,
            breaks=[] if losses_only else [Component(ads.host, "collector")],
            needs=[Component(ads.host, "collector")],
            culprits={"daemon": ["collector"]},
            evidence=attributes(ads, peak, *COUNTERS, "PendingQueries", DUTY),
            alternatives=["collector_unreachable"] if losses_only else [],
        )


def _growth(old: AdSample, new: AdSample) -> list[float]:
    return [(new.number(name) or 0) - (old.number(name) or 0) for name in COUNTERS]


def _trouble(view: View, old: AdSample, new: AdSample, usual_dropped: float, usual_loss: float) -> str:
    """What went wrong between two ads. Counters that fall mean a restart."""
    dropped, lost, total = _growth(old, new)
    windows = max(1, (new.heard - old.heard) / WINDOW)
    usual_drops = ABOVE_PEAK * usual_dropped * WINDOW / STATISTICS_WINDOW
    if dropped >= max(view.thresholds["dropped_queries"], usual_drops) * windows:
        return f"dropped {plural(dropped, 'query', 'queries')} in {duration(new.heard - old.heard)}"
    duty = min(_duty(old), _duty(new))
    busy = duty >= view.thresholds["duty_cycle"]
    ratio = lost / (lost + total) if lost > 0 and total > 0 else 0
    if lost >= FEWEST_LOST and ratio >= max(view.thresholds["lost_updates"], ABOVE_PEAK * usual_loss):
        return f"lost {ratio:.0%} of the updates sent to it" + (f" and is busy {duty:.0%} of the time" if busy else "")
    return f"is busy {duty:.0%} of the time" if busy else ""


def _recent_trouble(view: View, sample: AdSample) -> str:
    """A lone ad has only its sums over the last twenty minutes."""
    dropped, duty = sample.number("RecentDroppedQueries") or 0, _duty(sample)
    if dropped >= view.thresholds["dropped_queries"] * STATISTICS_WINDOW / WINDOW:
        return f"dropped {plural(dropped, 'query', 'queries')} in the last {duration(STATISTICS_WINDOW)}"
    return f"is busy {duty:.0%} of the time" if duty >= view.thresholds["duty_cycle"] else ""


def _duty(sample: AdSample) -> float:
    """A collector sends its first ad before it has ever been idle, and the next a quarter of an hour later."""
    covered = sample.number(LIFETIME)
    return 0 if covered is not None and covered < JUST_STARTED else sample.number(DUTY) or 0


def blind_spots(view: View) -> Mapping[str, str]:
    if view.logs("collector") or view.ads("Collector"):
        return {}
    return {KIND: "It takes the CollectorLog, or the collector's own ad (`condor_status -any`)."}


RUNBOOK = Runbook(
    kind=KIND,
    title="The collector is overloaded",
    meaning="The collector has more queries or updates than it can serve. condor_status is slow or fails now and then, "
    "negotiation waits for its ads, and machines whose updates are lost drop out of the pool.",
    signs="`QueryWorker: dropping` in CollectorLog (before 8.8, `not forking because reached max workers`), well above "
    "the pool's usual rate; or in its ad, rising DroppedQueries or UpdatesLost, or a duty cycle of 0.98. The `Query "
    "info` lines name the peer.",
    look_alikes="A collector that answers nobody is collector_unreachable. Updates lost on the network count as lost "
    "too.",
    advice=(
        Advice(
            "`grep 'Query info' $(condor_config_val COLLECTOR_LOG)` shows who asks for what, and how long each answer "
            "takes."
        ),
        Advice(
            "If there are cores and memory to spare, raise COLLECTOR_QUERY_WORKERS (4) and "
            "COLLECTOR_QUERY_WORKERS_PENDING (50). COLLECTOR_QUERY_MAX_WORKTIME cuts off slow readers.",
            since=(8, 7),
        ),
        Advice("If there are cores and memory to spare, raise COLLECTOR_QUERY_WORKERS.", before=(8, 7)),
        Advice(
            "For lost updates, set UPDATE_COLLECTOR_WITH_TCP = true or raise COLLECTOR_SOCKET_BUFSIZE and "
            "net.core.rmem_max; raise UPDATE_INTERVAL, or spread updates over child collectors."
        ),
        Advice("Point monitoring at a second collector, fed through CONDOR_VIEW_HOST."),
    ),
    do_not="Do not restart the collector: it forgets every ad, and all daemons send theirs at once.",
    checked="23.9.6 daemons (dropped queries); the rest from the source of 8.2 to 25.14",
    charts=(
        EventChart("Dropped queries", "query_dropped"),
        EventChart("Queries answered", QUERY.name),
        AdChart("Collector duty cycle", "Collector", DUTY),
    ),
)

RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(RUNBOOK,),
    triggers=(*DROPPED, FORK_LIMIT, "Collector"),
    consults=(QUERY,),
    attributes={"Collector": (*COUNTERS, "RecentDroppedQueries", "PendingQueries", DUTY, LIFETIME)},
    baselines={"Collector": ("RecentDroppedQueries", LOSS)},
    thresholds={"dropped_queries": 20, "unforked_queries": 100, "lost_updates": 0.15, "duty_cycle": 0.98},
    every=60,
    blind_spots=blind_spots,
)
