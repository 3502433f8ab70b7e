import pytest

from condor_triage.diagnosis.rules.credential_failures import SIGNS
from tests.support.jobs import Jobs
from tests.support.story import seconds

KIND = "credential_failures"


def test_fires_folds_the_holds_and_closes(story):
    jobs = Jobs(story)
    jobs.run(range(0, 900, 30), users=["bob"])
    jobs.run(range(300, 360, 2), ends="no proxy")
    [incident] = story.incidents()
    assert (incident.kind, incident.severity, incident.symptoms) == (KIND, "warning", ["hold_storm"])
    assert (incident.culprits["user"], seconds(incident.ended_at)) == (["alice"], 359)
    assert "failed 30 times" in incident.summary


@pytest.mark.parametrize("message", [signature.example for signature in SIGNS])
def test_fires_on_each_wording_every_five_minutes(story, message):
    story.every(300, 0, 3600, "SchedLog", message)
    assert [incident.kind for incident in story.alarms()] == [KIND]


def test_near_miss_one_expired_proxy_among_many_users(story):
    jobs = Jobs(story)
    jobs.run(range(0, 900, 10), users=[f"user{number}" for number in range(12)])
    jobs.run(range(300, 360), ends="no proxy")
    assert [incident.severity for incident in story.incidents()] == ["info"]


def test_another_users_exceptions_at_the_same_time_are_a_second_incident(story):
    jobs = Jobs(story)
    jobs.run(range(300, 360, 2), ends="no proxy")
    jobs.run(range(300, 360, 2), users=["bob"], ends="excepts")
    assert sorted(incident.kind for incident in story.alarms()) == [KIND, "shadow_exception_storm"]


def test_near_miss_a_few_failures(story):
    Jobs(story).run(range(3), ends="no proxy")
    assert story.incidents() == []
