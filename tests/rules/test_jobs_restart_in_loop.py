import pytest

from tests.support.jobs import NODES, SCHED, SHADOW, Jobs
from tests.support.story import seconds

KIND = "jobs_restart_in_loop"


@pytest.fixture
def jobs(story):
    jobs = Jobs(story)
    jobs.run(range(0, 2400, 20), users=["dave"])
    return jobs


@pytest.mark.parametrize(
    ("ends", "words", "step"),
    [
        ("requeued", "put back in the queue", "max_retries"),
        ("held", "held and released", "periodic_release"),
        ("evicted", "are evicted, typically 50 s", "PREEMPT"),
    ],
)
def test_fires_as_info_for_one_user_and_closes(story, jobs, ends, words, step):
    jobs.run(range(300, 900, 30), ends=ends, after=50, jobs=2)
    [incident] = story.incidents()
    assert (incident.kind, incident.severity, incident.culprits) == (KIND, "info", {"user": ["alice"]})
    assert incident.summary.startswith("2 jobs of alice on ap1.example.org started 20 times")
    assert words in incident.summary
    assert step in incident.advice[0]
    assert (seconds(incident.started_at), seconds(incident.ended_at)) == (300, 920)


def test_fires_once_for_each_user_whose_own_policy_loops(story, jobs):
    users = ["alice", "bob", "carol"]
    jobs.run(range(300, 900, 20), users=users, ends="requeued", after=30, jobs=3)
    assert sorted(incident.culprits["user"][0] for incident in story.incidents()) == users
    assert story.alarms() == []


def test_fires_as_one_warning_when_the_nodes_cut_many_users_short(story, jobs):
    users = ["alice", "bob", "carol"]
    jobs.run(range(300, 900, 20), users=users, ends="evicted", after=50, jobs=3)
    [incident] = story.incidents()
    assert (incident.severity, incident.culprits, incident.affected) == ("warning", {}, {"user": users})


def test_fires_as_a_warning_when_every_start_comes_straight_back(story):
    Jobs(story).run(range(90), ends="evicted", jobs=12)
    [incident] = story.alarms()
    assert (incident.kind, seconds(incident.detected_at), incident.jobs_lost) == (KIND, 20, 12)


@pytest.mark.parametrize("ends", ["evicted", "requeued", "vacated"])
def test_schedlog_alone_names_no_cause_of_a_loop(story, ends):
    Jobs(story, [SCHED]).run(range(90), ends=ends, jobs=12)
    [incident] = story.incidents()
    assert (incident.kind, incident.confidence) == (KIND, "medium")
    assert "Analyze ShadowLog with it" in incident.advice[0]


def test_fires_on_a_loop_of_runs_that_outlast_what_is_kept_of_the_logs(story):
    jobs = Jobs(story)
    jobs.run(range(0, 50_000, 300), users=["dave"])
    jobs.run(range(0, 42_000, 7300), ends="evicted", after=7200, jobs=1)
    assert [(incident.kind, seconds(incident.started_at)) for incident in story.incidents()] == [(KIND, 0)]


def test_a_black_hole_explains_the_loops_on_it(story, jobs):
    jobs.run(range(300, 900, 10), ["gpu1.example.org"], ["dave"], "evicted", jobs=3)
    [incident] = story.incidents()
    assert (incident.kind, incident.symptoms) == ("black_hole_node", [KIND])


def test_near_miss_preemption_after_any_length_of_time(story, jobs):
    for turn, length in enumerate((20, 170, 65, 240, 110, 35, 200)):
        jobs.run([300 * turn], [NODES[turn % 6]], ends="evicted", after=length, jobs=1)
    assert story.incidents() == []


def test_near_miss_a_job_that_is_vacated_by_hand(story, jobs):
    jobs.run(range(300, 900, 20), ends="vacated", after=5, jobs=1)
    assert story.incidents() == []


def reword(story, expression):
    lines = story.logs["ap1.example.org", SHADOW]
    lines[:] = [(at, line.replace("ExitCode == 0", expression)) for at, line in lines]


def test_near_miss_retries_that_come_to_an_end(story, jobs):
    jobs.run(range(300, 660, 60), ends="requeued", after=30, jobs=1)
    jobs.run([660], after=30, jobs=1)
    reword(story, "NumJobCompletions > JobMaxRetries || ExitCode =?= 0")
    assert story.incidents() == []


def test_a_loop_stays_on_record_after_it_is_mended(story, jobs):
    jobs.run(range(300, 660, 60), ends="evicted", after=30, jobs=1)
    jobs.run([660], after=90, jobs=1)
    assert [(incident.kind, seconds(incident.ended_at)) for incident in story.incidents()] == [(KIND, 630)]


def test_near_miss_a_few_loops_of_several_users_on_a_busy_access_point_notify_nobody(story, jobs):
    jobs.run(range(300, 900), users=["dave"])
    jobs.run(range(300, 900, 20), users=["alice", "bob", "carol"], ends="evicted", after=50, jobs=3)
    assert [incident.severity for incident in story.incidents()] == ["info"] * 3


def test_near_miss_a_job_that_runs_on_a_schedule(story, jobs):
    jobs.run(range(300, 1500, 60), ends="requeued", jobs=1)
    reword(story, "false")
    assert story.incidents() == []


def test_one_users_jobs_that_come_straight_back_while_others_run_notify_nobody(story, jobs):
    jobs.run(range(300, 500), ends="evicted", jobs=12)
    assert [(incident.severity, incident.culprits) for incident in story.incidents()] == [("info", {"user": ["alice"]})]
