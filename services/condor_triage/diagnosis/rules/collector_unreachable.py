"""Daemons and tools cannot reach the collector."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from condor_triage.diagnosis.causes import ANY, COLLECTOR, Component, Layer
from condor_triage.diagnosis.evidence import duration, lines, measurement, plural
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins import deaths, lives
from condor_triage.diagnosis.joins.excerpts import is_excerpt_of
from condor_triage.diagnosis.joins.parts import resolver_of, updates_of
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import Advice, EventChart, Runbook
from condor_triage.diagnosis.signatures.exits import SERVICES
from condor_triage.diagnosis.signatures.jobs import SHADOW_STARTED
from condor_triage.diagnosis.signatures.negotiation import CYCLE_FINISHED
from condor_triage.diagnosis.signatures.peers import PORT_TARGET_FAILED, READ_TIMEOUT
from condor_triage.diagnosis.spans.events import read_through, spans_of_events
from condor_triage.diagnosis.spans.span import Span, group_by_gaps
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.timeline.pool import FAILED_POLL, PollHistory
from condor_triage.diagnosis.timeline.series import END_OF_TIME, Series
from condor_triage.diagnosis.timers import AD_DELAY, NEGOTIATOR_INTERVAL
from condor_triage.diagnosis.view import View
from condor_triage.logs.signature import Signature
from condor_triage.messages.incident import Evidence
from condor_triage.messages.log_batch import LINE

KIND = "collector_unreachable"
SLACK = 25
"""An answer this near the edge of an outage may have come just before or after it."""
CLAIMS_LAST = 1200 + AD_DELAY
"""After CLAIM_WORKLIFE, a job starts only on a new match."""
SEVERAL = 3
"""So many clients, or failures in a row, are no accident."""
TWO_UPDATES = 2 * AD_DELAY
"""By then a master would have complained too."""
NAMED_WITNESSES = 3
NOT_LISTENING = ("111", "2")

UPDATE_FAILED = tuple(
    Signature("update_failed", anchor, f"{anchor}<192.0.2.1:9618>.", daemons=SERVICES)
    for anchor in (
        "Failed to start non-blocking update to ",
        "Failed to send non-blocking update to ",
        "Failed to send update to ",
    )
)
UNRESOLVED = Signature(
    "collector_unresolved",
    "Can't resolve collector ",
    "Can't resolve collector cm.example.org; skipping update",
    daemons=SERVICES,
)
NO_NEGOTIATOR = Signature(
    "negotiator_not_found",
    "RESCHEDULE to unknown daemon",
    "Failed to send RESCHEDULE to unknown daemon: ",
    daemons=("schedd",),
    routine=True,
)
NEGOTIATED = Signature(
    "negotiated_locally",
    " in local pool: ",
    "Finished negotiating for alice in local pool: 0 matched, 1 rejected",
    daemons=("schedd",),
    routine=True,
    quoted=False,
)
CONNECT_FAILED = Signature(
    "schedd_connect_failed",
    "attempt to connect to <",
    "attempt to connect to <192.0.2.20:9618> failed: No route to host (connect errno = 113).",
    r"attempt to connect to (?P<address><[^>]{1,400}>) failed",
    ("schedd",),
    routine=True,
)
FETCH_FAILED = Signature(
    "fetch_failed", "Couldn't fetch ads: ", "Couldn't fetch ads: communication error", daemons=("negotiator",)
)
SESSION_FORGOTTEN = Signature(
    "session_forgotten",
    "SECMAN: Server rejected our session id",
    "SECMAN: Server rejected our session id",
    daemons=SERVICES,
    routine=True,
    quoted=False,
)
REFUSED = tuple(
    Signature("collector_refused_us", anchor, example, daemons=SERVICES)
    for anchor, example in (
        ("SECMAN: required authentication with collector", "SECMAN: required authentication with collector cm failed"),
        ('ERROR: SECMAN:2010:Received "DENIED"', 'ERROR: SECMAN:2010:Received "DENIED" from server for user condor'),
    )
)


@dataclass(frozen=True)
class Failures:
    """One witness's run of failures, with no success in between."""

    witness: str
    host: str
    """Where it sits; empty if that is not known."""
    times: Sequence[int]
    ended: int | None
    evidence: list[Evidence]
    central: bool = True
    """It asks this pool's own collector, and its successes are seen too."""
    denied: bool = False
    unresolved: bool = False


