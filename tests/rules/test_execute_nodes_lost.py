import pytest

from tests.support.jobs import NODES, Jobs
from tests.support.story import seconds

KIND = "execute_nodes_lost"
MANY = [f"n{number}.example.org" for number in range(100)]


def advertise(story, times, nodes, slot="slot1@", **attributes):
    for at in times:
        for node in nodes:
            story.ad(at, "Machine", f"{slot}{node}", node, Cpus=8, **attributes)


def drop(story, at, nodes):
    for node in nodes:
        story.withdraw(at, "Machine", f"slot1@{node}")


def expire(story, at, nodes, slot="slot1@"):
    story.line(at, "CollectorLog", *(f'\t\t**** Removing stale ad: "< {slot}{node} >"' for node in nodes))


def test_fires_within_a_minute_from_shadows_and_closes_when_the_nodes_take_jobs_again(story):
    jobs = Jobs(story)
    jobs.run([0] * 3, NODES[3:])
    jobs.run([0] * 6, NODES[:3], ends="cut off", after=300)
    jobs.run([900] * 3, NODES[:3])
    [incident] = story.alarms()
    assert (incident.kind, incident.severity, incident.culprits["node"]) == (KIND, "critical", NODES[:3])
    assert [seconds(at) for at in (incident.started_at, incident.detected_at, incident.ended_at)] == [300, 356, 900]


def test_fires_when_addresses_have_no_alias(story):
    Jobs(story).run([0] * 6)
    for number in range(3):
        failure = "locateStarter(): Failed to connect to startd <192.0.2.7:9618>"
        story.every(30, 100, 200, "ShadowLog", f"(1.100{number}) (100{number}): {failure}")
    assert [incident.culprits["node"] for incident in story.alarms()] == [NODES[:3]]


def test_fires_from_ads_that_went_stale(story):
    advertise(story, [0], NODES[:2])
    advertise(story, range(0, 1800, 300), NODES[2:])
    drop(story, 1100, NODES[:2])
    [incident] = story.alarms()
    assert (incident.summary[:6], incident.ended_at) == ("2 of 6", None)


def test_fires_from_collectorlog_alone_and_gives_up_after_two_hours(story):
    expire(story, 900, NODES)
    story.every(300, 0, 9000, "CollectorLog", "Housekeeper:  Done cleaning")
    [incident] = story.alarms()
    assert (incident.kind, seconds(incident.ended_at)) == (KIND, 900 + 7200)


def test_near_miss_drained_nodes(story):
    advertise(story, range(0, 900, 300), NODES[3:])
    advertise(story, [0, 300], NODES[:3], State="Drained")
    drop(story, 400, NODES[:3])
    assert story.incidents() == []


def test_near_miss_nodes_that_are_turned_off(story):
    advertise(story, range(0, 900, 300), NODES[3:])
    advertise(story, [0, 300], NODES[:3])
    drop(story, 400, NODES[:3])
    assert story.alarms() == []


def test_near_miss_a_few_of_a_large_pool(story):
    advertise(story, [0, 900], MANY)
    expire(story, 950, MANY[:4])
    assert story.alarms() == []


def test_near_miss_glideins_and_dynamic_slots(story):
    expire(story, 900, MANY[:30], "slot1@glidein_17_4@")
    expire(story, 900, NODES, "slot1_3@")
    assert story.alarms() == []


def test_fires_on_some_racks_of_a_very_large_pool(story):
    pool = [f"n{number}.example.org" for number in range(3000)]
    advertise(story, [900], pool)
    expire(story, 950, pool[:120])
    assert [incident.summary[:12] for incident in story.alarms()] == ["120 of 3,000"]


@pytest.mark.parametrize(
    ("slot", "lost", "severity"),
    [("slot1@", 120, "warning"), ("slot1@glidein_17_4@", 120, "info"), ("slot1@glidein_17_4@", 200, "warning")],
)
def test_a_site_that_takes_back_its_glideins_pages_only_from_a_tenth_of_the_pool(story, slot, lost, severity):
    pool = [f"n{number}.example.org" for number in range(1500)]
    advertise(story, [0], pool, slot)
    Jobs(story).run([0] * lost, pool, ends="cut off", after=100)
    assert [(incident.kind, incident.severity) for incident in story.incidents()] == [(KIND, severity)]


def test_near_miss_of_nodes_that_reject_old_claims_after_the_access_point_was_rebooted(story):
    Jobs(story).run([0] * 6)
    for number in range(3):
        refusal = "locateStarter(): Failed to send command (CA_CMD): SECMAN:2004:Server rejected our session id"
        story.every(30, 100, 200, "ShadowLog", f"(1.100{number}) (100{number}): {refusal}")
    assert story.alarms() == []
