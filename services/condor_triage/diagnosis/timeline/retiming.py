"""Mends a timeline once a clock has turned out to be wrong."""

from bisect import bisect_right
from collections.abc import Callable
from operator import attrgetter

from condor_triage.diagnosis.timeline.clocks import MAX_STEPS, SourceClock
from condor_triage.diagnosis.timeline.pool import CLOCK_SET, Timeline
from condor_triage.diagnosis.timeline.series import END_OF_TIME

_at = attrgetter("at")


def add_step(timeline: Timeline, clock: SourceClock, at: int, moved: int) -> None:
    clock.steps = [*clock.steps, (at, moved)][-MAX_STEPS:]
    timeline.note_change(at)
    timeline.note_trigger(CLOCK_SET, at)


def has_lines_after(timeline: Timeline, host: str, time: int) -> bool:
    series = (series for log in timeline.logs_by_host.get(host, ()) for series in log.series.values())
    return any(each and each.times[-1] > time for each in series)


def retime(timeline: Timeline, host: str, true_time: Callable[[int], int], with_probes: bool) -> None:
    """Moves a host's events. A probe's samples are dropped instead: the next one tells all that still holds."""
    timeline.lives.hosts.pop(host, None)
    timeline.runs.tables.pop(host, None)
    if with_probes:
        timeline.probes.pop(host, None)
    timeline.hosts.by_name.pop(host, None)
    for log in timeline.logs_by_host.get(host, ()):
        timeline.note_change(log.first or END_OF_TIME)
        log.retime(true_time)
        timeline.runs.expect(log, log.series, 0)
        timeline.note_change(log.first or END_OF_TIME)
        for name, series in log.series.items():
            if series:
                timeline.note_trigger(name, series.times[-1])


def drop_future(timeline: Timeline, after: int) -> None:
    """Of what our own clocks date. Log lines have their daemons' stamps, and stay."""
    now = timeline.now
    for log in timeline.logs.values():
        if max(log.through, log.touched, log.known_since, log.grew) > after:
            log.through, log.touched = min(log.through, now), min(log.touched, now)
            log.known_since, log.grew = min(log.known_since, now), min(log.grew, now)
    for source in timeline.sources.values():
        source.blind_since = source.blind_since and min(source.blind_since, now)
    for histories in timeline.ads.values():
        for key in [key for key, history in histories.items() if not history.drop_future(after, now)]:
            del histories[key]
    for history in timeline.polls.values():
        del history.polls[bisect_right(history.polls, after, key=_at) :]
    timeline.polls = {key: history for key, history in timeline.polls.items() if history.polls}
    timeline.probes = {
        host: kept
        for host, samples in timeline.probes.items()
        if (kept := samples[: bisect_right(samples, after, key=_at)])
    }
    timeline.queues = {
        name: queue for name, queue in timeline.queues.items() if not queue.looks or queue.looks[-1].at <= after
    }
    timeline.hosts.by_name = {name: host for name, host in timeline.hosts.by_name.items() if host.reported <= after}
    timeline.own_denials = [denial for denial in timeline.own_denials if denial[0] <= after]
    timeline.nodes.drop_future(after, now)
    timeline.latest = {name: now if time > after else time for name, time in timeline.latest.items()}
    timeline.trimmed = {name: now if time > after else time for name, time in timeline.trimmed.items()}
