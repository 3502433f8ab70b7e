"""Scripts query a schedd faster than its workers can answer."""

from collections import Counter
from collections.abc import Iterator, Mapping

from condor_triage.diagnosis.evidence import duration, lines, measurement, plural, user_name, worst
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins.excerpts import is_excerpt_of, needed
from condor_triage.diagnosis.rule import Consequence, Rule
from condor_triage.diagnosis.runbook import AdChart, Advice, EventChart, Runbook, parse_version
from condor_triage.diagnosis.schedd import load
from condor_triage.diagnosis.schedd.subjects import Schedd, schedds
from condor_triage.diagnosis.signatures.daemons import VERSION
from condor_triage.diagnosis.signatures.peers import FORK_LIMIT, QUERY
from condor_triage.diagnosis.spans.episodes import Episode, episodes
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.timeline.series import Series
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
QUIET_FROM = (25, 4, 0)
SHORTEST = 20
"""Queries that piled up during a stall are all answered within seconds."""
PAST = 3600
GUESSES = ("schedd_blocked_on_filesystem", "slow_spool_disk")


def find(view: View) -> Iterator[Finding]:
    for schedd in schedds(view):
        logged = list(_logged(view, schedd, schedd.log)) if schedd.log else []
        if schedd.log:
            crowded = _crowded(view, schedd, schedd.log)
            logged += [found for found in crowded if not any(found.overlaps(known, 300) for known in logged)]
        yield from logged
        yield from (found for found in _counted(view, schedd) if not any(found.overlaps(known, 60) for known in logged))


def _logged(view: View, schedd: Schedd, log: Log) -> Iterator[Finding]:
    limits = view.thresholds
    sources = max((QUERY, FORK_LIMIT), (QUERY_COMMAND,), key=lambda names: _count(log, names, view.since, log.through))
    if _count(log, sources, view.since, log.through) < limits["per_minute"]:
        return
    before = view.frozen_at(schedd.host, view.since)
    usual = sum(log.usual_per_hour(source, before) or 0 for source in sources) / 60
    queries = Series()
    for source in sources:
        found = log[source].between(view.since)
        queries.merge(Series(found.times, found.counts))
    threshold = max(limits["per_minute"], limits["factor"] * usual)
    for burst in episodes(queries, count=threshold, within=60, through=log.through):
        start, end = _busy_part(burst, threshold)
        if end - start < SHORTEST or len(set(burst.events.times)) < SHORTEST // 2:
            continue
        rate = queries.count(start, end) * 60 / (end - start + 1)
        known_from = max(log.first or start, start - PAST, view.timeline.trimmed.get(QUERY.name, 0))
        recent = (
            _count(log, sources, known_from, start - 1) * 60 / (start - known_from)
            if start - known_from >= 60
            else None
        )
        refused = log[FORK_LIMIT].between(start, end)
        crowded = refused.total() >= limits["refusals"]
        if recent is not None and rate < limits["factor"] * recent and not view.was_open(schedd.host, schedd.subject):
            continue
        if recent is None and not usual and refused.total() < max(limits["refusals"], queries.count(start, end) / 10):
            continue  # with no past to compare with, a high rate may be this schedd's daily life
        storm = _finding(schedd, start, max(burst.detected, start + SHORTEST), end, rate, usual or recent)
        storm.ended = end if burst.ended is not None or log.through - end >= 60 else None
        served = log[QUERY].between(start, end)
        parallel = served.where("workers", lambda workers: int(workers) >= 2).total() >= max(served.total() / 2, 1)
        if crowded or parallel or _slowed(schedd, start, end):
            storm.severity = "warning"
        if crowded:
            storm.summary += f" Its workers were all busy for {plural(refused.total(), 'query', 'queries')}."
        storm.evidence += lines(log, refused) + lines(log, log.events(*sources[:1], start=start, end=end))
        commands = log[QUERY_COMMAND].between(start, end)
        users: Counter[str] = Counter()
        for user, count in commands.tally("user").items():
            users[user_name(user)] += count * (not user.startswith("unauthenticated@"))
        storm.culprits = {"user": worst(users), "peer": worst(commands.tally("peer"))}
        yield storm


def _crowded(view: View, schedd: Schedd, log: Log) -> Iterator[Finding]:
    """Queries of a large queue take so long that a modest rate keeps every worker busy."""
    refusals = log[FORK_LIMIT].between(view.since)
    if not refusals:
        return
    usual = (log.usual_per_hour(FORK_LIMIT, view.frozen_at(schedd.host, view.since)) or 0) / 12
    excerpt = is_excerpt_of(view, log, refusals)
    count = max(needed(view, log, refusals, view.thresholds["refusals"]), view.thresholds["factor"] * usual)
    for burst in episodes(refusals, count=count, within=300, through=log.through):
        start, end, refused = burst.started, burst.last_seen, burst.events.total()
        lasting = len(set(burst.events.times)) >= (3 if excerpt else SHORTEST)
        if lasting and refused >= log[QUERY].count(start, end) / 2:
            storm = _finding(schedd, start, burst.detected, end, 0, None)
            storm.ended, storm.severity, storm.confidence = burst.ended, "warning", "medium"
            storm.summary = (
                f"The schedd's query workers were all busy for {plural(refused, 'query', 'queries')} in "
                f"{duration(end - start)}, so it answered them in its main thread."
            )
            storm.evidence, storm.facts = lines(log, burst.events, 2), {"rate": "modest"}
            yield storm


