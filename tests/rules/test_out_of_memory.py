from tests.support.daemon_lives import (
    SIGKILL,
    die,
    kinds,
    span,
    time_passes,
)


def sized(story, at, gigabytes):
    story.ad(at, "Scheduler", MonitorSelfResidentSetSize=gigabytes * 2**20, DetectedMemory=16384)


def test_fires_on_a_kill_of_a_large_daemon_and_closes(story):
    sized(story, 60, 11)
    die(story, 100, "schedd", SIGKILL)
    sized(story, 120, 2)
    time_passes(story, 300)
    [incident] = story.alarms()
    assert (incident.kind, incident.symptoms, span(incident)) == ("out_of_memory", ["daemon_crash_loop"], (100, 110))


def test_fires_on_the_old_fatal_error(story):
    story.line(
        100, "NegotiatorLog", 'ERROR "Out of memory!  9s ago: vsize=4100000 KB, rss=3900000 KB" at line 1 in file x'
    )
    [incident] = story.alarms()
    assert (incident.kind, incident.culprits) == ("out_of_memory", {"daemon": ["negotiator"]})


def test_fires_on_forks_that_keep_failing(story):
    story.every(300, 0, 3600, "CollectorLog", "Create_Thread: fork() failed: Cannot allocate memory (12)")
    assert kinds(story.alarms()) == ["out_of_memory"]


def test_fires_before_the_kill_on_a_daemon_that_fills_its_host(story):
    for at, gigabytes in ((0, 10), (300, 15), (600, 15), (900, 3)):
        sized(story, at, gigabytes)
    [incident] = story.alarms()
    assert (incident.kind, span(incident)) == ("out_of_memory", (300, 600))


def test_near_miss_a_kill_of_a_small_daemon_is_a_crash(story):
    sized(story, 60, 1)
    die(story, 100, "schedd", SIGKILL)
    [incident] = story.alarms()
    assert (incident.kind, incident.alternatives) == ("daemon_crash_loop", ["out_of_memory"])


def test_near_miss_jobs_over_their_own_limit(story):
    story.every(30, 0, 120, "StarterLog.slot1", "Job was held due to OOM event: Out of memory, Cannot allocate memory")
    assert "out_of_memory" not in kinds(story.incidents())
