import pytest

from tests.support.daemon_lives import (
    die,
    span,
    spawn,
    time_passes,
)
from tests.support.story import START

BAD = "WARNING: Encountered corrupt log record 15 (byte offset 35100)"
FATAL = (
    'ERROR "Error: corrupt log record 15 (byte offset 35100) occurred inside closed transaction, recovery failed" '
    "at line 1143 in file classad_log.cpp"
)


@pytest.mark.parametrize(("log", "daemon"), [("SchedLog", "schedd"), ("NegotiatorLog", "negotiator")])
def test_fires_and_closes_when_the_daemon_starts(story, log, daemon):
    for at, down in ((100, 10), (110, 11), (121, 500)):
        story.line(at, log, BAD, FATAL)
        die(story, at, daemon, "exited with status 4", down=down)
    time_passes(story, 800)
    [incident] = story.alarms()
    assert (incident.kind, incident.subject, span(incident)) == ("job_queue_corrupt", daemon, (100, 621))
    assert "35,100" in incident.summary


def test_stays_open_while_the_master_waits_to_try_again(story):
    story.line(100, "SchedLog", BAD, FATAL)
    die(story, 100, "schedd", "exited with status 4", down=None)
    time_passes(story, 3000)
    [incident] = story.alarms()
    assert span(incident) == (100, None)


def test_near_miss_a_torn_last_record(story):
    story.line(100, "SchedLog", BAD, "ClassAdLog /spool/job_queue.log has the following issues: Detected unterminated")
    [note] = story.incidents()
    assert (note.kind, note.severity) == ("job_queue_corrupt", "info")


def test_fires_on_a_file_that_ends_early_after_an_orderly_exit(story):
    story.line(90, "SchedLog", "**** condor_schedd (condor_SCHEDD) pid 81 EXITING WITH STATUS 0")
    story.banner(100, "SchedLog", "schedd")
    story.line(
        100, "SchedLog", "ClassAdLog /spool/job_queue.log has the following issues: Detected unterminated log entry"
    )
    [incident] = story.alarms()
    assert (incident.kind, incident.culprits["path"]) == ("job_queue_corrupt", ["/spool/job_queue.log"])


@pytest.mark.parametrize("witness", ["MasterLog", "ads"])
def test_near_miss_the_words_in_the_log_of_a_schedd_that_runs_on(story, witness):
    fatal = 'ERROR "Error: corrupt log record 15 (byte offset 9) occurred inside closed transaction, recovery failed"'
    story.line(4000, "SchedLog", "WARNING: Encountered corrupt log record 15 (byte offset 9)", fatal)
    if witness == "MasterLog":
        spawn(story, 3900, "schedd")
        time_passes(story, 4300)
    else:
        story.ad(4300, "Scheduler", DaemonStartTime=START)
    assert story.alarms() == []
