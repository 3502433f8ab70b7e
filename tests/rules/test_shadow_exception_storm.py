import pytest

from tests.support.jobs import SCHED, SHADOW, Jobs
from tests.support.story import seconds

KIND = "shadow_exception_storm"


@pytest.mark.parametrize(
    ("ends", "logs", "reason"),
    [
        ("excepts", (SCHED, SHADOW), "no image"),
        ("excepts", (SHADOW,), "no image"),
        ("excepts", (SCHED,), "ShadowLog has the reason"),
        ("no starter", (SCHED, SHADOW), "the starter died"),
        ("crashes", (SCHED, SHADOW), "signal 11"),
    ],
)
def test_fires_counts_each_shadow_once_and_closes(story, ends, logs, reason):
    jobs = Jobs(story, logs)
    jobs.run(range(0, 900, 30))
    jobs.run(range(300, 420, 3), ends=ends)
    [incident] = story.alarms()
    assert (incident.kind, seconds(incident.started_at), seconds(incident.ended_at)) == (KIND, 301, 418)
    assert incident.summary.startswith("40 shadows")
    assert reason in incident.summary


def test_fires_on_one_exception_every_five_minutes(story):
    jobs = Jobs(story)
    jobs.run(range(0, 3600, 30))
    jobs.run(range(0, 3600, 300), ends="excepts")
    assert [incident.kind for incident in story.alarms()] == [KIND]


def test_fires_from_ads_alone_and_names_the_doubt(story):
    for at in range(0, 900, 60):
        story.ad(at, "Scheduler", JobsExited=at, JobsExitException=min(max(at - 300, 0), 120))
    [incident] = story.alarms()
    assert (incident.kind, incident.alternatives[0]) == (KIND, "shadows_hung_on_filesystem")


def test_near_miss_a_busy_schedds_background(story):
    jobs = Jobs(story)
    jobs.run(range(1800))
    jobs.run(range(0, 1800, 90), ends="excepts")
    assert story.incidents() == []


def test_near_miss_one_user_among_many(story):
    jobs = Jobs(story)
    jobs.run(range(0, 900, 10), users=[f"user{number}" for number in range(12)])
    jobs.run(range(300, 420), ends="excepts")
    [incident] = story.incidents()
    assert (incident.severity, incident.culprits["user"]) == ("info", ["alice"])


def test_near_miss_jobs_of_a_node_that_rebooted(story):
    Jobs(story).run(range(64), ["ep1.example.org"], ends="no starter", after=5000)
    assert story.incidents() == []


def test_near_miss_shadows_killed_as_hung(story):
    Jobs(story).run(range(30), ends="hangs", after=3600)
    [incident] = story.incidents()
    assert KIND not in (incident.kind, *incident.symptoms)


@pytest.mark.parametrize("logs", [(SCHED, SHADOW), (SCHED,)])
def test_near_miss_a_schedd_that_is_turned_off_kills_its_shadows(story, logs):
    Jobs(story, logs).run([0] * 40, ends="shut down", after=200)
    assert story.incidents() == []


def test_near_miss_starters_that_are_gone_when_a_restarted_schedd_reconnects(story):
    reconnects = "Started shadow for job 1.{n} on <192.0.2.7:9618> for alice, (shadow pid = 7{n})"
    story.every(1, 0, 30, SCHED, reconnects)
    story.every(1, 1, 31, SHADOW, "(1.{n}) (7{n}): Reconnect FAILED: Job not found at execution machine")
    assert story.incidents() == []


def test_users_whose_jobs_all_suffer_alike_are_victims(story):
    Jobs(story).run(range(60), users=["alice", "bob"], ends="excepts", jobs=6)
    [incident] = story.alarms()
    assert ("user" in incident.culprits, incident.affected) == (False, {"user": ["alice", "bob"]})
    assert incident.summary.startswith("60 shadows on ap1.example.org gave up on 6 jobs")