def find(view: View) -> Iterator[Finding]:
    answers = _answers(view)
    pool_wide = [item for log in view.logs("negotiator") for item in _negotiator(view, log)]
    for history in view.polls("collector"):
        others = [
            poll.at
            for other in view.polls("collector")
            if other is not history
            for poll in other.since(view.since)
            if not poll.error
        ]
        for item in _polls(view, history):
            if any(item.times[0] < time < item.times[-1] for time in others):
                yield from _lost_spare(view, history, item)
            else:
                pool_wide.append(item)
    partial: list[Finding] = []
    for host, logs in _senders(view).items():
        failures = Series()
        for log in logs:
            failures.merge(_failures(log, view.since))
        for span in spans_of_events(failures, gap=AD_DELAY, through=read_through(view, host)):
            item = _sender(host, logs, span, answers)
            if answers.count(span.started + SLACK, span.last_seen - SLACK) or _of_another_pool(view, logs, span):
                partial += _cut_off(view, host, item)
            else:
                pool_wide.append(item)
    if not pool_wide and not answers:
        pool_wide += [item for log in view.logs("shared_port") for item in _nobody_listens(view, log)]
    pool_wide.sort(key=lambda item: item.witness)
    groups = group_by_gaps(pool_wide, 0, lambda item: item.times[0], lambda item: item.ended or END_OF_TIME)
    outages = [finding for group in groups for finding in _outage(view, group, answers)]
    yield from outages
    yield from (item for item in partial if not any(_within(item, outage) for outage in outages))


def _within(partial: Finding, outage: Finding) -> bool:
    return (
        outage.started - NEGOTIATOR_INTERVAL <= partial.started
        and partial.last_seen <= outage.until + deaths.SAME_DEATH
    )


def _answers(view: View) -> Series:
    """The times at which the collector is known to have answered."""
    times = [poll.at for polls in view.polls("collector") for poll in polls.since(view.since) if not poll.error]
    times += [time for log in view.logs("negotiator") for time in log[CYCLE_FINISHED].between(view.since).times]
    return Series.of(times)


def _negotiator(view: View, log: Log) -> Iterator[Failures]:
    failures = _unanswered(log, log[FETCH_FAILED].between(view.since))
    for ended, run in groupby(failures.times, log[CYCLE_FINISHED].next_time):
        times = list(run)
        if ended is None and log.through - times[-1] > SEVERAL * AD_DELAY:
            ended = times[-1]
        yield Failures("the negotiator", log.host, times, ended, lines(log, failures.between(times[0])))


def _unanswered(log: Log, failures: Series) -> Series:
    """After a restart the collector turns each daemon's old session down once, and that is an answer."""
    forgotten = log[SESSION_FORGOTTEN]
    if not (failures and forgotten):
        return failures
    return failures.pick([index for index, time in enumerate(failures.times) if not forgotten.count(time - 1, time)])


def _nobody_listens(view: View, log: Log) -> Iterator[Failures]:
    """One misdirected client can ask any host for a collector, so it takes several."""
    failures = log[PORT_TARGET_FAILED[0]].between(view.since).where("target", "collector".__eq__)
    for span in spans_of_events(failures.where("errno", NOT_LISTENING.__contains__), gap=AD_DELAY, through=log.through):
        if len(span.events.tally("peer")) >= SEVERAL:
            times = list(dict.fromkeys(span.events.times))
            yield Failures("the shared port daemon", "", times, span.ended, lines(log, span.events), central=False)


def _polls(view: View, history: PollHistory) -> Iterator[Failures]:
    polls = history.since(view.since)
    for failed, indexes in groupby(range(len(polls)), lambda index: bool(polls[index].error)):
        run = list(indexes)
        first = polls[run[0]]
        # A collector that refuses our login is up, and our credentials are no fault of the pool.
        if failed and not any(word in first.error for word in ("AUTHENTICATE", "DENIED")):
            error = " ".join(first.error.split())[:200]
            text = f"{plural(len(run), 'poll')} of the collector failed in a row: {error}"
            yield Failures(
                "the polls",
                "",
                [polls[index].at for index in run],
                polls[run[-1] + 1].at if run[-1] + 1 < len(polls) else None,
                [measurement(history.host, first.at, text, first.path)],
            )


