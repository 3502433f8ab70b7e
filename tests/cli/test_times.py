import time
from zoneinfo import ZoneInfo

import pytest

from condor_triage.cli.archive_options import span_of

CHICAGO = ZoneInfo("America/Chicago")


@pytest.mark.parametrize("age", ["90m", "-90m", "1h30m", "1.5 hours ago"])
def test_an_age_is_written_as_the_length_of_a_silence_is(age, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 10_000)
    assert span_of(age, None, CHICAGO).since == 10_000 - 5400


def test_a_date_stands_for_its_whole_day_even_one_of_25_hours():
    span = span_of("2026-11-01", "2026-11-01", CHICAGO)
    assert span.until - span.since == 25 * 3600 - 1
