from tests.support.story import Story, seconds

LOG = "JobRouterLog"
FINISHED = "JobRouter (src=5{n}.0,dest=6{n}.0,route=Local): finalized job"


def test_fires_with_the_schedds_reason(tmp_path):
    story = Story(tmp_path)
    refusal = "Failed to commit job submission : SCHEDD:2:Submit requirement Project not met."
    story.every(10, 0, 100, LOG, refusal, "JobRouter failure (src={n}.0,route=Local): failed to submit job")
    [incident] = story.alarms()
    assert incident.kind == "job_routing_fails"
    assert "10 jobs by Local" in incident.summary and "Project not met" in incident.summary


def test_fires_for_a_router_that_cannot_see_its_copies(tmp_path):
    story = Story(tmp_path)
    story.every(60, 0, 300, LOG, "JobRouter failure (src={n}.0,dest=9{n}.0,route=Local): giving up, because submitted")
    assert "JOB_ROUTER_SCHEDD2_SPOOL" in story.alarms()[0].advice[0]


def test_fires_for_a_dropped_route_until_the_routes_are_read_again(tmp_path):
    story = Story(tmp_path)
    story.line(
        0, LOG, "JobRouter: route Local is not valid: bad REQUIREMENTS", "Routes will be matched in this order: "
    )
    story.line(400, LOG, "Routes will be matched in this order: Local")
    assert [seconds(incident.ended_at) for incident in story.alarms()] == [400]


def test_near_miss_of_a_few_failures_among_many_jobs(tmp_path):
    story = Story(tmp_path)
    story.every(5, 0, 600, LOG, "ERROR in transform Local : ", "ERROR in route Local : ", FINISHED)
    story.every(150, 0, 600, LOG, "JobRouter failure (src={n}.0,dest=9{n}.0,route=Local): failed to update src job")
    analysis = story.analysis()
    assert [incident.severity for incident in analysis.incidents + analysis.unexplained] == ["info"]
