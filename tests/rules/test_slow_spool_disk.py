from tests.support.schedd_lives import chatter, cycles, during, schedd_ads, timed_out_cycle
from tests.support.story import seconds


def test_fires_on_time_spent_in_fsync_and_closes(story):
    spent = during(600, 900)
    schedd_ads(story, range(0, 1500, 60), spent, DCfsyncRuntime=spent, DCfsync=lambda at: at // 60 + int(spent(at)))
    [incident] = story.alarms()
    assert (incident.kind, incident.confidence, incident.alternatives) == ("slow_spool_disk", "high", [])
    assert (seconds(incident.started_at), seconds(incident.ended_at)) == (600, 900)


def test_fires_on_a_log_that_advances_in_even_steps(story):
    story.banner(0, "SchedLog", "schedd")
    chatter(story, 0, 600)
    story.every(4, 604, 900, "SchedLog", "Starting add_shadow_birthdate({n}.0)")
    chatter(story, 900, 1200)
    cycles(story, 0, 600)
    timed_out_cycle(story, 700)
    [incident] = story.alarms()
    assert (incident.kind, incident.alternatives) == ("slow_spool_disk", ["schedd_blocked_on_filesystem"])
    assert "4.0 s" in incident.summary


def test_near_miss_a_script_that_polls_every_few_seconds(story):
    story.every(4, 0, 1200, "SchedLog", "Number of Active Workers 0")
    cycles(story, 0, 1200)
    schedd_ads(story, range(0, 1200, 60))
    assert story.alarms() == []


def test_near_miss_many_quick_syncs(story):
    schedd_ads(
        story,
        range(0, 1500, 60),
        lambda at: 0.6 * (at + 7200),
        lambda at: 30.0,
        DCfsyncRuntime=lambda at: 0.35 * at,
        DCfsync=lambda at: 200 * at,
    )
    assert story.alarms() == []
