from tests.support.daemon_lives import (
    HUNG,
    die,
    kinds,
    negotiate,
    span,
    spawn,
    time_passes,
)
from tests.support.story import HOST, seconds


def test_fires_from_the_start_of_the_silence_and_closes(story):
    story.every(30, 0, 601, "StartLog", "slot1: State change: benchmarks completed")
    die(story, 3600, "startd", HUNG)
    time_passes(story, 3800)
    [incident] = story.alarms()
    assert (incident.kind, incident.subject, span(incident)) == ("daemon_hung", "startd", (600, 3610))
    assert seconds(incident.detected_at) == 3600


def test_fires_on_a_daemon_that_outlives_the_kill(story):
    spawn(story, 0, "schedd", 81)
    story.every(60, 3600, 3900, "MasterLog", "ERROR: Child pid 81 appears hung! Killing it hard.")
    [incident] = story.alarms()
    assert (incident.subject, incident.ended_at) == ("schedd", None)
    assert "stuck in the kernel" in incident.summary


def test_fires_on_several_starters(story):
    story.every(200, 0, 800, "StartLog", "ERROR: Child pid 70{n} appears hung! Killing it hard.")
    [incident] = story.alarms()
    assert incident.culprits == {"daemon": ["starter"], "node": [HOST]}


def test_fires_on_a_master_that_takes_no_keep_alives(story):
    failed = "ChildAliveMsg: failed to send DC_CHILDALIVE to parent daemon at <192.0.2.1:9618> (try {n} of 3): timeout"
    for log in ("SchedLog", "StartLog"):
        story.every(65, 0, 195, log, failed)
    [incident] = story.alarms()
    assert (incident.kind, incident.subject) == ("daemon_hung", "master")


def test_a_stalled_negotiator_that_is_killed_is_one_incident(story):
    negotiate(story, 0, 601)
    story.every(60, 600, 3600, "CollectorLog", "Got QUERY_STARTD_ADS")
    die(story, 3600, "negotiator", HUNG)
    story.banner(3610, "NegotiatorLog", "negotiator")
    negotiate(story, 3610, 3800)
    [incident] = story.alarms()
    assert (incident.kind, incident.symptoms) == ("daemon_hung", ["negotiator_stalled"])


def test_daemons_killed_together_are_one_incident(story):
    for pid, daemon in enumerate(("schedd", "startd", "collector")):
        die(story, 3600, daemon, HUNG, pid)
    assert kinds(story.alarms()) == ["daemon_hung"]


def test_near_miss_one_starter_killed_at_each_scan(story):
    story.every(60, 0, 600, "StartLog", "ERROR: Child pid 700 appears hung! Killing it hard.")
    assert story.alarms() == []


def test_near_miss_an_idle_daemon(story):
    story.banner(0, "StartLog", "startd")
    time_passes(story, 8000)
    assert story.incidents() == []
