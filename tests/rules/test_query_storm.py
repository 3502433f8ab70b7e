from tests.support.schedd_lives import during, schedd_ads
from tests.support.story import seconds

FORKED, REFUSED = "Number of Active Workers 7", "ForkWork: not forking because reached max workers 8"


def test_fires_and_closes(story):
    story.every(15, 0, 1500, "SchedLog", "Number of Active Workers 0")
    story.every(1, 600, 900, "SchedLog", *[FORKED, REFUSED] * 4)
    [incident] = story.alarms()
    assert incident.kind == "query_storm"
    assert abs(seconds(incident.started_at) - 600) <= 10
    assert abs(seconds(incident.ended_at) - 900) <= 10


def test_fires_with_the_user_from_command_lines(story):
    command = "Calling HandleReq <q> (0) for command 519 (QUERY_JOB_ADS_WITH_AUTH) from {}@example.org <192.0.2.9:400>"
    story.every(15, 0, 1500, "SchedLog", command.format("dave"))
    story.every(1, 600, 900, "SchedLog", *[command.format("bob")] * 9)
    schedd_ads(story, range(0, 1500, 60), during(600, 900, 0.7))
    [incident] = story.alarms()
    assert (incident.kind, incident.culprits["user"][0], incident.culprits["peer"]) == (
        "query_storm",
        "bob",
        ["192.0.2.9"],
    )


def test_fires_on_the_counters_in_ads(story):
    asked = during(600, 900, 12)
    schedd_ads(
        story, range(0, 1500, 60), during(600, 900, 0.7), DCCommand_QUERY_JOB_ADS=lambda at: at // 20 + int(asked(at))
    )
    assert [(incident.kind, seconds(incident.ended_at)) for incident in story.alarms()] == [("query_storm", 900)]


def test_fires_with_the_user_from_the_counters_of_25_although_another_has_asked_more_in_all(story):
    asked = during(600, 900, 12)
    by_user = {
        "DIAG_CCSbob@example.org_command_query_job_ads": lambda at: asked(at) / 1000,
        "DIAG_CCSdave@example.org_command_query_job_ads": lambda at: 500 + at / 20000,
    }
    schedd_ads(story, range(0, 1500, 60), during(600, 900, 0.7), DCCommand_QUERY_JOB_ADS=asked, **by_user)
    [incident] = story.alarms()
    assert incident.culprits["user"] == ["bob"]
    assert "Ask bob" in incident.advice[0]


def test_near_miss_a_schedd_that_is_always_asked_this_often(story):
    story.every(1, 0, 3600, "SchedLog", *["Number of Active Workers 2"] * 5)
    story.every(40, 0, 3600, "SchedLog", REFUSED)
    assert story.alarms() == []


def test_near_miss_a_burst_of_seconds(story):
    story.every(15, 0, 1500, "SchedLog", "Number of Active Workers 0")
    story.every(1, 600, 604, "SchedLog", *[FORKED, REFUSED] * 40)
    assert story.alarms() == []
