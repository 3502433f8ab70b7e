"""Scripts query a schedd faster than its workers can answer."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import accumulate, chain, repeat
from operator import itemgetter
from shlex import quote

from condor_triage.diagnosis.causes import Component, Layer, mount
from condor_triage.diagnosis.evidence import duration, lines, measurement, plural, user_name, worst
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins.excerpts import is_excerpt_of, needed
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import AdChart, Advice, EventChart, Runbook
from condor_triage.diagnosis.schedd import load
from condor_triage.diagnosis.schedd.subjects import Schedd, schedds
from condor_triage.diagnosis.signatures.peers import FORK_LIMIT, QUERY
from condor_triage.diagnosis.spans.events import spans_at_rate
from condor_triage.diagnosis.spans.span import Span
from condor_triage.diagnosis.timeline.ad_history import AdSample
from condor_triage.diagnosis.timeline.baseline import HOUR
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.timeline.series import Series
from condor_triage.diagnosis.timers import UPDATE_INTERVAL
from condor_triage.diagnosis.view import View
from condor_triage.logs.signature import Signature

KIND = "query_storm"
QUERY_COMMAND = Signature(
    "query_command",
    " (QUERY_JOB_ADS",
    "Calling HandleReq <command_query_job_ads> (0) for command 519 (QUERY_JOB_ADS_WITH_AUTH) from bob@example.org "
    "<192.0.2.9:4000>",
    r" \(QUERY_JOB_ADS\w*\) from (?P<user>[^ <]*) ?<(?P<peer>\[[^\]]*\]|[^:>]*)",
    ("schedd",),
    routine=True,
)
COUNTERS = ("DCCommand_QUERY_JOB_ADS", "DCCommand_QUERY_JOB_ADS_WITH_AUTH")
TIME_BY_USER = "DIAG_CCS*_command_query_job_ads"
"""From 25.0, in the schedd's own answer: the seconds that it has spent on each user's queries."""
CULPRIT_SHARE = 0.2
NOBODY = "unauthenticated@"
QUIET_FROM = (25, 4, 0)
SHORTEST = 20
"""Queries that piled up during a stall are all answered within seconds."""
PAST = 3600
"""Queries of this long ago show what is usual."""
MINUTE = 60
FEW_MINUTES = 10
"""So short a window, as a quiet live pool has, is quicker to clear by counting than by reading it."""
WINDOW = 300
"""The threshold `refusals` counts them in this many seconds."""
COLD_REFUSED_SHARE = 0.1
"""With no past to compare with, a high rate is a storm only if this share of queries finds no worker."""
EXCERPT_SECONDS = 3
CROWDED = 2
"""A query that finds this many workers at work shows that answers have become slow."""
EDGE = 10
"""A storm's edges are where this many seconds hold half of its opening rate."""
SLOWED_BY = 0.25
"""A rise of the schedd's duty cycle that users feel."""


def find(view: View) -> Iterator[Finding]:
    for schedd in schedds(view):
        logged = list(_logged(view, schedd, schedd.log)) if schedd.log else []
        if schedd.log:
            crowded = _crowded(view, schedd, schedd.log)
            logged += [found for found in crowded if not any(found.overlaps(known, WINDOW) for known in logged)]
        counted = [
            found for found in _counted(view, schedd) if not any(found.overlaps(known, MINUTE) for known in logged)
        ]
        for storm in (*logged, *counted):
            storm.breaks = [] if storm.severity == "info" else storm.breaks
            if not storm.culprits.get("user"):
                _name_by_counters(schedd, storm)
            storm.advice = ask_to_stop(storm)
            yield storm


