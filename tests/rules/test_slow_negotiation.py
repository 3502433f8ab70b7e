from tests.support.schedd_lives import cycle, cycles
from tests.support.story import seconds

MATCHED = "      Matched {n}.0 alice@example.org <192.0.2.1:9618> preempting none <192.0.2.7:9618> slot1@ep1"


def test_fires_with_the_phase_and_closes(story):
    cycles(story, 0, 600)
    for start in (600, 720, 840):
        story.line(start, "NegotiatorLog", "---------- Started Negotiation Cycle ----------")
        story.line(
            start + 50, "NegotiatorLog", "Phase 2:  Performing accounting ...", "Phase 3:  Sorting submitter ads"
        )
        story.line(start + 51, "NegotiatorLog", "---------- Finished Negotiation Cycle ----------")
    cycles(story, 960, 1200)
    [incident] = story.alarms()
    assert (incident.kind, incident.culprits["daemon"]) == ("slow_negotiation", ["collector"])
    assert "phase 1" in incident.summary
    assert (seconds(incident.started_at), seconds(incident.ended_at)) == (600, 891)


def test_fires_and_stays_open_after_its_baseline_has_left_the_timeline(story):
    cycles(story, 0, 600)
    for start in range(600, 15 * 3600, 140):
        cycle(story, start, 100, MATCHED)
    assert [(seconds(incident.started_at), incident.ended_at) for incident in story.alarms()] == [(600, None)]


def test_near_miss_a_large_pool_always_takes_minutes(story):
    for number, start in enumerate(range(0, 7200, 240)):
        cycle(story, start, 110 + number * 37 % 100, MATCHED)
    assert story.alarms() == []


def test_near_miss_one_slow_cycle(story):
    cycles(story, 0, 600)
    cycle(story, 600, 50, MATCHED)
    cycles(story, 700, 1200)
    assert story.alarms() == []


def test_a_slowdown_that_outlasts_the_timeline_stays_one_incident_until_it_ends(story):
    cycles(story, 0, 1800)
    for start in range(1800, 21600, 200):
        cycle(story, start, 100, "    Request 00052.00000: autocluster 1 (request count 1 of 9)")
    cycles(story, 21600, 22500)
    assert [(seconds(item.started_at), seconds(item.ended_at)) for item in story.alarms()] == [(1800, 21500)]
