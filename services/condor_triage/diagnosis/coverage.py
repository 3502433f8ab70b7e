"""Says what has been read, and which diagnoses that input could not show."""

from collections.abc import Iterator

from condor_triage.diagnosis import sources
from condor_triage.diagnosis.catalogue import Catalogue
from condor_triage.diagnosis.hosts.changes import changes_of_pool
from condor_triage.diagnosis.hosts.forecasts import forecasts_of_pool
from condor_triage.diagnosis.joins import lives
from condor_triage.diagnosis.signatures.daemons import SERVERS
from condor_triage.diagnosis.spans.probe_runs import blocked_now
from condor_triage.diagnosis.state import State
from condor_triage.diagnosis.timeline.clocks import SourceClock
from condor_triage.diagnosis.timeline.pool import Source
from condor_triage.diagnosis.view import View
from condor_triage.diagnosis.waiting import waiting_jobs
from condor_triage.messages.coverage import BlindSpot, Coverage, LogCoverage, SourceCoverage

MAX_LISTED = 3000  # keeps the record under the bus's limit
MAX_SENTENCES = 20


def coverage_of(state: State, catalogue: Catalogue) -> Coverage:
    timeline = state.timeline
    blind_spots: dict[str, str] = {}
    for rule in catalogue.rules:
        if rule.blind_spots and rule.name not in state.failed_rules:
            blind_spots |= rule.blind_spots(View(timeline, 0, rule.thresholds))
    dropped = dict(state.dropped)
    for name, ledger in state.ledgers.items():
        if ledger.overflow:
            dropped[f"findings of {name} over its cap"] = ledger.overflow
    logs = sorted(timeline.logs.values(), key=lambda log: (log.daemon in ("starter", "startd"), log.host, log.name))
    view = View(timeline, 0, {})
    listed = [_source(view, source) for source in timeline.sources.values()]
    stopped = [stop for stop in lives.still_stopped(view) if stop.daemon in SERVERS]
    return Coverage(
        pool=state.pool,
        at=timeline.now,
        doubts=list(_doubts(state, view, {stop.host for stop in stopped}))[:MAX_SENTENCES] if timeline.ticking else [],
        stopped_by_order=[f"The {stop.subject} on {stop.host} was told to stop." for stop in stopped][:MAX_SENTENCES],
        sources=listed[:MAX_LISTED],
        logs=[
            LogCoverage(
                host=log.host,
                name=log.name,
                daemon=log.daemon,
                lines=log.line_count,
                first=log.first,
                through=log.through,
                last_line=log.last_line,
            )
            for log in logs[:MAX_LISTED]
        ],
        polls=state.polls,
        failed_polls=state.failed_polls,
        first_poll=state.first_poll,
        last_poll=state.last_poll,
        ad_types=sorted(ad_type for ad_type, histories in timeline.ads.items() if histories),
        blind_spots=[BlindSpot(kind=kind, reason=reason) for kind, reason in sorted(blind_spots.items())],
        blocked=blocked_now(timeline.probes, timeline.now)[:MAX_LISTED],
        waiting=waiting_jobs(timeline),
        failed_rules=state.failed_rules,
        dropped=dropped,
        changes=changes_of_pool(view),
        forecasts=forecasts_of_pool(view),
    )


def _source(view: View, source: Source) -> SourceCoverage:
    clocks = view.timeline.clocks
    clock = clocks.get(f"{source.name} {source.host}") or clocks.get(source.name) or SourceClock(source.host)
    return SourceCoverage(
        name=source.name,
        host=source.host,
        heard=source.heard,
        interval=source.interval,
        problem=_problem(view, source),
        clock_offset=clock.own.seconds,
        stamp_offset=clock.stamps.seconds,
        stamp_zone=source.stamp_zone,
    )


def _problem(view: View, source: Source) -> str:
    problem = sources.silence(view, source) or sources.unreadable_logs(view, source) or sources.ended_logs(view, source)
    return f"The {sources.role_of(source)} on {source.host} {problem.text}." if problem else ""


def _doubts(state: State, view: View, stopped: set[str]) -> Iterator[str]:
    """Execute nodes come and go, and the pool is known without their logs."""
    timeline = view.timeline
    current = [source for source in sources.current_sources(view).values() if not view.is_execute_node(source.host)]
    polled = [history for history in timeline.polls.values() if history.daemon == "collector" and history.polls]
    if not (polled or view.logs(*SERVERS)):
        yield "Neither ads nor the logs of an access point or central manager are being read."
    for source in current:
        explained = source.host in stopped and sources.ended_logs(view, source)
        if (problem := _problem(view, source)) and not explained:
            yield problem
        elif sources.is_catching_up(view, source.host):
            yield f"The logs of {source.host} are not yet read up to now."
    answered = max((history.polls[-1].at for history in polled), default=0)
    if timeline.own_denials and timeline.own_denials[-1][0] > answered:
        yield "The collector refuses our login; run `condor-triage check`."
    elif polled and all(history.polls[-1].error for history in polled):
        yield "The collector did not answer the last poll."
    yield from (f"The rule {name} failed and is switched off." for name in state.failed_rules)