def _count(log: Log, sources: tuple[Signature, ...], start: int, end: int) -> int:
    return sum(log[source].count(start, end) for source in sources)


def _busy_part(burst: Episode, per_minute: float) -> tuple[int, int]:
    """Without the ordinary queries at its edges."""
    events, dense = burst.events, per_minute / 12
    start = next((time for time in events.times if events.count(time, time + 9) >= dense), burst.started)
    end = next((time for time in events.times[::-1] if events.count(time - 9, time) >= dense), burst.last_seen)
    return start, end


def _slowed(schedd: Schedd, start: int, end: int) -> bool:
    steps = load.busy_steps(schedd.samples(start - 300))
    before = min((step.rate for step in steps if step.after.heard <= start), default=0.25)
    return any(step.rate >= before + 0.25 for step in steps if step.overlap(start, end))


def _counted(view: View, schedd: Schedd) -> Iterator[Finding]:
    """From the command counters, where the log is missing or does not show queries."""
    if schedd.ads is None or COUNTERS[0] not in schedd.ads.samples[-1].attributes:
        return
    limits = view.thresholds
    steps = load.steps(schedd.samples(view.since - PAST // 2), *COUNTERS)
    calm: list[float] = []
    found: Finding | None = None
    for step in steps:
        usual = sum(calm) / len(calm) * 60 if calm else None
        if usual is not None and step.rate * 60 >= max(limits["per_minute"], limits["factor"] * usual):
            start, detected = (found.started, found.detected) if found else (step.before.heard, step.after.heard)
            found = _finding(schedd, start, detected, step.after.heard, step.rate * 60, usual)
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
    measured = f"{plural(rate, 'query', 'queries')} a minute" + (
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
        evidence=[measurement(schedd.host, detected, measured)],
        ruled_out={
            "shared_port_saturated": "the workers at their limit are the schedd's, not the shared port daemon's",
            "schedd_blocked_on_filesystem": "the schedd kept answering",
        },
    )


def blind_spots(view: View) -> Mapping[str, str]:
    for schedd in schedds(view):
        if schedd.ads and COUNTERS[0] in schedd.ads.samples[-1].attributes:
            return {}
        if log := schedd.log:
            version = parse_version("".join(log[VERSION].column("value")[-1:]))
            if log[QUERY] or log[QUERY_COMMAND] or (version and version < QUIET_FROM):
                return {}
    return {KIND: "Needs SchedLog (from 25.4, SCHEDD_DEBUG = D_COMMAND), or ads with STATISTICS_TO_PUBLISH = DC:2."}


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
            "or of the query counters in its ad. D_COMMAND lines or the live probe name the user. At a lower "
            "rate: no free worker for a third of the queries or more.",
            look_alikes="The same lines in SharedPortLog are shared_port_saturated. A burst of a few seconds after a "
            "stall is only its backlog.",
            advice=(
                Advice("Find the script: `ps -o user,ppid,etimes,cmd -C condor_q`, or set SCHEDD_DEBUG = D_COMMAND."),
                Advice("Ask its owner to use condor_watch_q, which reads the job event log.", since=(8, 9, 9)),
                Advice("Ask its owner to read the job event log, with condor_wait, or to poll less.", before=(8, 9, 9)),
                Advice("Raise SCHEDD_QUERY_WORKERS only if there are cores and memory to spare."),
            ),
            checked="23.9.6 on real daemons; messages from 7.8 to 25.14 in the source",
            charts=(
                EventChart("Queries given to a worker", QUERY.name, "schedd"),
                EventChart("Queries that found no free worker", FORK_LIMIT.name, "schedd"),
                AdChart("Schedd duty cycle", "Scheduler", "RecentDaemonCoreDutyCycle"),
            ),
        ),
    ),
    triggers=("Scheduler", QUERY, QUERY_COMMAND, FORK_LIMIT),
    attributes={"Scheduler": (*COUNTERS, "DaemonCoreDutyCycle")},
    thresholds={"per_minute": 120, "factor": 4, "refusals": 20},
    lookback=300,
    every=30,
    consequences=(
        Consequence(KIND, "schedd_overloaded", lead=330, lag=330),
        Consequence("mass_job_state_change", KIND, lag=330, when=lambda _, storm: "rate" in storm.facts),
        # Forking and writing answers keeps a schedd busy without much CPU, which also fits a slow disk.
        *(
            Consequence(KIND, kind, lead=330, lag=330, when=lambda _, guess: guess.confidence == "low")
            for kind in GUESSES
        ),
        *(Consequence(kind, KIND, lead=0, when=lambda stall, _: stall.confidence != "low") for kind in GUESSES),
    ),
    blind_spots=blind_spots,
)