def _name_by_counters(schedd: Schedd, storm: Finding) -> None:
    samples = [sample for sample in schedd.samples(storm.started - UPDATE_INTERVAL) if _time_by_user(sample)]
    before = [sample for sample in samples if sample.heard <= storm.started] or samples[:1]
    during = [sample for sample in samples if before and before[-1].heard < sample.heard <= storm.last_seen + MINUTE]
    if not during:
        return
    # A user who was not among the largest before had no more than the least of them.
    earlier, later = _time_by_user(before[-1]), _time_by_user(during[-1])
    unlisted = min(earlier.values()) if len(earlier) >= len(later) else 0
    growth = {user: max(seconds - earlier.get(user, unlisted), 0) for user, seconds in later.items()}
    if not (total := sum(growth.values())):
        return
    users = [user for user in sorted(growth, key=lambda user: -growth[user]) if growth[user] >= CULPRIT_SHARE * total]
    storm.culprits["user"] = [user_name(user) for user in users if not user.startswith(NOBODY)]
    for user in users[:1]:
        who = (
            "Queries without a login (such as `condor_q -all`)"
            if user.startswith(NOBODY)
            else f"{user_name(user)}'s queries"
        )
        text = f"{who} took {growth[user] / total:.0%} of its time on queries"
        storm.summary += f" {text}."
        storm.evidence.append(measurement(schedd.host, during[-1].heard, f"{text} (DIAG_CCS)", during[-1].path))


def _time_by_user(sample: AdSample) -> dict[str, float]:
    prefix, suffix = TIME_BY_USER.lower().split("*")
    return {
        name[len(prefix) : -len(suffix)] or NOBODY: sample.number(name) or 0
        for name in sample.attributes
        if name.startswith(prefix)
    }


def ask_to_stop(storm: Finding) -> list[str]:
    script = "".join(f" from {path}" for path in storm.culprits.get("path", [])[:1])
    return [
        f"Ask {user} to stop polling{script}: condor_watch_q and condor_wait read the job event log instead. "
        f"`ps -f -u {quote(user)}` on {storm.host} shows the loops."
        for user in storm.culprits.get("user", [])[:1]
    ]


def _logged(view: View, schedd: Schedd, log: Log) -> Iterator[Finding]:
    limits = view.thresholds
    ways = ((QUERY, FORK_LIMIT), (QUERY_COMMAND,))
    count, sources = max(((_count(log, way, view.since, log.through), way) for way in ways), key=itemgetter(0))
    if count < limits["per_minute"]:
        return
    before = view.frozen_at(schedd.host, view.since)
    usual = sum(log.usual_per_hour(source, before) or 0 for source in sources) / MINUTE
    threshold = max(limits["per_minute"], limits["factor"] * usual)
    minutes = range(view.since, log.through + MINUTE, MINUTE)
    if len(minutes) <= FEW_MINUTES and all(_count(log, sources, at, at + 2 * MINUTE) < threshold for at in minutes):
        return
    queries = _per_second(log, sources, view.since)
    for burst in spans_at_rate(queries, count=threshold, within=MINUTE, through=log.through):
        start, end = _busy_part(burst, threshold)
        if end - start < SHORTEST or len(burst.events.times) < SHORTEST // 2:
            continue
        rate = queries.count(start, end) * MINUTE / (end - start + 1)
        known_from = max(log.first or start, start - PAST, view.timeline.trimmed.get(QUERY.name, 0))
        recent = (
            _count(log, sources, known_from, start - 1) * MINUTE / (start - known_from)
            if start - known_from >= MINUTE
            else None
        )
        refused = log[FORK_LIMIT].between(start, end)
        crowded = refused.total() >= limits["refusals"]
        if recent is not None and rate < limits["factor"] * recent and not view.was_open(schedd.host, schedd.subject):
            continue
        if (
            recent is None
            and not usual
            and refused.total() < max(limits["refusals"], COLD_REFUSED_SHARE * queries.count(start, end))
        ):
            continue
        peak = max(rate, _busiest_minute(queries, start, end))
        storm = _finding(schedd, start, max(burst.detected, start + SHORTEST), end, peak, usual or recent)
        storm.ended = end if burst.ended is not None or log.through - end >= MINUTE else None
        served = log[QUERY].between(start, end)
        at_once = sum(count for workers, count in served.tally("workers").items() if int(workers) >= CROWDED)
        parallel = at_once >= max(served.total() / 2, 1)
        if crowded or parallel or _slowed(schedd, start, end):
            storm.severity = "warning"
        if crowded:
            storm.summary += f" Its workers were all busy for {plural(refused.total(), 'query', 'queries')}."
        commands = log[QUERY_COMMAND].between(start, end)
        storm.evidence += lines(log, refused) + lines(log, served if QUERY in sources else commands)
        users: Counter[str] = Counter()
        for user, count in commands.tally("user").items():
            users[user_name(user)] += count * (not user.startswith(NOBODY))
        storm.culprits = {"user": worst(users), "peer": worst(commands.tally("peer"))}
        yield storm


