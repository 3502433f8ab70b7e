from tests.support.schedd_lives import during, schedd_ads
from tests.support.story import seconds


def test_fires_on_a_long_spell_at_full_cpu_and_closes(story):
    story.every(1, 0, 3600, "SchedLog", "Shadow pid {n} for job {n}.0 reports job exit reason 100.")
    schedd_ads(story, range(0, 3600, 60), during(600, 2400), lambda at: 97.0 if 600 < at <= 2400 else 5.0)
    [incident] = story.alarms()
    assert (incident.kind, seconds(incident.started_at), seconds(incident.ended_at)) == ("schedd_overloaded", 600, 2400)


def test_near_miss_a_large_submission(story):
    schedd_ads(story, range(0, 1800, 60), during(480, 660), lambda at: 70.0 if at == 720 else 2.0)
    assert story.alarms() == []


def test_near_miss_a_large_pool_is_always_busy(story):
    schedd_ads(story, range(0, 7200, 60), lambda at: 0.73 * (at + 7200), lambda at: 55.0)
    assert story.alarms() == []
