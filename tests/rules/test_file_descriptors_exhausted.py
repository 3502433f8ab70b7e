import pytest

from tests.support.daemon_lives import die, kinds, span, time_passes
from tests.support.story import seconds

UNREGISTERED = (
    "WARNING: cannot register TCP update socket from <192.0.2.7:4001>: file descriptor safety level exceeded:  "
    "limit 819,  registered socket count 815,  fd 820"
)


def test_fires_with_the_limit_and_closes(story):
    story.line(0, "CollectorLog", "Setting maximum file descriptors to 1024.")
    story.every(5, 100, 201, "CollectorLog", UNREGISTERED)
    time_passes(story, 400)
    [incident] = story.alarms()
    assert (incident.kind, span(incident)) == ("file_descriptors_exhausted", (100, 200))
    assert "1,024" in incident.summary
    assert "COLLECTOR_MAX_FILE_DESCRIPTORS" in incident.advice[0]


def test_fires_on_one_panic_which_explains_the_exit(story):
    story.line(100, "SchedLog", "Sent ad\n**** PANIC -- OUT OF FILE DESCRIPTORS at line 235 in reli_sock.cpp")
    die(story, 100, "schedd", "exited with status 44", down=200)
    time_passes(story, 400)
    [incident] = story.alarms()
    assert (incident.kind, incident.symptoms) == ("file_descriptors_exhausted", ["daemon_crash_loop"])
    assert span(incident) == (100, 300)


@pytest.mark.parametrize(
    ("log", "name", "subject"), [("SchedLog", "SCHEDD", "schedd"), ("SchedLog.jobs2", "JOBS2", "schedd@jobs2")]
)
def test_a_failure_note_is_about_its_daemon_and_no_daemon_itself(story, log, name, subject):
    panic = "**** PANIC -- OUT OF FILE DESCRIPTORS at line 235 in reli_sock.cpp"
    story.line(0, log.replace("SchedLog", "ShadowLog"), "all is well")
    story.line(100, log, f"Sent ad\n{panic}")
    story.line(100, f"dprintf_failure.{name}", f"dprintf() had a fatal error in pid 81\n{panic}")
    die(story, 100, name, "exited with status 44", down=200)
    time_passes(story, 400)
    [incident] = story.alarms()
    assert (incident.kind, incident.culprits) == ("file_descriptors_exhausted", {"daemon": [subject]})
    assert incident.symptoms == ["daemon_crash_loop"]


def test_fires_on_errno_24_every_five_minutes(story):
    story.every(300, 0, 3600, "StartLog", "Create_Pipe(): call to pipe() failed, errno=24 (Too many open files)")
    assert kinds(story.alarms()) == ["file_descriptors_exhausted"]


def test_near_miss_a_jobs_own_limit_another_errno_and_a_stray_failure(story):
    story.every(5, 0, 200, "SchedLog", "Job 4.{n} put on hold: Error from slot1@ep1: (errno 24) Too many open files")
    story.every(5, 0, 200, "SchedLog", "helper returned errno = 240")
    story.line(100, "CollectorLog", UNREGISTERED)
    assert "file_descriptors_exhausted" not in kinds(story.incidents())


def test_a_panic_in_a_quiet_log_is_dated_by_the_exit(story):
    story.line(0, "StartLog", "Idle\n**** PANIC -- OUT OF FILE DESCRIPTORS at line 235 in reli_sock.cpp")
    die(story, 5000, "startd", "exited with status 44")
    story.banner(5010, "StartLog", "startd")
    [incident] = story.alarms()
    assert (incident.kind, seconds(incident.started_at)) == ("file_descriptors_exhausted", 5000)
