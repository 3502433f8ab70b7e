import pytest

from tests.support.daemon_lives import (
    negotiate,
    span,
    stop,
    time_passes,
)
from tests.support.story import START, seconds


def test_fires_on_missing_cycles_and_closes(story):
    negotiate(story, 0, 601)
    negotiate(story, 1200, 1400)
    [incident] = story.alarms()
    assert (incident.kind, span(incident)) == ("negotiator_stalled", (600, 1200))
    assert seconds(incident.detected_at) == 780


def test_fires_while_it_lasts_if_the_collector_misses_it_too(story):
    negotiate(story, 0, 601)
    story.line(660, "NegotiatorLog", "---------- Started Negotiation Cycle ----------")
    story.every(30, 0, 1500, "CollectorLog", "Got QUERY_SCHEDD_ADS")
    [incident] = story.alarms()
    assert span(incident) == (660, None)
    assert "mid-cycle" in incident.summary


def test_fires_from_a_stale_ad(story):
    for at in (0, 300, 600, 900, 1800):
        story.ad(at, "Negotiator")
    for at in range(0, 1900, 60):
        story.ad(at, "Scheduler", TotalIdleJobs=40)
    [incident] = story.alarms()
    assert (incident.kind, incident.severity, span(incident)) == ("negotiator_stalled", "critical", (900, 1800))


def test_fires_on_a_negotiator_left_off_while_jobs_wait(story):
    negotiate(story, 0, 601)
    stop(story, 600, "negotiator", down=None)
    for at in range(0, 1500, 60):
        story.ad(at, "Scheduler", TotalIdleJobs=40)
        story.line(at, "CollectorLog", "Got QUERY_SCHEDD_ADS")
    [incident] = story.alarms()
    assert "told to stop" in incident.summary


def test_near_miss_a_hand_over_to_another_central_manager(story):
    negotiate(story, 0, 601)
    stop(story, 600, "negotiator", down=None)
    negotiate(story, 630, 3000, host="cm2.example.org")
    for at in range(0, 3000, 60):
        story.ad(at, "Scheduler", TotalIdleJobs=40)
        story.line(at, "CollectorLog", "Got QUERY_SCHEDD_ADS")
    assert story.alarms() == []


def test_near_miss_a_log_that_merely_ends(story):
    negotiate(story, 0, 601)
    time_passes(story, 3000)
    assert story.alarms() == []
    story.every(60, 660, 3000, "CollectorLog", "Got QUERY_STARTD_PVT_ADS")
    assert story.incidents() == []


def test_near_miss_a_long_interval_after_a_busy_hour(story):
    story.line(0, "NegotiatorLog", "NEGOTIATOR_INTERVAL = 300 sec")
    negotiate(story, 0, 3600, 20)
    negotiate(story, 3880, 6000, 300)
    assert story.incidents() == []


def test_near_miss_daylight_saving_read_in_the_wrong_zone(story):
    negotiate(story, 10, 3600)
    negotiate(story, 7210, 9000)
    assert story.alarms() == []


def test_near_miss_a_pool_without_a_negotiator(story):
    story.every(300, 0, 3600, "SchedLog", "Can't find address for negotiator")
    for at in range(0, 3600, 300):
        story.ad(at, "Scheduler", TotalIdleJobs=40)
    assert story.alarms() == []


@pytest.mark.parametrize("others_write", [False, True])
def test_a_silence_that_no_other_log_witnesses_may_be_a_clock_jump(story, others_write):
    negotiate(story, 0, 600)
    negotiate(story, 1200, 1500)
    if others_write:
        story.every(100, 0, 1500, "MasterLog", "all is well")
    [incident] = story.alarms()
    assert (incident.kind, "clock_jump" in incident.alternatives) == ("negotiator_stalled", not others_write)


def test_near_miss_ads_out_of_turn_after_restarts_do_not_shorten_the_interval(story):
    for at, started in ((0, 0), (75, 75), (215, 215), (515, 215), (815, 215)):
        story.ad(at, "Negotiator", DaemonStartTime=START + started)
    story.poll(*range(0, 1100, 30))
    assert story.incidents() == []
