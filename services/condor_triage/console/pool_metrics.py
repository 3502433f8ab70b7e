"""The pools' state and incidents as gauges. No label holds a user's name, and each has a bounded set of values."""

import heapq
import re
from collections import Counter
from collections.abc import Collection, Iterator
from datetime import UTC, datetime, timedelta

from condor_triage.messages.coverage import Coverage
from condor_triage.oncall.pool_status import HEALTH_WORDS, is_current
from condor_triage.oncall.view import View
from condor_triage.runtime.stage import Labels

RECENT = timedelta(minutes=2)
"""Longer than a scrape's interval, so that an incident of one instant is seen too."""
DAY = timedelta(days=1)
MAX_SERIES = 20
"""Of one pool, for a metric with a host among its labels: the worst."""
IN_A_HOME = re.compile(r"(/(?:home|homes|u|user|users)(?:/.)?/)[^/]+", re.IGNORECASE)
Sample = tuple[str, dict[str, str], float]


def pool_gauges(view: View, now: float) -> dict[tuple[str, Labels], float]:
    samples = [*_states(view), *(_incidents(view, datetime.fromtimestamp(now, UTC)) if view.caught_up else [])]
    for pool, brief in view.brief_coverage.copy().items():
        if is_current(brief.coverage, now):
            samples += [
                (name, {"pool": pool, **labels}, value) for name, labels, value in _figures(brief.coverage, now)
            ]
    return {(name, tuple(sorted(labels.items()))): value for name, labels, value in samples}


def _states(view: View) -> Iterator[Sample]:
    for status in view.pools():
        for state in HEALTH_WORDS:
            yield "pool_state", {"pool": status.pool, "state": state}, state == status.health


def _incidents(view: View, now: datetime) -> Iterator[Sample]:
    recently, yesterday = now - RECENT, now - DAY
    of_the_day = [item for item in view.incidents.outlines() if not item.ended_at or item.ended_at > yesterday]
    for name, incidents in {
        "pool_open_incidents": (item for item in of_the_day if not item.ended_at),
        "pool_recent_incidents": (item for item in of_the_day if not item.ended_at or item.ended_at > recently),
        "pool_incidents_last_day": of_the_day,
    }.items():
        for (pool, kind, severity), count in Counter((it.pool, it.kind, it.severity) for it in incidents).items():
            yield name, {"pool": pool, "kind": kind, "severity": severity}, count


def _figures(coverage: Coverage, now: float) -> Iterator[Sample]:
    waiting: Counter[str] = Counter()
    for row in coverage.waiting:
        waiting[row.verdict] += row.jobs
    yield from (("waiting_jobs", {"verdict": verdict}, jobs) for verdict, jobs in waiting.items())
    blocked: Counter[tuple[str, str, str, str]] = Counter()
    for wait in coverage.blocked:
        blocked[wait.host, wait.daemon, _without_users(wait.mount, wait.users), wait.server] += wait.count
    for (host, daemon, mount, server), count in blocked.most_common(MAX_SERIES):
        yield "blocked_processes", {"host": host, "daemon": daemon, "mount": mount, "server": server}, count
    for forecast in heapq.nsmallest(MAX_SERIES, coverage.forecasts, key=lambda forecast: forecast.exhausted_at):
        labels = {"host": forecast.host, "resource": forecast.resource, "of": _without_users(forecast.of)}
        yield "seconds_until_full", labels, max(forecast.exhausted_at - now, 0)
    offsets = {source.host: source.clock_offset + source.stamp_offset for source in coverage.sources}
    for host, offset in heapq.nlargest(MAX_SERIES, offsets.items(), key=lambda item: abs(item[1])):
        yield "clock_offset_seconds", {"host": host}, offset


def _without_users(mount: str, users: Collection[str] = ()) -> str:
    """An automounter mounts each user's directory by itself."""
    return "/".join("USER" if part in users else part for part in IN_A_HOME.sub(r"\1USER", mount).split("/"))
