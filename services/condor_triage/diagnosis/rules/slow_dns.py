"""Name lookups take seconds, and each one stops the daemon that makes it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from condor_triage.diagnosis.evidence import duration, lines, plural, worst
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.rule import Consequence, Rule
from condor_triage.diagnosis.runbook import Advice, EventChart, Runbook
from condor_triage.diagnosis.signatures.exits import SERVICES
from condor_triage.diagnosis.spans.episodes import Episode, episodes
from condor_triage.diagnosis.spans.spells import read_through
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.timeline.series import Series
from condor_triage.diagnosis.view import View
from condor_triage.logs.signature import Signature

KIND = "slow_dns"
WINDOWS = {"lookups_in_5_minutes": 300, "lookups_in_40_minutes": 2400}
ONE_TIMEOUT = 5  # the resolver's
HICCUP = 20
HEAVY = 0.05
TRICKLE = 0.015

SLOW_LOOKUP = Signature(
    "slow_lookup",
    "Saw slow DNS query",
    "WARNING: Saw slow DNS query, which may impact entire system: getaddrinfo(ap1.example.org) took 3.071956 seconds.",
    r"Saw slow DNS query[^:]{0,60}: \w+\((?P<name>[^)]{0,255})\) took (?P<seconds>\d{1,6})",
)


def find(view: View) -> Iterator[Finding]:
    by_host: dict[str, list[Log]] = defaultdict(list)
    for log in view.logs():
        if log[SLOW_LOOKUP].between(view.since):
            by_host[log.host].append(log)
    for host, logs in by_host.items():
        lookups = _weighted(logs, view.since)
        before = view.frozen_at(host, lookups.times[0])
        usual = sum(log.usual_per_hour(SLOW_LOOKUP, before) or 0 for log in logs)
        for threshold, window in WINDOWS.items():
            count = view.thresholds[threshold] + usual * (1 + window / 1200)
            for episode in episodes(lookups, count=count, within=window, through=read_through(view, host)):
                if finding := _slow(host, sorted(logs, key=lambda log: log.name), episode):
                    yield finding


def _weighted(logs: list[Log], since: int) -> Series:
    """Shadows and starters that wait side by side count once; a daemon's long wait counts once for each timeout."""
    weights: Counter[int] = Counter()
    for log in logs:
        for time, _, row in log[SLOW_LOOKUP].between(since).rows():
            timeouts = int(row["seconds"]) // ONE_TIMEOUT if log.daemon in SERVICES else 1
            weights[time] = max(weights[time], timeouts, 1)
    return Series(sorted(weights), [weights[time] for time in sorted(weights)])


def _slow(host: str, logs: list[Log], episode: Episode) -> Finding | None:
    names: Counter[str] = Counter()
    waited: Counter[str] = Counter()
    evidence, longest, started = [], 0, episode.started
    for log in logs:
        lookups = log[SLOW_LOOKUP].between(episode.started, episode.last_seen)
        names += lookups.tally("name")
        evidence += lines(log, lookups)
        for time, count, row in lookups.rows():
            seconds = int(row["seconds"])
            waited[log.subject] += seconds * count
            longest, started = max(longest, seconds), min(started, time - seconds)  # it is logged afterwards
    lasting = [time for time in episode.events.between(episode.detected).times if time - started >= HICCUP]
    if not lasting:
        return None
    daemons = sorted(worst(waited), key=lambda subject: subject.partition("@")[0] not in SERVICES)
    # A busy daemon meets a stranger with a slow reverse zone now and then.
    trickle = len(names) > names.total() / 2 and max(waited.values()) < (episode.last_seen - started) * TRICKLE
    return Finding(
        kind=KIND,
        host=host,
        subject="resolver",
        started=started,
        detected=lasting[0],
        last_seen=episode.last_seen,
        ended=episode.ended,
        severity="info" if trickle else "warning",
        confidence="high",
        summary=f"{plural(names.total(), 'name lookup')} in {duration(episode.last_seen - started)} took up to "
        f"{duration(longest)} each, mostly for {', '.join(worst(names)[:1]) or 'an empty name'}. "
        f"Waiting for them: {', '.join(daemons)}.",
        culprits={"daemon": daemons},
        evidence=evidence,
        external_cause="resolver",
        facts={"held_up": " ".join(name for name in daemons if waited[name] >= (episode.last_seen - started) * HEAVY)},
    )


def blind_spots(view: View) -> Mapping[str, str]:
    return {} if view.logs() else {KIND: "Only logs show it, from HTCondor 8.8 on."}


def _held_up(dns: Finding, effect: Finding) -> bool:
    """A resolver that is always a little slow must not be blamed for everything."""
    return effect.subject in dns.facts["held_up"].split()


def _held_up_matching(dns: Finding, _effect: Finding) -> bool:
    return any(daemon in dns.facts["held_up"] for daemon in ("negotiator", "schedd", "collector"))


def _kept_from_collector(dns: Finding, outage: Finding) -> bool:
    state = outage.facts.get("collector")
    return state == "unresolved" or (state not in ("down", "denying") and bool(dns.facts["held_up"]))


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
            "10 s mean that one is dead. For getnameinfo, try the reverse zone with `dig -x`."
        ),
        Advice("Put the central manager and the host itself in /etc/hosts, and check that nothing rewrites that file."),
        Advice("Run a caching resolver on the host (systemd-resolved, unbound or nscd)."),
        Advice(
            "Host names in ALLOW_* and DENY_* cost a reverse lookup for each new peer: use addresses or identities."
        ),
    ),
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
    consequences=(
        Consequence(KIND, KIND, "pool", lead=0, lag=600),
        *(
            Consequence(KIND, effect, "host", lead=330, lag=330, when=_held_up)
            for effect in ("daemon_hung", "negotiator_stalled", "collector_overloaded", "schedd_overloaded")
        ),
        *(
            Consequence(KIND, guess, "host", 330, 330, lambda dns, it: _held_up(dns, it) and it.confidence != "high")
            for guess in ("schedd_blocked_on_filesystem", "slow_spool_disk")
        ),
        Consequence(KIND, "slow_negotiation", "pool", lead=120, when=_held_up_matching),
        Consequence(KIND, "collector_unreachable", "pool", lead=120, lag=330, when=_kept_from_collector),
    ),
    blind_spots=blind_spots,
)
