from tests.support.story import seconds

KIND = "ccb_failures"
TARGET = "startd slot1@ep1 <10.0.0.7:9618?CCBID=192.0.2.2:9618%3faddrs%3d192.0.2.2-9618#7&PrivNet=site> for alice"
GAVE_UP = f"CCBClient: no more CCB servers to try for requesting reversed connection to {TARGET}; giving up."
NO_WAY_BACK = (
    "CCBClient: received failure message from CCB server 192.0.2.2:9618 in response to (non-blocking) request for "
    f"reversed connection to {TARGET}: failed to connect"
)
UNREGISTERED = "CCB: rejecting request from SHADOW for ccbid {} because no daemon is currently registered with that id"


def test_fires_on_a_broker_that_does_not_answer_and_closes(story):
    story.every(20, 100, 300, "SchedLog", GAVE_UP)
    story.every(30, 0, 600, "SchedLog", "Number of Active Workers 0")
    [incident] = story.alarms()
    assert (incident.kind, incident.culprits["peer"], seconds(incident.ended_at)) == (KIND, ["192.0.2.2:9618"], 280)


def test_fires_and_blames_the_requester_when_nodes_cannot_connect_back(story):
    story.every(20, 100, 300, "SchedLog", NO_WAY_BACK, GAVE_UP)
    [incident] = story.alarms()
    assert incident.culprits["peer"] == ["ap1.example.org"]


def test_fires_on_a_node_that_cannot_register(story):
    lost = "CCBListener: connection to CCB server ccb.example.org failed; will try to reconnect in 60 seconds."
    story.every(60, 0, 600, "StartLog", lost)
    assert [incident.culprits["peer"] for incident in story.alarms()] == [["ccb.example.org"]]


def test_fires_on_one_site_of_a_large_pool(story):
    for number in range(2000):
        story.ad(0, "Machine", f"slot1@ep{number}", host=f"ep{number}", Cpus=1)
    for number in range(60):
        story.every(100, 100 + number, 500, "SchedLog", GAVE_UP.replace("10.0.0.7", f"10.0.0.{number}"))
    assert [incident.kind for incident in story.alarms()] == [KIND]


def test_fires_from_the_brokers_counters(story):
    for at in range(0, 900, 60):
        story.ad(at, "Collector", CCBRequests=at, CCBRequestsFailed=max(at - 300, 0), CCBRequestsNotFound=0)
    assert [incident.kind for incident in story.alarms()] == [KIND]


def test_near_miss_retries_for_a_glidein_that_ended(story):
    story.every(10, 0, 600, "CollectorLog", UNREGISTERED.format(7))
    story.every(10, 0, 600, "ShadowLog", GAVE_UP)
    assert story.incidents() == []


def test_near_miss_a_broker_that_is_back_within_seconds(story):
    story.every(1, 100, 115, "SchedLog", GAVE_UP)
    assert story.incidents() == []
