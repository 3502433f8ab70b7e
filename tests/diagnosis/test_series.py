from collections import Counter
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from condor_triage.diagnosis.spans.events import spans_at_rate
from condor_triage.diagnosis.timeline.series import Series

ROWS = st.lists(st.tuples(st.integers(0, 2000), st.integers(1, 5), st.sampled_from("abc")), max_size=40)


def series_of(rows):
    times, counts, users = zip(*sorted(rows), strict=True) if rows else ((), (), ())
    return Series(list(times), list(counts), {"user": list(users)})


@given(st.lists(ROWS, max_size=5))
def test_merging_keeps_every_row_whole_and_in_time_order(parts):
    merged = Series()
    for part in parts:
        merged.merge(series_of(part))
    assert merged.times == sorted(merged.times)
    kept = Counter(zip(merged.times, merged.counts, merged.column("user"), strict=True))
    assert kept == Counter(row for part in parts for row in part)


@given(ROWS, st.integers(1, 20), st.integers(1, 600))
def test_spans_exist_exactly_when_a_window_is_full_and_never_overlap(rows, count, within):
    series = series_of(rows)
    found = list(spans_at_rate(series, count=count, within=within, through=10_000))
    assert bool(found) == any(series.count(time - within, time) >= count for time in series.times)
    assert all(item.started <= item.detected <= item.last_seen == item.ended for item in found)
    assert all(earlier.last_seen < later.started for earlier, later in pairwise(found))
