import pytest

from tests.support.story import seconds

KIND = "running_job_limit"


def advertise(story, at, running, idle, free=0):
    story.ad(at, "Scheduler", MaxJobsRunning=1000, ShadowsRunning=running, TotalIdleJobs=idle)
    story.ad(
        at, "Machine", "slot1@ep1", "ep1", PartitionableSlot=True, State="Unclaimed", Cpus=free, TotalSlotCpus=2000
    )


@pytest.mark.parametrize(("free", "severity"), [(1000, "warning"), (10, "info")])
def test_fires_by_what_stands_idle_and_closes(story, free, severity):
    for at in range(0, 1500, 300):
        advertise(story, at, 1000, 500, free)
    advertise(story, 1500, 700, 0)
    [incident] = story.incidents()
    assert (incident.kind, incident.severity, seconds(incident.ended_at)) == (KIND, severity, 1500)


def test_fires_on_the_log_line_alone(story):
    story.every(60, 0, 300, "SchedLog", "Reached MAX_JOBS_RUNNING: no more can run, 10 jobs matched, 70 jobs idle")
    assert [(incident.kind, incident.severity) for incident in story.incidents()] == [(KIND, "info")]


def test_fires_on_the_swap_estimate(story):
    story.line(0, "SchedLog", "Swap space exhausted! No more jobs can be run!")
    [incident] = story.alarms()
    assert "RESERVED_SWAP" in incident.advice[0]


@pytest.mark.parametrize(("running", "idle"), [(1000, 0), (900, 500)])
def test_near_miss_nothing_waits_or_there_is_room(story, running, idle):
    for at in range(0, 1500, 300):
        advertise(story, at, running, idle, 1000)
    assert story.incidents() == []