def _crowded(view: View, schedd: Schedd, log: Log) -> Iterator[Finding]:
    """Queries of a large queue take so long that a modest rate keeps every worker busy."""
    refusals = log[FORK_LIMIT].between(view.since)
    if not refusals:
        return
    usual = (log.usual_per_hour(FORK_LIMIT, view.frozen_at(schedd.host, view.since)) or 0) * WINDOW / HOUR
    excerpt = is_excerpt_of(view, log, refusals)
    count = max(needed(view, log, refusals, view.thresholds["refusals"]), view.thresholds["factor"] * usual)
    for burst in spans_at_rate(refusals, count=count, within=WINDOW, through=log.through):
        start, end, refused = burst.started, burst.last_seen, burst.events.total()
        lasting = len(set(burst.events.times)) >= (EXCERPT_SECONDS if excerpt else SHORTEST)
        if lasting and refused >= log[QUERY].count(start, end) / 2:
            storm = _finding(schedd, start, burst.detected, end, 0, None)
            storm.ended, storm.severity, storm.confidence = burst.ended, "warning", "medium"
            storm.summary = (
                f"The schedd's query workers were all busy for {plural(refused, 'query', 'queries')} in "
                f"{duration(end - start)}, so it answered them in its main thread."
            )
            storm.evidence = lines(log, burst.events, 2)
            # Whatever slows the schedd's answers also keeps its workers busy.
            storm.layer, storm.needs = Layer.SERVICE, storm.breaks
            yield storm


def _count(log: Log, sources: tuple[Signature, ...], start: int, end: int) -> int:
    return sum(log[source].count(start, end) for source in sources)


def _per_second(log: Log, sources: tuple[Signature, ...], start: int) -> Series:
    tallies = [log[source].per_second(start) for source in sources]
    seconds = sorted(dict.fromkeys(chain(*tallies)))
    return Series(seconds, list(map(sum, zip(*(map(tally.get, seconds, repeat(0)) for tally in tallies), strict=True))))


