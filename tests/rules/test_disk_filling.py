import math
import random

import pytest

from condor_triage.diagnosis.engine import Engine
from condor_triage.messages.host_report import Growth, Headroom
from condor_triage.messages.probe import FullDisk, ProbeSample
from tests.support.host_reports import Live, df, dump
from tests.support.story import HOST, START, seconds

GB, SPOOL, HOUR = 2**30, "/var/condor/spool", 3600


def spool(share, resource="space", setting="SPOOL", **more):
    limit = 100 * GB
    free = round(limit * (1 - min(share, 1)))
    return [Headroom(resource=resource, of="/var", limit=limit, free=free, directories={setting: SPOOL}, **more)]


def play(share_at, until, step=60, **more):
    live = Live()
    for at in range(0, until, step):
        live.report(at, headroom=spool(share_at(at), **more))
    return live


def test_fires_on_saved_df_output_with_the_directory_and_the_time_left(story):
    dump(story, 0)
    for minute in range(12):
        df(story, 60 * minute, 20 + 6 * max(minute - 2, 0))
    [incident] = story.alarms()
    assert (incident.kind, incident.culprits["path"], seconds(incident.started_at)) == ("disk_filling", [SPOOL], 120)
    assert "SPOOL (/var/condor/spool)" in incident.summary
    assert "full in 4 min" in incident.summary


def test_fires_ten_minutes_ahead_of_a_fill_that_takes_twenty_and_names_who_grows():
    growing = [Growth(path=f"{SPOOL}/12", owner="carol", amount=4 * GB, seconds=60)]
    live = play(lambda at: 0.1 + 0.9 * max(at - 600, 0) / 1200, 1260, growing=growing)
    first = live.warnings()[0]
    assert seconds(first.updated_at) <= 1200
    assert first.culprits == {"path": [f"{SPOOL}/12", SPOOL], "user": ["carol"]}
    [forecast] = live.engine.coverage().forecasts
    assert forecast.exhausted_at - START == pytest.approx(1800, abs=5)


def test_fires_hours_ahead_of_a_slow_and_uneven_fill():
    noise = random.Random(1)
    live = play(lambda at: 0.7 + 0.3 * at / (40 * HOUR) + noise.uniform(0, 0.004), 34 * HOUR, step=300)
    assert live.told[0].severity == "info"
    assert 26 * HOUR <= seconds(live.warnings()[0].updated_at) <= 30 * HOUR
    assert len({incident.id for incident in live.told}) == 1


def test_fires_for_inodes():
    assert "out of inodes" in play(lambda at: at / 1500, 900, resource="inodes").warnings()[0].summary


def test_the_forecast_becomes_the_fault_and_survives_a_checkpoint():
    live = play(lambda at: at / 900, 900)
    live.engine = Engine.restore(live.engine.checkpoint())
    full = [FullDisk(setting="SPOOL", path=SPOOL, mount="/var", free_bytes=0)]
    for at in range(900, 960, 15):
        live.feed(ProbeSample(pool="pool", source=f"shipper@{HOST}", at=START + at, host=HOST, full_disks=full))
    assert (live.warnings()[0].kind, live.told[-1].kind) == ("disk_filling", "disk_full")
    assert len({incident.id for incident in live.told}) == 1


def test_it_ends_when_the_growth_stops():
    assert play(lambda at: min(at / 1000, 0.8), 1500).told[-1].ended_at


@pytest.mark.parametrize(
    "share_at",
    [lambda at: 0.97, lambda at: 0.2 if at < 900 else 0.9, lambda at: 0.1 + at / 1e6],
    ids=["steady and nearly full", "one large file", "far from full"],
)
def test_near_miss_no_trend_that_ends_at_the_limit(share_at):
    assert play(share_at, HOUR).told == []


@pytest.mark.parametrize(
    "daily", [lambda turn: 0.2 + 0.7 * turn, lambda turn: 0.55 - 0.35 * math.cos(2 * math.pi * turn)]
)
def test_near_miss_a_disk_that_fills_and_empties_every_day_once_it_has_been_seen_to(daily):
    live = play(lambda at: daily(at % 86400 / 86400), 4 * 86400, step=900)
    assert [incident for incident in live.warnings() if seconds(incident.updated_at) > 30 * HOUR] == []


def test_fires_when_a_daily_cycle_passes_its_usual_peak():
    live = play(lambda at: 0.1 + 0.4 * (at / 86400 if at < 86400 else (at - 86400) / 43200), 50 * HOUR, step=900)
    assert 36 * HOUR < seconds(live.warnings()[0].updated_at) < 46 * HOUR


def test_near_miss_jobs_use_half_of_execute_and_a_disk_that_is_not_htcondors(story):
    assert play(lambda at: min(at / 600, 0.6), 900, setting="EXECUTE").warnings() == []
    dump(story, 0)
    for minute in range(9):
        df(story, 60 * minute, 10 * minute, "/data")
    assert story.alarms() == []


def test_saved_df_output_shows_a_disk_that_is_already_full(story):
    dump(story, 0)
    df(story, 10, 100)
    assert [(incident.kind, incident.culprits) for incident in story.alarms()] == [("disk_full", {"path": [SPOOL]})]
