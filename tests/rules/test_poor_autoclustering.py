import pytest

from tests.support.schedd_lives import cycle, cycles
from tests.support.story import seconds


def requests(user, count="autocluster {n} (request count 1 of 1)"):
    rejected = f"      Rejected {{n}}.0 {user}@example.org <192.0.2.1:9618>: no match found"
    return [f"    Request 0{{n}}.00000: {count}", rejected]


@pytest.mark.parametrize("count", ["autocluster {n} (request count 1 of 1)", ""], ids=["today", "7.2"])
def test_fires_with_the_submitter_and_closes(story, count):
    cycles(story, 0, 300)
    for start in (300, 440):
        cycle(story, start, 120, *requests("carol", count) * 10, *requests("bob", count))
    cycles(story, 600, 900)
    [incident] = story.alarms()
    assert (incident.kind, incident.culprits["user"]) == ("poor_autoclustering", ["carol"])
    assert (seconds(incident.started_at), seconds(incident.ended_at)) == (300, 560)


def test_fires_when_the_log_begins_during_the_fault(story):
    for start in (0, 140):
        cycle(story, start, 120, *requests("carol") * 10)
    assert [incident.kind for incident in story.alarms()] == ["poor_autoclustering"]


def test_near_miss_a_large_pool_has_thousands_of_autoclusters(story):
    lone = [line for number in range(12) for line in requests(f"user{number}")]
    for start in range(0, 1800, 180):
        cycle(story, start, 150, *lone, *requests("production", "autocluster {n} (request count 1 of 200)") * 8)
    assert story.alarms() == []


def test_unlike_jobs_that_slow_nothing_down_are_only_noted(story):
    for at in range(0, 900, 60):
        story.ad(at, "Scheduler", Autoclusters=3600 if at >= 300 else 2, TotalIdleJobs=5600)
    assert [(incident.kind, incident.severity) for incident in story.incidents()] == [("poor_autoclustering", "info")]