def _busiest_minute(queries: Series, start: int, end: int) -> int:
    totals = [0, *accumulate(queries.counts)]
    before = [totals[bisect_left(queries.times, time)] for time in range(start, end + MINUTE, EDGE)]
    return max(later - earlier for earlier, later in zip(before, before[MINUTE // EDGE :], strict=False))


def _busy_part(burst: Span[Series], per_minute: float) -> tuple[int, int]:
    """Without the ordinary queries at its edges."""
    events, dense = burst.events, per_minute * EDGE / MINUTE / 2
    start = next((time for time in events.times if events.count(time, time + EDGE - 1) >= dense), burst.started)
    end = next((time for time in events.times[::-1] if events.count(time - EDGE + 1, time) >= dense), burst.last_seen)
    return start, end


def _slowed(schedd: Schedd, start: int, end: int) -> bool:
    steps = load.steps(schedd, load.busy_seconds, start - UPDATE_INTERVAL)
    before = min((step.rate for step in steps if step.after.heard <= start), default=SLOWED_BY)
    return any(step.rate >= before + SLOWED_BY for step in steps if step.overlap(start, end))


def _queries(sample: AdSample) -> float | None:
    counts = [count for name in COUNTERS if (count := sample.number(name)) is not None]
    return sum(counts) if counts else None


def _counted(view: View, schedd: Schedd) -> Iterator[Finding]:
    """From the command counters, where the log is missing or does not show queries."""
    limits = view.thresholds
    steps = load.steps(schedd, _queries, view.since - PAST // 2)
    calm: list[float] = []
    found: Finding | None = None
    peak = 0.0
    for step in steps:
        usual = sum(calm) / len(calm) * MINUTE if calm else None
        if usual is not None and step.rate * MINUTE >= max(limits["per_minute"], limits["factor"] * usual):
            start, detected = (found.started, found.detected) if found else (step.before.heard, step.after.heard)
            peak = max(peak if found else 0, step.rate * MINUTE)
            found = _finding(schedd, start, detected, step.after.heard, peak, usual)
            found.severity = "warning" if _slowed(schedd, start, step.after.heard) else "info"
            continue
        calm.append(step.rate)
        if found:
            found.ended = found.last_seen
            yield found
            found = None
    if found:
        yield found


def _finding(schedd: Schedd, start: int, detected: int, end: int, rate: float, usual: float | None) -> Finding:
    measured = f"up to {plural(rate, 'query', 'queries')} a minute" + (
        "" if usual is None else f", against {usual:,.0f} before"
    )
    return Finding(
        kind=KIND,
        host=schedd.host,
        subject=schedd.subject,
        started=start,
        detected=detected,
        last_seen=end,
        ended=None,
        severity="info",
        confidence="high",
        summary=f"The schedd was asked {measured}.",
        layer=Layer.LOAD,
        breaks=[Component(schedd.host, schedd.subject)],
        needs=[mount(schedd.host)],
        evidence=[measurement(schedd.host, detected, measured)],
        ruled_out={
            "shared_port_saturated": "the workers at their limit are the schedd's, not the shared port daemon's",
            "schedd_blocked_on_filesystem": "the schedd kept answering",
        },
    )


def blind_spots(view: View) -> Mapping[str, str]:
    for schedd in schedds(view):
        if load.steps(schedd, _queries, view.since):
            return {}
        if (log := schedd.log) and (log[QUERY] or log[QUERY_COMMAND] or (schedd.version or QUIET_FROM) < QUIET_FROM):
            return {}
    return {
        KIND: "Needs SchedLog (from 25.4, SCHEDD_DEBUG = D_COMMAND), or the schedd's own ad now and then: "
        "condor_status -schedd -direct HOST -statistics DC:2 -json."
    }


RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(
        Runbook(
            kind=KIND,
            title="Query storm",
            meaning="Scripts run condor_q in tight loops. The schedd forks a worker for each query; once all are "
            "busy it answers in its main thread, and everything else waits.",
            signs="Several times the usual rate of 'Number of Active Workers' and 'ForkWork: not forking' in SchedLog, "
            "or of the query counters in its ad. D_COMMAND lines, the live probe or, from 25.0, the DIAG_CCS counters "
            "name the user. At a lower "
            "rate: no free worker for a third of the queries or more.",
            look_alikes="The same lines in SharedPortLog are shared_port_saturated. A burst of a few seconds after a "
            "stall is only its backlog.",
            advice=(
                Advice("Find the script: `ps -o user,ppid,etimes,cmd -C condor_q`, or set SCHEDD_DEBUG = D_COMMAND."),
                Advice("Ask its owner to use condor_watch_q, which reads the job event log.", since=(8, 9, 9)),
                Advice("Ask its owner to read the job event log, with condor_wait, or to poll less.", before=(8, 9, 9)),
                Advice("Raise SCHEDD_QUERY_WORKERS only if there are cores and memory to spare."),
            ),
            do_not="Do not restart the schedd: that stops its jobs, and the scripts would go on asking.",
            checked="23.9.6 on real daemons; messages from 7.8 to 25.14 in the source",
            charts=(
                EventChart("Queries given to a worker", QUERY.name, "schedd"),
                EventChart("Queries that found no free worker", FORK_LIMIT.name, "schedd"),
                AdChart("Schedd duty cycle", "Scheduler", "RecentDaemonCoreDutyCycle"),
            ),
        ),
    ),
    triggers=("Scheduler", QUERY, QUERY_COMMAND, FORK_LIMIT),
    attributes={"Scheduler": (*COUNTERS, TIME_BY_USER, "DaemonCoreDutyCycle")},
    thresholds={"per_minute": 120, "factor": 4, "refusals": 20},
    lookback=300,
    every=30,
    blind_spots=blind_spots,
)
