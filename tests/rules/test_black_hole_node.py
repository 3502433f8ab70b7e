import pytest

from condor_triage.analyze.run import analyze
from condor_triage.config.settings import Settings
from tests.support import recordings
from tests.support.jobs import NODES, SHADOW, Jobs
from tests.support.story import seconds

BAD, GOOD = NODES[:1], NODES[1:]


@pytest.fixture
def jobs(story):
    jobs = Jobs(story)
    jobs.run(range(0, 1500, 20), GOOD)
    return jobs


@pytest.mark.parametrize(
    ("ends", "words"),
    [
        ("fails", "exited with status 127"),
        ("killed", "killed by signal 4"),
        ("evicted", "were evicted"),
        ("refused", "were refused"),
        ("held", "were held"),
        ("excepts", "could not be started"),
    ],
)
def test_fires_however_the_node_ruins_jobs_and_closes(story, jobs, ends, words):
    jobs.run(range(600, 800, 4), BAD, ends=ends)
    [incident] = story.incidents()
    assert (incident.kind, incident.culprits["node"]) == ("black_hole_node", BAD)
    assert story.alarms() == [incident]
    assert words in incident.summary
    assert (seconds(incident.started_at), seconds(incident.ended_at)) == pytest.approx((600, 796), abs=1)


def test_fires_on_one_failure_every_five_minutes(story, jobs):
    jobs.run(range(0, 3600, 300), BAD, ends="fails")
    assert [incident.kind for incident in story.alarms()] == ["black_hole_node"]


def test_fires_with_shadowlog_alone_while_long_jobs_fill_the_other_nodes(story):
    jobs = Jobs(story, [SHADOW])
    jobs.run(range(10), GOOD, after=20_000)
    jobs.run(range(15_000, 15_100, 2), BAD, ends="fails")
    assert [incident.host for incident in story.alarms()] == BAD


def test_fires_although_it_swallows_most_clusters_whole(story):
    jobs = Jobs(story, [SHADOW])
    jobs.run(range(0, 1500, 20), GOOD)
    jobs.run(range(600, 700), BAD, ["alice", *(f"user{number}" for number in range(4))], ends="fails")
    assert [incident.host for incident in story.alarms()] == BAD


def test_fires_once_for_two_nodes(story, jobs):
    more = ["gpu1.example.org", "gpu1.example.org", *BAD]
    jobs.run(range(600, 800, 2), more, ends="fails")
    [incident] = story.alarms()
    assert incident.culprits["node"] == more[1:]


@pytest.mark.parametrize("after", [1, 90])
def test_near_miss_one_users_jobs_fail_everywhere(story, jobs, after):
    jobs.run(range(600, 1000), users=["bob"], ends="fails", after=after)
    assert story.incidents() == []


def test_near_miss_failing_jobs_that_ran_on_one_node_only(story, jobs):
    jobs.run(range(600, 800, 2), BAD, ["bob"], "fails")
    assert story.incidents() == []


def test_near_miss_a_node_is_vacated_just_after_it_filled(story, jobs):
    jobs.run(range(600, 640), BAD, ends="evicted", after=60)
    assert story.incidents() == []


def test_fires_when_jobs_only_seem_to_succeed_there(story, jobs):
    jobs.run(range(600, 800, 4), BAD, after=1)
    [incident] = story.alarms()
    assert (incident.kind, incident.culprits["node"]) == ("black_hole_node", BAD)
    assert "50 jobs exited with status 0 as soon as they started" in incident.summary
    assert (seconds(incident.started_at), seconds(incident.ended_at)) == (600, 796)


def test_near_miss_one_users_short_jobs_have_a_node_to_themselves(story, jobs):
    jobs.run(range(600, 800, 2), BAD, ["bob"], after=1)
    assert story.incidents() == []


def test_near_miss_many_jobs_of_a_cluster_are_short_wherever_they_run(story, jobs):
    jobs.run(range(600, 800, 2), BAD, after=1)
    jobs.run(range(600, 800, 10), GOOD, after=1)
    assert story.incidents() == []


def test_near_miss_the_last_jobs_of_a_cluster_find_nothing_left_to_do(story, jobs):
    jobs.run(range(1490, 1700, 2), BAD, after=1)
    assert story.incidents() == []


def test_fires_for_each_of_two_nodes_that_go_bad_apart(story):
    jobs = Jobs(story)
    jobs.run(range(0, 1500, 20), NODES[2:4])
    jobs.run(range(600, 1000, 4), NODES[:1], ends="fails")
    jobs.run(range(800, 1000, 4), NODES[1:2], ends="fails")
    assert sorted(incident.culprits["node"] for incident in story.alarms()) == [NODES[:1], NODES[1:2]]


