from zoneinfo import ZoneInfo

import pytest

from condor_triage.config.settings import Settings
from tests.analyze.inputs import analysis, copy, restamp
from tests.support import recordings
from tests.support.story import START

FORM = "%m/%d/%y %H:%M:%S"


@pytest.mark.parametrize(("zone", "offset"), [("America/Chicago", "UTC-06:00"), ("Asia/Kolkata", "UTC+05:30")])
def test_the_ads_name_the_offset(tmp_path, zone, offset):
    folder = copy(tmp_path / "input")
    restamp(folder, FORM, ZoneInfo(zone))
    assert f"stamped in {offset}, not in UTC" in analysis(folder).warnings[0]
    assert analysis(folder, timezone=zone).warnings == []


def test_a_zone_that_nobody_asked_for_gives_way_to_the_ads(monkeypatch):
    folder = recordings.inputs("daemon_crash_loop")
    right = analysis(folder)
    monkeypatch.setattr(Settings, "zone", lambda _: ZoneInfo("Europe/Berlin"))
    result = analysis(folder, timezone="")
    assert "stamped in UTC, not in Europe/Berlin. They were read so" in result.warnings[0]
    assert (result.timezone, result.incidents) == ("UTC", right.incidents)


def test_logs_that_share_no_moment_with_the_ads_but_miss_them_by_hours():
    folder = recordings.inputs("daemon_crash_loop")
    [warning] = analysis(folder / "ads", folder / "log" / "CollectorLog", timezone="Asia/Tokyo").warnings
    assert "before the first ads" in warning
    assert "--timezone" in warning


def test_hosts_in_different_zones(story):
    for host, ahead in (("ap1.example.org", 0), ("ap2.example.org", 3600)):
        story.banner(ahead, "SchedLog", "schedd", host=host)
        story.ad(10, "Scheduler", host=host, DaemonStartTime=START)
    assert "hosts differ in zone: ap2.example.org stamps in UTC+01:00" in story.analysis().warnings[0]
