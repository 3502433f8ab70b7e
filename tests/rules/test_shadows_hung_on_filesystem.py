from tests.support.schedd_lives import chatter
from tests.support.story import seconds


def start(story, at, pid, owner):
    slot = f"slot1@ep1.example.org <192.0.2.7:9618> for {owner}"
    story.line(at, "SchedLog", f"Started shadow for job {pid}.0 on {slot}, (shadow pid = {pid})")


def kill(story, at, pid, wording="the Shadow"):
    story.line(
        at,
        "SchedLog",
        f"ERROR: Child pid {pid} appears hung! Killing it hard.",
        f"Shadow pid {pid} successfully killed because {wording} was hung.",
    )


def test_fires_with_the_owner_and_the_period_of_the_waves_and_closes(story):
    chatter(story, 0, 16000)
    for pid in range(100, 112):
        start(story, 10, pid, "carol" if pid % 4 else "bob")
        kill(story, 8000 + 1170 * (pid % 3), pid, "it")
    [incident] = story.alarms()
    assert (incident.kind, incident.culprits["user"]) == ("shadows_hung_on_filesystem", ["carol", "bob"])
    assert "3 waves 20 min apart" in incident.summary
    assert (seconds(incident.started_at), seconds(incident.ended_at)) == (5000, 10340)


def test_fires_dated_by_the_victims_last_lines(story):
    for pid in range(100, 104):
        start(story, 10, pid, "carol")
        story.line(pid + 400, "ShadowLog", f"({pid}.0) ({pid}): Job {pid}.0 terminated: exited with status 0")
        kill(story, 3700, pid)
    assert [seconds(incident.started_at) for incident in story.alarms()] == [500]


def test_near_miss_one_shadow_reported_again_and_again(story):
    start(story, 10, 100, "carol")
    story.every(60, 3700, 4300, "SchedLog", "ERROR: Child pid 100 appears hung! Killing it hard.")
    assert [(incident.kind, incident.severity) for incident in story.incidents()] == [
        ("shadows_hung_on_filesystem", "info")
    ]
