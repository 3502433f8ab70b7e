"""What the rules that warn ahead have in common."""

from collections.abc import Iterator

from condor_triage.diagnosis.causes import Layer
from condor_triage.diagnosis.evidence import duration, measurement
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.hosts.gauge import Gauge, SteadyGrowth
from condor_triage.diagnosis.hosts.history import HostHistory
from condor_triage.diagnosis.view import View
from condor_triage.messages.host_report import Forecast, Resource

MAX_LISTED = 500
LEVELLED_OFF = 0.4
"""Growth that stopped with this share still free was, in hindsight, no threat."""


def gauges(view: View, *resources: Resource) -> Iterator[tuple[HostHistory, Gauge]]:
    for _, host in sorted(view.timeline.hosts.by_name.items()):
        yield from ((host, gauge) for gauge in host.gauges.values() if gauge.headroom.resource in resources)


def forecasts_of_pool(view: View) -> list[Forecast]:
    """The nearest first."""
    found = [
        Forecast(host=host.name, exhausted_at=climb.last_seen + climb.seconds_left, **climb.headroom.model_dump())
        for host, gauge in gauges(view, "space", "inodes", "memory", "descriptors")
        for climb in gauge.climbs[-1:]
        if climb.ended is None
    ]
    return sorted(found, key=lambda forecast: forecast.exhausted_at)[:MAX_LISTED]


def amount(count: float, resource: Resource) -> str:
    if resource in ("inodes", "descriptors"):
        return f"{count:,.0f}"
    power = min(max(int(count).bit_length() - 1, 0) // 10, 4)
    return f"{count / 1024**power:.{3 if count < 999.5 * 1024**power else 4}g} {('B', 'kB', 'MB', 'GB', 'TB')[power]}"


def outlook(climb: SteadyGrowth) -> str:
    """Such as `in 2 min: 28 MB of 128 MB are left, and 13 MB go each minute`."""
    headroom = climb.headroom
    period, unit = (60, "minute") if climb.seconds_left < 7200 else (3600, "hour")
    return (
        f"in {duration(climb.seconds_left)}: {amount(headroom.free, headroom.resource)} of "
        f"{amount(headroom.limit, headroom.resource)} are left, and {amount(climb.rate * period, headroom.resource)} "
        f"go each {unit}"
    )


def forecast(kind: str, host: str, subject: str, gauge: Gauge, climb: SteadyGrowth, summary: str) -> Finding:
    headroom, first = climb.headroom, climb.first
    used = headroom.limit - headroom.free
    levelled = climb.ended is not None and headroom.free >= LEVELLED_OFF * headroom.limit
    # It came back by itself and went again, so that was the first turn of a cycle and no clean-up.
    cycled = climb.emptied is not None and gauge.rose_again(climb)
    measured = (
        f"The {headroom.resource} of {headroom.of} went from {amount(first.used, headroom.resource)} in use "
        f"to {amount(used, headroom.resource)} ({used / headroom.limit:.0%}) in {duration(climb.last_seen - first.at)}."
    )
    return Finding(
        kind=kind,
        host=host,
        subject=subject,
        origin=f"{headroom.resource} {headroom.of}",
        started=first.at,
        detected=climb.near_since or climb.detected,
        last_seen=climb.last_seen,
        ended=climb.ended,
        severity="info" if climb.near_since is None or levelled or cycled else "warning",
        confidence="medium",
        summary=summary if climb.ended is None else f"{summary} It has since stopped.",
        layer=Layer.FORECAST,
        evidence=[measurement(host, climb.last_seen, measured, climb.path)],
    )
