"""Draws the series behind an incident from the timeline, so that the incident alone is enough to show it."""

from collections.abc import Iterable

from condor_triage.diagnosis.runbook import AdChart, EventChart
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.timers import AD_DELAY
from condor_triage.diagnosis.view import View
from condor_triage.messages.incident import Chart

POINTS = 90
MARGIN = 300
MAX_CHARTS = 6


def draw(specs: Iterable[EventChart | AdChart], view: View, host: str, started: int, until: int) -> list[Chart]:
    margin = max(MARGIN, (until - started) // 3)
    step = max(5, -(-(until - started + 2 * margin) // POINTS))
    times = range((started - margin) // step * step, until + margin, step)
    charts = []
    for spec in dict.fromkeys(specs):
        if isinstance(spec, EventChart):
            unit, values = "per minute", _rates(spec, view, host, times)
        else:
            unit, values = spec.unit, _levels(spec, view, host, times)
        if any(values):
            charts.append(Chart(title=spec.title, unit=unit, start=times.start, step=step, values=values))
    return charts[:MAX_CHARTS]


def _rates(spec: EventChart, view: View, host: str, times: range) -> list[float | None]:
    def logs_on(host: str | None) -> list[Log]:
        return [log for log in view.logs(*filter(None, [spec.daemon]), host=host) if log[spec.signature]]

    if spec.signature not in view.timeline.latest:
        return []
    logs = logs_on(host) or logs_on(None)
    forgotten = view.timeline.trimmed.get(spec.signature, 0)
    values: list[float | None] = []
    for time in times:
        count = sum(log[spec.signature].count(time, time + times.step - 1) for log in logs)
        known = count or (time > forgotten and any(log.covers(time, time + times.step - 1) for log in logs))
        values.append(round(count * 60 / times.step, 1) if known else None)
    return values


def _levels(spec: AdChart, view: View, host: str, times: range) -> list[float | None]:
    histories = view.ads(spec.ad_type, host) or view.ads(spec.ad_type)
    if len(histories) != 1:
        return []
    samples, numbers = histories[0].between(times.start, times.stop), histories[0].numbers(spec.attribute, times.start)
    last_of_point = {
        ((sample.heard - times.start) // times.step, sample.direct): (sample, value)
        for sample, value in zip(samples, numbers, strict=False)
        if value is not None
    }
    values: list[float | None] = [None] * len(times)
    for sample, value in sorted(last_of_point.values(), key=lambda point: point[0].heard):
        valid_until = min(sample.last_served + times.step, sample.heard + AD_DELAY)
        first = max((sample.heard - times.start) // times.step, 0)
        last = max(first, min((valid_until - times.start) // times.step + 1, len(times)))
        values[first:last] = [round(value, 3)] * (last - first)
    return values