def _failures(log: Log, start: int, end: int = END_OF_TIME) -> Series:
    """Updates go into an open connection for a long time before they fail, so queries count as well."""
    failures = _unanswered(log, log.events(UPDATE_FAILED[0], UNRESOLVED, start=start, end=end))
    failures.merge(log[READ_TIMEOUT].between(start, end).where("peer", lambda peer: peer.startswith("collector")))
    # A schedd asks the collector for the negotiator's address. In a pool without one, no connection fails.
    lookups = log[NO_NEGOTIATOR].between(start - AD_DELAY, end + AD_DELAY).times
    refused = [set(log[CONNECT_FAILED].between(time, time).column("address")) for time in lookups]
    for index in range(len(lookups)):
        firsts = range(max(index - SEVERAL + 1, 0), min(index, len(lookups) - SEVERAL) + 1)
        if start <= lookups[index] <= end and any(
            set.intersection(*refused[first : first + SEVERAL]) for first in firsts
        ):
            failures.merge(log[CONNECT_FAILED].between(lookups[index], lookups[index]))
    return failures


def _senders(view: View) -> dict[str, list[Log]]:
    senders: dict[str, list[Log]] = defaultdict(list)
    for log in sorted(view.logs(*SERVICES), key=lambda log: (log.host, log.name)):
        if _failures(log, view.since):
            senders[log.host].append(log)
    return senders


def _sender(host: str, logs: list[Log], span: Span[Series], answers: Series) -> Failures:
    during = {"start": span.started, "end": span.last_seen}
    evidence = [item for log in logs for item in lines(log, _failures(log, **during))]
    refusals = [item for log in logs for item in lines(log, log.events(REFUSED[0], **during))]
    recovered = answers.next_time(span.last_seen) and not answers.count(span.started + SLACK, span.last_seen - SLACK)
    return Failures(
        f"daemons on {host}" if host else "daemons",
        host,
        list(dict.fromkeys(span.events.times)),
        span.last_seen if recovered else span.ended,
        [*refusals[:1], *evidence[:2]],
        central=False,
        denied=bool(refusals),
        unresolved=any(log.events(UNRESOLVED, **during) for log in logs),
    )


def _of_another_pool(view: View, logs: list[Log], span: Span[Series]) -> bool:
    """Only a schedd sends to other pools. Negotiation, new matches or a content master show that its own answers."""
    complaining = [log for log in logs if _failures(log, span.started, span.last_seen)]
    if {log.daemon for log in complaining} != {"schedd"}:
        return False
    schedd = complaining[0]
    # A cycle that began before an outage may go on for minutes, so early negotiation counts only while it is recent.
    telling = min(max(span.started + SLACK, span.last_seen - AD_DELAY), span.started + CLAIMS_LAST)
    return bool(
        schedd[NEGOTIATED].count(telling, span.last_seen - 1)
        or schedd[SHADOW_STARTED].count(span.started + CLAIMS_LAST, span.last_seen - AD_DELAY)
        or (span.last_seen - span.started > TWO_UPDATES and view.beside(schedd, "master"))
    )


def _detected(view: View, group: Sequence[Failures]) -> int | None:
    """When the failures had gone on for longer than a restart takes."""
    times = sorted(time for item in group for time in item.times)
    needed = int(view.thresholds["seconds"])
    after_order = int(view.thresholds["seconds_after_ordered_stop"])
    picked_out = any(is_excerpt_of(view, log, log[UPDATE_FAILED[0]]) for log in view.logs() if log[UPDATE_FAILED[0]])
    enough = 1 if picked_out or any(item.central for item in group) else 2
    # A stray failure shortly before an ordered stop does not use up the time that the stop is allowed.
    stops = [stop.asked for stop in lives.stops(view, daemon="collector") if 0 < stop.asked - times[0] < needed]
    allowed = max(time + lives.grace_after_order(view, "collector", time, after_order) for time in (times[0], *stops))
    return next((time for time in times[enough:] if time >= max(times[0] + needed, allowed)), None)


