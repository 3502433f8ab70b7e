import random
from collections import Counter
from itertools import accumulate, pairwise

from hypothesis import given
from hypothesis import strategies as st

from condor_triage.diagnosis.spans.events import QUIET, QUIET_GAPS, spans_at_rate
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


def last_seen_row_by_row(series, span, count, within):
    last = span.detected
    widest = max((b - a for a, b in pairwise(series.between(span.started, last).times)), default=0)
    for time in series.between(last + 1).times:
        if time - last > max(QUIET, min(QUIET_GAPS * widest, within)):
            break
        if series.count(time - within, time) >= count / 2:
            widest, last = max(widest, time - last), time
    return last


def test_a_span_ends_where_reading_every_row_would_end_it():
    chance, spans = random.Random(1), 0
    for _ in range(300):
        gaps = [chance.randrange(most) for most in chance.choices([2, 9, 25, 70, 200], k=8) for _ in range(15)]
        series = series_of([(time, chance.randint(1, 3), "a") for time in accumulate(gaps)])
        count, within = chance.randint(2, 40), chance.choice([30, 60, 300, 3600])
        for span in spans_at_rate(series, count=count, within=within, through=series.times[-1]):
            assert span.last_seen == last_seen_row_by_row(series, span, count, within)
            spans += 1
    assert spans > 300


@given(ROWS, st.integers(0, 2000))
def test_events_are_summed_by_their_second(rows, start):
    expected = Counter(time for time, count, _ in rows for _ in range(count) if time >= start)
    assert series_of(rows).per_second(start) == expected
