import pytest

from tests.support.daemon_lives import (
    HUNG,
    die,
    kinds,
    negotiate,
    span,
)
from tests.support.jobs import NODES, Jobs
from tests.support.story import HOST, START, seconds

BUSY = ("SchedLog", "StartLog")


def work(story, start, end):
    negotiate(story, start, end)
    for log in BUSY:
        story.every(10, start, end, log, "all is well")


def set_back(story, logs, at, step):
    """Story sorts lines by time, so this writes the files itself."""
    story.folder.mkdir()
    for log in logs:
        times = [*range(0, at, 10), *range(at - step, at + 300, 10)]
        stamped = (f"{START + time} all is well\n" for time in times)
        (story.folder / log).write_text("".join(stamped))


@pytest.mark.parametrize("clock", ["clock", "clocked"])
def test_fires_on_the_masters_word_and_explains_the_kills(story, clock):
    work(story, 0, 300)
    story.line(7500, "MasterLog", f"The system {clock} jumped 7200 seconds unexpectedly.  Restarting all daemons")
    for pid, daemon in enumerate(("schedd", "startd", "negotiator")):
        die(story, 7500, daemon, HUNG, pid)
    work(story, 7510, 7700)
    [incident] = story.alarms()
    assert (incident.kind, incident.symptoms, span(incident)) == ("clock_jump", ["daemon_hung"], (240, 7500))


def test_fires_on_a_small_step_back_in_two_logs_and_closes(story):
    set_back(story, BUSY, 600, 100)
    [incident] = story.alarms()
    assert (incident.kind, seconds(incident.ended_at)) == ("clock_jump", 500)


def test_fires_on_minutes_missing_from_every_log(story):
    work(story, 0, 600)
    work(story, 1200, 1500)
    [incident] = story.alarms()
    assert (incident.kind, span(incident)) == ("clock_jump", (540, 1200))


def test_fires_on_a_schedd_whose_clock_leaves_the_collectors(story):
    for at in range(0, 900, 100):
        story.ad(at, "Scheduler", MyCurrentTime=START + at + (400 if at >= 500 else 0))
    [incident] = story.alarms()
    assert (incident.kind, incident.host) == ("clock_jump", HOST)


def test_a_small_step_that_is_over_does_not_explain_a_later_crash_loop(story):
    set_back(story, BUSY, 600, 100)
    for at in range(800, 900, 20):
        die(story, at, "schedd", pid=at)
    assert kinds(story.alarms()) == ["clock_jump", "daemon_crash_loop"]


def test_clocks_that_step_together_are_one_incident(story):
    for host in NODES:
        story.line(1400, "MasterLog", "The system clock jumped 1300 seconds unexpectedly.", host=host)
    [incident] = story.alarms()
    assert (incident.kind, incident.culprits["node"]) == ("clock_jump", sorted(NODES)[:10])


def test_a_crash_in_the_repeated_hours_is_its_own_incident(story):
    story.line(0, "MasterLog", "The system clock jumped -7200 seconds unexpectedly. Restarting all daemons")
    die(story, 3000, "schedd")
    assert kinds(story.alarms()) == ["clock_jump", "daemon_crash_loop"]


@pytest.mark.parametrize(("logs", "step"), [(BUSY[:1], 100), (BUSY, 15), (BUSY, 3600)])
def test_near_miss_a_seam_in_one_log_a_tiny_step_and_daylight_saving(story, logs, step):
    set_back(story, logs, 4000, step)
    assert story.alarms() == []


def test_near_miss_a_clock_that_is_always_wrong_and_one_late_ad(story):
    for at in range(0, 900, 100):
        story.ad(at, "Scheduler", MyCurrentTime=START + at - (300 if at == 500 else 200))
    assert story.alarms() == []


def test_near_miss_a_collector_whose_clock_is_always_ahead_of_sparse_polls(story):
    for at in range(0, 6000, 170):
        story.ad(at, "Collector", LastHeardFrom=START + at + 100)
    story.poll(*range(0, 6000, 300))
    assert story.incidents() == []


@pytest.mark.parametrize(
    ("host", "log", "expected"),
    [("ep77.example.org", "StartLog", ["clock_jump", "execute_nodes_lost"]), (HOST, "SchedLog", ["clock_jump"])],
)
def test_the_access_points_clock_explains_the_loss_of_nodes_and_another_nodes_does_not(story, host, log, expected):
    jumped = "The system clock jumped 1300 seconds unexpectedly.  Restarting all daemons"
    story.line(1400, "MasterLog", jumped, host=host)
    story.line(1400, log, "all is well", host=host)
    jobs = Jobs(story)
    jobs.run([0] * 3, NODES[3:])
    jobs.run([0] * 6, NODES[:3], ends="cut off", after=1400)
    assert sorted(kinds(story.alarms())) == expected
