import pytest

from tests.support.daemon_lives import (
    die,
    kinds,
    span,
    time_passes,
)
from tests.support.story import HOST


def fatal(errno, path="/var/spool/condor/job_queue.log"):
    return f'ERROR "write to {path} failed, errno = {errno}" at line 63 in file log_transaction.cpp'


def transfer_failed(side, path, error="(errno 28) No space left on device"):
    return (
        f"(7.{{n}}) (90{{n}}): Error from slot1_1@ep3.example.org: {side} at 192.0.2.13 failed to write to file "
        f"{path}: {error}"
    )


@pytest.mark.parametrize("errno", [28, 122])
def test_fires_with_the_directory_and_closes_when_the_schedd_is_back(story, errno):
    for at, down in ((100, 10), (110, 11), (121, 300)):
        story.line(at, "SchedLog", fatal(errno))
        die(story, at, "schedd", "exited with status 4", down=down)
    time_passes(story, 400)
    time_passes(story, 600)
    [incident] = story.alarms()
    assert (incident.kind, incident.symptoms, span(incident)) == ("disk_full", ["daemon_crash_loop"], (100, 421))
    assert incident.culprits["path"] == ["/var/spool/condor"]


def test_fires_on_the_old_wording(story):
    message = "Failed to write real job queue log: fflush failed (errno 28); no local backup available."
    story.line(100, "SchedLog", f'ERROR "{message}" at line 9 in file log_transaction.cpp')
    assert kinds(story.alarms()) == ["disk_full"]


def test_fires_on_daemons_that_cannot_log(story):
    die(story, 100, "schedd", "exited with status 44")
    die(story, 130, "startd", "exited with status 44", 82)
    [incident] = story.alarms()
    assert (incident.kind, incident.alternatives) == ("disk_full", ["file_descriptors_exhausted"])


def test_fires_for_the_node_whose_execute_directory_is_full(story):
    story.every(20, 0, 200, "ShadowLog", transfer_failed("STARTER", "/scratch/execute/dir_4{n}/in.dat"))
    [incident] = story.alarms()
    assert (incident.kind, incident.host) == ("disk_full", "ep3.example.org")
    assert incident.culprits == {"path": ["/scratch/execute"], "node": ["ep3.example.org"]}


def test_fires_for_the_access_point_when_output_finds_no_room(story):
    story.every(20, 0, 200, "ShadowLog", transfer_failed("SHADOW", "/data/run7/out.{n}"))
    [incident] = story.alarms()
    assert (incident.host, incident.culprits) == (HOST, {"path": ["/data/run7"]})


def test_an_unrelated_crash_is_an_incident_of_its_own(story):
    story.line(100, "SchedLog", fatal(28))
    die(story, 100, "schedd", "exited with status 4")
    die(story, 105, "startd", pid=82)
    assert kinds(story.alarms()) == ["daemon_crash_loop", "disk_full"]


def test_near_miss_one_job_and_a_user_over_quota(story):
    story.every(1, 0, 1, "ShadowLog", transfer_failed("STARTER", "/scratch/execute/dir_4/in.dat"))
    quota = "WriteUserLog: failed to write /home/alice/job.log - errno 122 (Disk quota exceeded)"
    story.every(20, 0, 600, "SchedLog", quota)
    assert story.alarms() == []


def test_holds_for_another_reason_are_an_incident_of_their_own(story):
    story.line(100, "SchedLog", fatal(28))
    die(story, 100, "schedd", "exited with status 4")
    missing = "Job 7.{n} going into Hold state (code 13,2): reading from file /home/a/in: (errno 2) No such file"
    story.every(1, 110, 200, "ShadowLog", missing, missing.replace("7.", "8."))
    assert kinds(story.incidents()) == ["disk_full", "hold_storm"]


def test_fires_from_the_shadows_alone_for_the_node_that_ran_the_jobs(story):
    accepted = "(7.{n}) (90): Request to run on slot1_1@ep3.example.org <192.0.2.13:9618> was ACCEPTED"
    failed = (
        "(7.{n}) (90): DoUpload: SHADOW at 192.0.2.1 failed to send file(s) to <192.0.2.13:4304>; STARTER at "
        "192.0.2.13 - |Error: writing to file /scratch/dir_1{n}/in.dat: (errno 28) No space left on device"
    )
    story.every(20, 0, 200, "ShadowLog", accepted, failed)
    [incident] = story.alarms()
    assert (incident.kind, incident.culprits) == ("disk_full", {"path": ["/scratch"], "node": ["ep3.example.org"]})


def test_a_full_spool_does_not_swallow_the_death_of_the_collector(story):
    story.line(100, "SchedLog", fatal(28))
    die(story, 100, "schedd", "exited with status 4", down=300)
    die(story, 120, "collector", "died due to signal 9 (Killed)", down=200)
    story.poll(*range(130, 320, 20), error="Error: communication error")
    story.every(30, 130, 320, "StartLog", "Failed to start non-blocking update to <192.0.2.1:9618>.")
    time_passes(story, 600)
    assert sorted(incident.kind for incident in story.alarms()) == ["collector_unreachable", "disk_full"]
