"""Name lookups take seconds, and each one stops the daemon that makes it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from shlex import quote

from condor_triage.diagnosis.causes import Component, Layer
from condor_triage.diagnosis.evidence import duration, lines, plural, worst
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins.alike import as_one, gather
from condor_triage.diagnosis.joins.parts import resolver_of
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import Advice, EventChart, Runbook
from condor_triage.diagnosis.signatures.daemons import CARRIERS
from condor_triage.diagnosis.signatures.exits import SERVICES
from condor_triage.diagnosis.spans.events import read_through, spans_at_rate
from condor_triage.diagnosis.spans.span import Span
from condor_triage.diagnosis.timeline.baseline import HOUR
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.timeline.series import Series
from condor_triage.diagnosis.timers import UPDATE_INTERVAL
from condor_triage.diagnosis.view import View
from condor_triage.logs.signature import Signature

KIND = "slow_dns"
WINDOWS = {"lookups_in_5_minutes": 300, "lookups_in_40_minutes": 2400}
ONE_TIMEOUT = 5
"""The resolver waits this long for each server."""
HICCUP = 20
"""Slow lookups that are all over within this time are one lost packet."""
HEAVY = 0.05
"""A daemon that waited for this share of the time was held up. A resolver that is a little slow explains nothing."""
TRICKLE = 0.015
TIMES_USUAL = 3

SLOW_LOOKUP = Signature(
    "slow_lookup",
    "Saw slow DNS query",
    "WARNING: Saw slow DNS query, which may impact entire system: getaddrinfo(ap1.example.org) took 3.071956 seconds.",
    r"Saw slow DNS query[^:]{0,60}: \w+\((?P<name>[^)]{0,255})\) took (?P<seconds>\d{1,6})",
)


def find(view: View) -> Iterator[Finding]:
    """Hosts that wait at the same time share a resolver."""
    found = sorted(_by_host(view), key=lambda finding: (finding.severity == "info", finding.started, finding.host))
    for group in gather(found, lambda first, other: first.overlaps(other, UPDATE_INTERVAL)):
        yield as_one(group)


def _by_host(view: View) -> Iterator[Finding]:
    by_host: dict[str, list[Log]] = defaultdict(list)
    for log in view.logs():
        if log[SLOW_LOOKUP].between(view.since):
            by_host[log.host].append(log)
    for host, logs in by_host.items():
        lookups = _weighted(logs, view.since)
        before = view.frozen_at(host, lookups.times[0])
        usual = sum(log.usual_per_hour(SLOW_LOOKUP, before) or 0 for log in logs)
        for threshold, window in WINDOWS.items():
            count = view.thresholds[threshold] + usual * (1 + TIMES_USUAL * window / HOUR)
            for span in spans_at_rate(lookups, count=count, within=window, through=read_through(view, host)):
                if finding := _slow(host, sorted(logs, key=lambda log: log.name), span):
                    yield finding


def _weighted(logs: list[Log], since: int) -> Series:
    """Shadows and starters that wait side by side count once; a daemon's long wait counts once for each timeout."""
    weights: Counter[int] = Counter()
    for log in logs:
        for time, _, row in log[SLOW_LOOKUP].between(since).rows():
            timeouts = int(row["seconds"]) // ONE_TIMEOUT if log.daemon in SERVICES else 1
            weights[time] = max(weights[time], timeouts, 1)
    return Series(sorted(weights), [weights[time] for time in sorted(weights)])


def _slow(host: str, logs: list[Log], span: Span[Series]) -> Finding | None:
    names: Counter[str] = Counter()
    waited: Counter[str] = Counter()
    evidence, longest, started = [], 0, span.started
    for log in logs:
        lookups = log[SLOW_LOOKUP].between(span.started, span.last_seen)
        names += lookups.tally("name")
        evidence += lines(log, lookups)
        for time, count, row in lookups.rows():
            seconds = int(row["seconds"])
            waited[log.subject] += seconds * count
            longest, started = max(longest, seconds), min(started, time - seconds)  # it is logged afterwards
    lasting = [time for time in span.events.between(span.detected).times if time - started >= HICCUP]
    if not lasting:
        return None
    daemons = sorted(worst(waited), key=lambda subject: subject.partition("@")[0] not in SERVICES)
    # A busy daemon meets a stranger with a slow reverse zone now and then.
    trickle = len(names) > names.total() / 2 and max(waited.values()) < (span.last_seen - started) * TRICKLE
    # A master or shared port that is only slow takes no other daemon with it.
    own = [name for name in daemons if name not in CARRIERS]
    held_up = [Component(host, name) for name in own if waited[name] >= (span.last_seen - started) * HEAVY]
    advice = [
        f"On {host or 'that host'}, run `time getent hosts {quote(name)}`. A wait of 5 or 10 s means that a server in "
        "/etc/resolv.conf is dead: replace it, and meanwhile put that name in /etc/hosts."
        for name in worst(names)[:1]
        if not name.startswith("-")
    ]
    return Finding(
        kind=KIND,
        host=host,
        subject="resolver",
        started=started,
        detected=lasting[0],
        last_seen=span.last_seen,
        ended=span.ended,
        severity="info" if trickle else "warning",
        confidence="high",
        summary=f"{plural(names.total(), 'name lookup')} in {duration(span.last_seen - started)} took up to "
        f"{duration(longest)} each, mostly for {', '.join(worst(names)[:1]) or 'an empty name'}. "
        f"Waiting for them: {', '.join(daemons)}.",
        affected={"daemon": daemons},
        evidence=evidence,
        external_cause="resolver",
        layer=Layer.RESOURCE,
        breaks=[] if trickle else [*held_up, resolver_of(host)],
        advice=advice,
    )


def blind_spots(view: View) -> Mapping[str, str]:
    return {} if view.logs() else {KIND: "Only logs show it, from HTCondor 8.8 on."}


RUNBOOK = Runbook(
    kind=KIND,
    title="DNS is slow",
    meaning="HTCondor looks names up in its main loop, so a daemon does nothing else while the resolver keeps it "
    "waiting. Commands hang for seconds, jobs start slowly, and updates to the collector may be skipped.",
    signs="`Saw slow DNS query` in any logs of a host, five times in five minutes or seven times in forty, beyond what "
    "is usual there. HTCondor 8.8 and later write it after any lookup that took over 2 s.",
    look_alikes="The silence before each such line resembles a blocked filesystem. One slow lookup is no incident.",
    advice=(
        Advice(
            "Run `time getent hosts NAME`, then `dig @SERVER NAME` for each server in /etc/resolv.conf: waits of 5 or "
            "10 s mean that one is dead. For getnameinfo, try the reverse zone with `dig -x ADDRESS`."
        ),
        Advice("Put the central manager and the host itself in /etc/hosts, and check that nothing rewrites that file."),
        Advice("Run a caching resolver on the host (systemd-resolved, unbound or nscd)."),
        Advice(
            "Host names in ALLOW_* and DENY_* cost a reverse lookup for each new peer: use addresses or identities."
        ),
    ),
    do_not="Do not set NO_DNS: hosts would get other names, and ALLOW lists would stop matching.",
    checked="23.9.6 daemons (late answers, a dead server); wording from the source of 8.8 to 25.14",
    charts=(EventChart("Slow lookups", SLOW_LOOKUP.name),),
)

RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(RUNBOOK,),
    triggers=(SLOW_LOOKUP,),
    thresholds={"lookups_in_5_minutes": 5, "lookups_in_40_minutes": 7},
    lookback=2400,
    every=60,
    blind_spots=blind_spots,
)
