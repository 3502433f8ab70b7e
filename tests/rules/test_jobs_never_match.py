import pytest

from tests.support.queues import claim, daemon, job, jobs, keep, node, save
from tests.support.story import Story, seconds


def test_fires_once_for_a_user_and_ends_when_the_jobs_are_gone(tmp_path):
    story = Story(tmp_path)
    keep(story, 60, 600, jobs(5, RequestMemory=64000) + jobs(2, cluster=2, RequestMemory=99000), node())
    keep(story, 600, 700, [], node())
    [incident] = story.incidents()
    assert (incident.kind, incident.severity, incident.culprits) == ("jobs_never_match", "info", {"user": ["alice"]})
    assert [seconds(at) for at in (incident.started_at, incident.detected_at, incident.ended_at)] == [0, 300, 600]
    assert "`condor_qedit 1 RequestMemory 16000`" in incident.advice[0]


def test_fires_as_one_warning_when_many_users_ask_for_the_same(tmp_path):
    story = Story(tmp_path)
    keep(story, 0, 400, [job(f"{n}.0", f"user{n}", needs="TARGET.HasCvmfs") for n in range(5)], node())
    [incident] = story.alarms()
    assert len(incident.culprits["user"]) == 5


def test_fires_as_a_warning_when_the_pool_stands_idle_for_it(tmp_path):
    story = Story(tmp_path)
    keep(story, 0, 400, jobs(100, needs="TARGET.HasCvmfs"), node())
    assert [incident.kind for incident in story.alarms()] == ["jobs_never_match"]


def test_starts_when_the_last_node_that_fitted_left(tmp_path):
    story, queue = Story(tmp_path), jobs(2, RequestMemory=64000)
    keep(story, 0, 900, queue, node() + node("big", memory=64000, claims=[claim()]))
    keep(story, 900, 1300, queue, node())
    assert [seconds(incident.started_at) for incident in story.incidents()] == [840]


def test_near_miss_of_a_node_that_is_only_busy(tmp_path):
    story = Story(tmp_path)
    keep(story, 0, 900, jobs(5, RequestMemory=16000), node(claims=[claim()]))
    assert story.incidents() == []


@pytest.mark.parametrize(("back", "detected"), [(1500, []), (2400, [1800])])
def test_a_node_that_a_restarted_collector_has_yet_to_hear_from_is_waited_for(tmp_path, back, detected):
    story, queue = Story(tmp_path), jobs(100, RequestMemory=64000)
    whole = node() + node("big", memory=64000, claims=[claim()])
    keep(story, 0, 900, queue, whole)
    story.banner(870, "CollectorLog", "collector")
    keep(story, 900, back, queue, node())
    keep(story, back, 2500, queue, whole)
    assert [seconds(incident.detected_at) for incident in story.alarms()] == detected


def test_near_miss_of_a_schedd_that_flocks(tmp_path):
    story = Story(tmp_path)
    story.line(10, "SchedLog", "Increasing flock level for alice to 1 from 0.")
    keep(story, 0, 900, jobs(5, RequestMemory=64000), node() + daemon("Scheduler"))
    assert story.incidents() == []


def test_fires_without_job_ads_only_for_a_pool_that_is_empty(tmp_path):
    def kinds(folder, claims):
        story = Story(tmp_path / folder)
        started, finished = (f"---------- {word} Negotiation Cycle ----------" for word in ("Started", "Finished"))
        rejected = "      Rejected 5.0 alice@example.org <192.0.2.1:1>: no match found"
        story.every(120, 0, 3000, "NegotiatorLog", started, rejected, finished)
        save(story.folder / "dumps", 2900, [], node(claims=claims))
        next(story.folder.glob("dumps/jobs*")).unlink()
        return [incident.kind for incident in story.incidents()]

    assert (kinds("empty", []), kinds("busy", [claim()])) == (["jobs_never_match"], [])
