import pytest

from tests.support.jobs import NODES, SCHED, Jobs
from tests.support.story import seconds

KIND = "claims_fail"
CLAIM = "slot1@{node} <192.0.2.7:9618?alias={node}> for {user}"
UNSENT = f"Failed to send REQUEST_CLAIM to startd {CLAIM}: SECMAN:2003:TCP connection to startd failed."
DROPPED = f"Failed to send REQUEST_CLAIM to startd {CLAIM}: CEDAR:6002:failed to send EOM"
REFUSED = f"Request was NOT accepted for claim {CLAIM}"
UNANSWERED = f"Response problem from startd when requesting claim {CLAIM}."
TIMED_OUT = f"Timed out requesting claim {CLAIM} after REQUEST_CLAIM_TIMEOUT=1800 seconds."


def fail(story, times, nodes=NODES[:1], message=UNSENT, user="alice"):
    for turn, at in enumerate(times):
        story.line(at, SCHED, message.format(node=nodes[turn % len(nodes)], user=user))


def advertise(story, times, nodes):
    for at in times:
        for node in nodes:
            story.ad(at, "Machine", f"slot1@{node}", node, Cpus=8, State="Unclaimed")


@pytest.mark.parametrize(
    ("message", "step"),
    [(UNSENT, "port 9618"), (REFUSED, "START"), *((each, "DENIED") for each in (DROPPED, UNANSWERED, TIMED_OUT))],
)
def test_fires_as_info_for_one_node_and_closes(story, message, step):
    Jobs(story).run(range(0, 1500, 20), NODES[1:])
    fail(story, range(300, 900, 60), message=message)
    [incident] = story.incidents()
    assert (incident.kind, incident.severity) == (KIND, "info")
    assert (incident.culprits, incident.affected) == ({"node": NODES[:1]}, {"user": ["alice"]})
    assert [seconds(at) for at in (incident.started_at, incident.detected_at, incident.ended_at)] == [300, 480, 840]
    assert step in incident.advice[0]


def test_fires_as_a_warning_for_nodes_that_go_on_advertising(story):
    advertise(story, range(0, 900, 30), NODES)
    fail(story, range(300, 900, 20), NODES[:3])
    [incident] = story.incidents()
    assert (incident.kind, incident.severity, incident.culprits["node"]) == (KIND, "warning", NODES[:3])


def test_fires_when_each_failure_meets_another_node_of_a_large_pool(story):
    fail(story, range(0, 600, 2), [f"n{number}.example.org" for number in range(300)])
    assert [incident.kind for incident in story.alarms()] == [KIND]


def test_near_miss_a_node_that_refuses_some_claims_and_takes_others(story):
    Jobs(story).run(range(0, 1500, 100), NODES[:1])
    fail(story, range(0, 1500, 30), message=REFUSED)
    assert story.incidents() == []


def test_near_miss_one_cycle_of_refusals(story):
    fail(story, [100] * 40, message=REFUSED)
    assert story.incidents() == []


def test_near_miss_nodes_that_are_gone_while_their_ads_linger(story):
    advertise(story, range(0, 300, 60), NODES[:3])
    advertise(story, range(0, 900, 60), NODES[3:])
    fail(story, range(300, 900, 20), NODES[:3])
    assert [(incident.kind, incident.symptoms) for incident in story.incidents()] == [("execute_nodes_lost", [])]


def test_failures_under_the_threshold_are_listed(story):
    fail(story, range(100, 116))
    Jobs(story).run(range(3), ends="held")
    analysis = story.analysis()
    listed = " ".join(item.text for lead in analysis.unexplained for item in lead.evidence)
    assert (analysis.incidents, "REQUEST_CLAIM" in listed, "Hold state" in listed) == ([], True, True)