def _outage(view: View, group: list[Failures], answers: Series) -> Iterator[Finding]:
    detected = _detected(view, group)
    if detected is None:
        return
    started, last_seen = group[0].times[0], max(item.times[-1] for item in group)
    ends = [item.ended for item in group if item.ended is not None]
    own = next(iter(view.logs("collector")), None)
    hosts = [ads.host for ads in view.ads("Collector")] + [polls.host for polls in view.polls("collector")]
    host = own.host if own else min(filter(None, hosts), default="")
    witnesses = list(dict.fromkeys(item.witness for item in sorted(group, key=lambda item: not item.central)))
    failing = ", ".join(witnesses[:NAMED_WITNESSES]) + (
        f" and {len(witnesses) - NAMED_WITNESSES} more" if len(witnesses) > NAMED_WITNESSES else ""
    )
    lone = group[0].host if all(item.host == group[0].host for item in group) else ""
    finding = Finding(
        kind=KIND,
        host=host,
        subject="collector",
        started=started,
        started_within=AD_DELAY if not any(item.central for item in group) else NEGOTIATOR_INTERVAL,
        detected=detected,
        last_seen=last_seen,
        ended=max(ends) if len(ends) == len(group) else None,
        severity="critical" if any(item.central for item in group) else "warning",
        confidence="high" if len(witnesses) > 1 else "medium",
        summary=f"The collector could not be reached for {duration(last_seen - started)} by {failing}.",
        layer=Layer.SERVICE,
        breaks=[updates_of(lone)] if lone and view.is_execute_node(lone) else [COLLECTOR],
        needs=[Component(host or ANY, "collector"), *([updates_of(lone)] if lone else [])],
        culprits={"daemon": ["collector"]},
        evidence=[item for run in sorted(group, key=lambda item: not item.central) for item in run.evidence],
    )
    _add_reason(view, finding, group, own)
    if answers.count(started + SLACK, last_seen - SLACK):
        finding.severity = "warning"
        finding.summary += " It answered others meanwhile, so look at the path from those that failed."
    yield finding


def _add_reason(view: View, finding: Finding, group: list[Failures], own: Log | None) -> None:
    died = [
        death
        for death in deaths.deaths(view, finding.host)
        if death.subject == "collector" and -deaths.SAME_DEATH <= death.time - finding.started <= SLACK
    ]
    manager = finding.host or "the central manager"
    if died:
        finding.summary += f" It {died[-1].how}."
        finding.evidence[:0] = died[-1].evidence
        finding.layer = Layer.LOAD  # no load explains a collector that is down
    elif lives.grace_after_order(view, "collector", finding.started, 1):
        finding.summary += " It was told to stop, and stayed down."
        finding.advice = [f"Run `condor_on -collector` on {manager}, or start HTCondor there."]
        finding.layer = Layer.LOAD
    elif any(item.denied for item in group):
        finding.summary += " It is up, but authentication or authorization fails."
        finding.confidence, finding.alternatives = "medium", ["auth_failure_storm"]
        finding.advice = [_ping(next(item.host for item in group if item.denied))]
    elif any(item.unresolved for item in group):
        finding.summary += " Its name does not resolve."
        finding.advice = [_look_up(next(item.host for item in group if item.unresolved))]
        finding.alternatives = ["slow_dns"]
        finding.needs += _resolvers(group)
    elif own and own[LINE].count(finding.started + SLACK, finding.last_seen):
        finding.ruled_out["daemon_hung"] = "The collector went on writing its log."
        finding.alternatives = ["collector_overloaded", "shared_port_saturated"]
        finding.needs += _resolvers(group)
    else:
        finding.alternatives = ["daemon_hung", "daemon_crash_loop"]
        if own:
            finding.layer = Layer.LOAD
        else:
            finding.needs += _resolvers(group)


def _resolvers(group: list[Failures]) -> list[Component]:
    hosts = {item.host for item in group}
    return [resolver_of(hosts.pop() or ANY if len(hosts) == 1 else ANY)]


def _ping(host: str) -> str:
    return (
        f"On {host or 'a host that fails'}, run `condor_ping -type collector -verbose READ ADVERTISE_MASTER`: it "
        "tells a name, a route or firewall (port 9618) and security apart."
    )


def _look_up(host: str) -> str:
    return (
        f"On {host or 'a host that fails'}, run `getent hosts $(condor_config_val CONDOR_HOST)`, and mend /etc/hosts "
        "or the resolver."
    )


def _lost_spare(view: View, history: PollHistory, item: Failures) -> Iterator[Finding]:
    if detected := _detected(view, [item]):
        summary = (
            f"The collector {history.target} does not answer. Another one does, so the pool goes on without a spare."
        )
        yield _partial(history.host or history.target, item, detected, summary, harmful=True)


