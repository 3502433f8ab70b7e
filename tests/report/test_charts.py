from datetime import timedelta
from zoneinfo import ZoneInfo

from hypothesis import given
from hypothesis import strategies as st

from condor_triage.messages.incident import Chart
from condor_triage.report.charts import MAX_TICKS, plot
from tests.support.console import BEGAN, incident

UTC = ZoneInfo("UTC")


def test_panels_share_one_axis_with_the_incident_shaded_and_gaps_left_open():
    drawn = plot(incident(ended_at=BEGAN + timedelta(minutes=2)), ZoneInfo("Asia/Kolkata"))
    assert drawn.shades == [(50, 20)]
    assert drawn.ticks[:2] == [(10, "11:36"), (30, "11:38")]
    kills, duty = drawn.panels
    assert (kills.gaps, duty.gaps) == ([], [(50, 30)])
    assert duty.lines == ["M 0.0 90.0 L 50.0 90.0", "M 80.0 1.0 L 90.0 1.0 L 90.0 80.0 L 100.0 80.0"]


def test_an_open_incident_is_shaded_to_the_edge():
    assert plot(incident(), UTC).shades == [(50, 50)]


@given(st.lists(st.none() | st.floats(-1e15, 1e15).map(lambda value: round(value, 3))), st.integers(5, 10**6))
def test_any_series_is_drawn_inside_its_box(values, step):
    drawn = plot(incident(charts=[Chart(title="", start=int(BEGAN.timestamp()), step=step, values=values)]), UTC)
    if all(value is None for value in values):
        assert drawn is None
        return
    numbers = [float(word) for line in drawn.panels[0].lines for word in line.split() if word not in "ML"]
    assert 0 <= min(numbers) <= max(numbers) <= 100
    assert len(drawn.ticks) <= MAX_TICKS


def test_one_event_in_a_short_step_is_a_peak_of_one():
    kills = Chart(title="Kills", unit="per minute", start=int(BEGAN.timestamp()), step=8, values=[0, 7.5, None])
    (panel,) = plot(incident(charts=[kills]), UTC).panels
    assert (panel.peak, panel.chart.unit) == (1, "per 8 s")
