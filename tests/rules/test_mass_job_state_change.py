from tests.support.schedd_lives import during, schedd_ads
from tests.support.story import HOST, seconds


def removal(story, busy):
    def left(at):
        return 30000 - int(during(600, 1500, 30000 / 900)(at))

    times = range(0, 2400, 60)
    schedd_ads(
        story,
        times,
        busy,
        lambda at: 95.0 if 600 < at < 1700 and busy(at) else 2.0,
        TotalJobAds=lambda at: 40 + left(at),
        TotalRemovedJobs=lambda at: left(at) if at > 600 else 0,
    )
    for at in times:
        story.ad(at, "Submitter", "carol@example.org", ScheddName=HOST, IdleJobs=30000 if at <= 600 else 0)
        story.ad(at, "Submitter", "bob@example.org", ScheddName=HOST, IdleJobs=40)


def test_fires_as_info_while_nothing_is_slow_and_closes(story):
    removal(story, lambda at: 0)
    [incident] = story.incidents()
    assert (incident.kind, incident.severity, incident.culprits) == (
        "mass_job_state_change",
        "info",
        {"user": ["carol"]},
    )
    assert "30,000 jobs" in incident.summary
    assert (seconds(incident.started_at), seconds(incident.ended_at)) == (600, 1500)


def test_fires_as_the_cause_of_an_overload(story):
    removal(story, during(600, 1500))
    [incident] = story.alarms()
    assert (incident.kind, incident.symptoms) == ("mass_job_state_change", ["schedd_overloaded"])


def test_fires_on_a_single_ad(story):
    story.ad(0, "Scheduler", TotalJobAds=31823, TotalRemovedJobs=31786)
    assert [incident.summary for incident in story.incidents()] == ["About 31,786 jobs were removed at once."]


def test_near_miss_a_queue_that_drains_by_running(story):
    schedd_ads(story, range(0, 1200, 60), TotalJobAds=lambda at: 30000 - 20 * at, JobsExited=lambda at: 20 * at)
    assert story.incidents() == []


def hold(story, reason, owner):
    story.line(100, "SchedLog", *(f"Job 7.{number} put on hold: {reason}" for number in range(2400)))
    for at, held in ((60, 0), (120, 2400), (180, 2400)):
        story.ad(at, "Scheduler", TotalHeldJobs=held, TotalIdleJobs=2400 - held, TotalJobAds=2400)
        story.ad(at, "Submitter", f"{owner}@example.org", HeldJobs=held, IdleJobs=2400 - held)


def test_fires_on_condor_hold_whatever_reason_it_gives(story):
    hold(story, "No space left on device (by user bob)", "bob")
    [incident] = story.incidents()
    assert (incident.kind, incident.symptoms) == ("mass_job_state_change", [])
    assert incident.summary == "About 2,400 jobs of bob were held at once, with condor_hold."


def test_a_reason_that_is_signed_with_anothers_name_does_not_blame_them(story):
    hold(story, "via condor_hold (by user alice)", "bob")
    assert [incident.culprits for incident in story.incidents()] == [{"user": ["bob"]}]
