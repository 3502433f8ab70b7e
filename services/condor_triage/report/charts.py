"""Lays an incident's series out on one time axis. Places are percentages, so that a chart fits any width."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, tzinfo
from itertools import groupby
from typing import NamedTuple

import leather

from condor_triage.messages.incident import Chart, Incident, Occurrence

MINUTE, HOUR, DAY = 60, 3600, 86400
TICK_STEPS = (
    MINUTE,
    2 * MINUTE,
    5 * MINUTE,
    10 * MINUTE,
    15 * MINUTE,
    30 * MINUTE,
    HOUR,
    2 * HOUR,
    6 * HOUR,
    12 * HOUR,
)
MAX_TICKS = 6  # as many labels as fit on a phone
LABEL_MARGIN = 5
Point = tuple[float, float | None]


class Span(NamedTuple):
    left: float
    width: float


@dataclass(frozen=True)
class Panel:
    chart: Chart
    peak: float
    top: float
    """The value at the upper edge."""
    lines: list[str]
    area: str
    """SVG paths in a box of 100 by 100."""
    gaps: list[Span]


@dataclass(frozen=True)
class Plot:
    start: int
    end: int
    panels: list[Panel]
    ticks: list[tuple[float, str]]
    shades: list[Span]
    """One for each occurrence."""


class _Scale(leather.Linear):  # type: ignore[misc]
    def project(self, value: float, range_min: float, range_max: float) -> float:
        return round(float(super().project(value, range_min, range_max)), 2)  # the library writes 28 digits


def plot(incident: Incident, zone: tzinfo) -> Plot | None:
    charts = [_counted(it) for it in incident.charts if it.step > 0 and any(v is not None for v in it.values)]
    if not charts:
        return None
    # The axis holds all that was observed and the incident, but not the empty margins around a short recording.
    observed = [
        chart.start + chart.step * edge
        for chart in charts
        for index, value in enumerate(chart.values)
        if value is not None
        for edge in (index, index + 1)
    ]
    last = incident.ended_at or incident.updated_at
    reach = max(chart.start + chart.step * len(chart.values) for chart in charts)
    start = min(*observed, int(incident.started_at.timestamp()))
    end = max(*observed, min(int(last.timestamp()), reach))
    axis = _Axis(start, end)
    spans = [
        axis.span(item.started_at.timestamp(), item.ended_at.timestamp() if item.ended_at else end)
        for item in incident.occurrence_times
        or [Occurrence(started_at=incident.started_at, ended_at=incident.ended_at)]
    ]
    shades = [span._replace(width=max(span.width, 0.4)) for span in spans]
    return Plot(start, end, [_panel(chart, axis) for chart in charts], axis.ticks(zone), shades)


@dataclass(frozen=True)
class _Axis:
    start: int
    end: int

    def place(self, time: float) -> float:
        return round(min(max((time - self.start) / (self.end - self.start), 0), 1) * 100, 2)

    def span(self, since: float, until: float) -> Span:
        return Span(self.place(since), round(self.place(until) - self.place(since), 2))

    def ticks(self, zone: tzinfo) -> list[tuple[float, str]]:
        least = (self.end - self.start) / MAX_TICKS
        step = next((step for step in TICK_STEPS if step >= least), DAY * (int(least // DAY) + 1))
        offset = datetime.fromtimestamp(self.start, zone).utcoffset()
        first = self.start + -(self.start + int(offset.total_seconds() if offset else 0)) % min(step, DAY)
        form = "%b %d" if step >= DAY else "%a %Hh" if step >= 6 * HOUR else "%H:%M"
        ticks = [(self.place(t), datetime.fromtimestamp(t, zone).strftime(form)) for t in range(first, self.end, step)]
        return [tick for tick in ticks if LABEL_MARGIN <= tick[0] <= 100 - LABEL_MARGIN]


def _counted(chart: Chart) -> Chart:
    """As a rate per minute, one event in a step of 8 s would be a peak of 7.5."""
    if chart.unit != "per minute" or chart.step >= MINUTE:
        return chart
    counts = [None if rate is None else round(rate * chart.step / MINUTE) for rate in chart.values]
    return chart.model_copy(update={"unit": f"per {chart.step} s", "values": counts})


def _panel(chart: Chart, axis: _Axis) -> Panel:
    # Each value is level for its whole step, so that a lone sample between two gaps still shows.
    points: list[Point] = []
    gaps = [axis.span(axis.start, chart.start)]
    time = chart.start
    for value, run in groupby(chart.values):
        since, time = time, time + chart.step * len(list(run))
        points += [(axis.place(since), value), (axis.place(time), value)]
        if value is None:
            gaps.append(axis.span(since, time))
    gaps.append(axis.span(time, axis.end))
    known = [value for value in chart.values if value is not None]
    scale = _Scale(min(0, *known), max(0, *known))
    outline = [(points[0][0], 0), *((x, y or 0) for x, y in points), (points[-1][0], 0)]
    lines, (area,) = _paths(points, scale), _paths(outline, scale)
    return Panel(chart, max(known), float(scale.ticks()[-1]), lines, area, [gap for gap in gaps if gap.width])


def _paths(points: Iterable[Point], scale: _Scale) -> list[str]:
    drawn = leather.Line("currentColor").to_svg(100, 100, _Scale(0, 100), scale, leather.Series(list(points)), None)
    return [path.get("d") for path in drawn]