def _cut_off(view: View, host: str, item: Failures) -> Iterator[Finding]:
    """A host's updates fail although the collector answers others."""
    if detected := _detected(view, [item]):
        schedds = view.ads("Scheduler", host)
        heard = any(
            item.times[0] + SLACK < ad.heard < item.times[-1] for ads in schedds for ad in ads.between(item.times[0])
        )
        outlived = item.times[-1] - item.times[0] > AD_DELAY
        harmful = outlived and not heard and bool(view.ads("Scheduler")) and bool(view.logs("schedd", host=host))
        summary = f"Updates from {host or 'this host'} fail although the pool's collector answers. " + (
            "Its schedd is cut off, so its jobs are not matched."
            if harmful
            else "They go to another collector (flocking, a spare), or only this host's path is broken."
        )
        if harmful:
            detected = next(time for time in item.times if time - item.times[0] > AD_DELAY)
        yield _partial(host, item, detected, summary, harmful)


def _partial(host: str, item: Failures, detected: int, summary: str, harmful: bool) -> Finding:
    return Finding(
        kind=KIND,
        host=host,
        subject="collector" if item.central else "updates",
        started=item.times[0],
        detected=detected,
        last_seen=item.times[-1],
        ended=item.ended,
        severity="warning" if harmful else "info",
        confidence="medium",
        summary=summary,
        started_within=AD_DELAY,
        layer=Layer.SERVICE,
        breaks=[updates_of(host)] if harmful and not item.central else [],
        needs=[Component(host, "collector")] if item.central else [updates_of(host), resolver_of(host), COLLECTOR],
        culprits={"node": [host]},
        evidence=item.evidence,
        alternatives=["auth_failure_storm"] if item.denied else [],
        advice=[] if item.central else [_look_up(host) if item.unresolved else _ping(host)],
    )


def blind_spots(view: View) -> Mapping[str, str]:
    refused = any(time > view.timeline.now - TWO_UPDATES for time, _ in view.timeline.own_denials[-1:])
    if refused and not any(history.since(view.timeline.now - TWO_UPDATES) for history in view.polls("collector")):
        return {KIND: "The collector refuses our own login, so no ads are read. Run `condor-triage check`."}
    if view.polls("collector") or view.logs("master", "schedd", "startd", "negotiator"):
        return {}
    return {KIND: "It takes ads, or the log of a daemon that talks to the collector."}


RUNBOOK = Runbook(
    kind=KIND,
    title="The collector cannot be reached",
    meaning="Nothing is matched and condor_status fails, while running jobs go on. After 15 min the collector, if it "
    "is up, forgets the daemons that cannot reach it.",
    signs="For a minute or more, with no success in between: failed polls, `Couldn't fetch ads` in NegotiatorLog, or "
    "`Failed to start non-blocking update` and `Can't resolve collector` in any daemon's log.",
    look_alikes="An ordered stop is excused for two minutes, or ten if the whole central manager was stopped. Failed "
    "authentication gives the same update lines. A dead collector of a pool that a schedd flocks to, or one execute "
    "node's broken network, is only noted.",
    advice=(
        Advice("On the central manager, run `condor_who -daemons` and read the end of MasterLog and CollectorLog."),
        Advice(_ping("")),
        Advice("Daemons advertise themselves again within five minutes of its return; `condor_reconfig` hastens that."),
    ),
    do_not="Do not restart schedds or startds: that stops running jobs, and they rejoin by themselves.",
    checked="23.9.6 daemons; wordings from the source of 7.2 to 25.14",
    charts=(EventChart("Failed updates", "update_failed"), EventChart("Aborted negotiation cycles", FETCH_FAILED.name)),
)

RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(RUNBOOK,),
    triggers=(*UPDATE_FAILED, UNRESOLVED, FETCH_FAILED, READ_TIMEOUT, NO_NEGOTIATOR, *PORT_TARGET_FAILED, FAILED_POLL),
    consults=(
        *REFUSED,
        SESSION_FORGOTTEN,
        CONNECT_FAILED,
        CYCLE_FINISHED,
        NEGOTIATED,
        SHADOW_STARTED,
        *deaths.SIGNATURES,
    ),
    thresholds={"seconds": 60, "seconds_after_ordered_stop": 120},
    lookback=1200,
    blind_spots=blind_spots,
)