def test_fires_once_for_a_rack_of_a_large_pool(story):
    rack, others = ([f"{row}{number}.example.org" for number in range(size)] for row, size in (("a", 30), ("b", 90)))
    jobs = Jobs(story, [SHADOW])
    jobs.run(range(0, 900, 2), others)
    jobs.run(range(300, 700), rack, ends="fails")
    [incident] = story.alarms()
    assert (sorted(incident.nodes), incident.jobs_lost) == (sorted(rack), 400)


def test_victims_are_not_culprits_and_only_runs_on_the_node_are_cited(story, jobs):
    jobs.run([598], GOOD, ends="evicted", after=3, jobs=1)
    jobs.run(range(600, 800, 4), BAD, ends="evicted", jobs=5)
    [incident] = story.alarms()
    assert (incident.culprits, incident.affected) == ({"node": BAD}, {"user": ["alice"]})
    assert "5 jobs were evicted (50 times in all)" in incident.summary
    assert not [item.text for item in incident.evidence if GOOD[0] in item.text]


@pytest.mark.parametrize("ends", ["removed", "vacated"])
def test_near_miss_jobs_that_are_stopped_by_hand(story, jobs, ends):
    jobs.run(range(600, 800, 4), BAD, ends=ends)
    assert story.incidents() == []


def test_near_miss_a_node_is_vacated_a_few_times(story, jobs):
    for wave in range(600, 840, 60):
        jobs.run([wave] * 4, BAD, ends="evicted", after=40)
    assert story.incidents() == []


def test_near_miss_a_failing_cluster_on_a_node_that_also_evicted_a_few_others(story, jobs):
    jobs.run([590] * 3, BAD, ends="evicted", after=15)
    offered = f"(9.{{n}}) (8{{n}}): Request to run on slot1@{BAD[0]} <192.0.2.7:9618> was ACCEPTED"
    story.every(1, 606, 630, SHADOW, offered, "(9.{n}) (8{n}): Job 9.{n} terminated: exited with status 127")
    story.line(606, "SchedLog", f"Started shadow for job 9.0 on slot1@{BAD[0]} for alice, (shadow pid = 80)")
    assert story.incidents() == []


def test_near_miss_a_node_that_is_vacated_rebooted_and_upgraded_in_turn(story, jobs):
    for wave, length in zip(range(600, 1200, 75), (4, 40, 12, 65, 8, 25, 3, 50), strict=True):
        jobs.run([wave] * 3, BAD, ends="evicted", after=length)
    assert story.incidents() == []


def test_near_miss_a_node_is_vacated_a_few_times_soon_after_it_filled(story, jobs):
    for wave, length in zip(range(600, 680, 20), (12, 7, 7, 8), strict=True):
        jobs.run([wave] * 3, BAD, ends="evicted", after=length)
    assert story.incidents() == []


@pytest.mark.parametrize(("told", "alarms"), [("State change: received VACATE_ALL_CLAIMS command", 0), ("Idle", 1)])
def test_a_nodes_own_log_tells_an_order_from_a_policy(story, jobs, told, alarms):
    jobs.run(range(600, 800, 10), BAD, ends="evicted", after=3)
    story.every(10, 603, 803, "StartLog", told, host=BAD[0])
    assert len(story.alarms()) == alarms


def test_near_miss_a_crashing_cluster_moves_to_another_node_after_the_schedd_is_stopped(story, jobs):
    for first, node, pid in ((600, GOOD[0], 80), (700, BAD[0], 81)):
        story.line(first, "SchedLog", f"Started shadow for job 9.{first} on slot1@{node} for bob, (shadow pid = {pid})")
        for at in range(first, first + 42, 3):
            story.line(at, SHADOW, f"(9.{at}) ({pid}): Request to run on slot1@{node} <192.0.2.7:9618> was ACCEPTED")
            story.line(at + 2, SHADOW, f"(9.{at}) ({pid}): Job 9.{at} terminated: killed by signal 11")
    story.line(643, "SchedLog", "Sent signal 9 to shadow [pid 80] for job 9.642")
    assert story.alarms() == []


@pytest.mark.parametrize("name", ["black_hole_evicts", "black_hole_holds", "black_hole_refuses"])
def test_sched_log_alone_names_the_node(name):
    truth = recordings.truth(name)
    analysis = analyze(recordings.inputs(name).rglob("SchedLog"), Settings(timezone=truth["timezone"]))
    assert recordings.mistakes(truth, analysis.incidents) == []
