import pytest

from condor_triage.analyze.run import observations
from condor_triage.config.settings import Settings
from condor_triage.messages.observations import Heartbeat, Tick
from tests.support.daemon_lives import (
    die,
    span,
    spawn,
    time_passes,
)
from tests.support.engine_runs import final, revisions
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
    story.line(4000, "SchedLog", BAD, FATAL)
    if witness == "MasterLog":
        spawn(story, 3900, "schedd")
        time_passes(story, 4300)
    else:
        story.ad(4300, "Scheduler", DaemonStartTime=START)
    assert story.alarms() == []


@pytest.mark.parametrize("minutes_ago", [4, 17, 59])
def test_a_schedd_that_its_master_has_yet_to_try_again_is_told_of_at_a_first_start(story, minutes_ago):
    for at in (10, 530, 1570):
        spawn(story, at - 1, "schedd")
        story.line(at, "SchedLog", FATAL)
        die(story, at, "schedd", "exited with status 4", down=None)
    now = START + 1570 + 60 * minutes_ago
    batches = [
        item
        for item in observations([story.write()], Settings(timezone="UTC", pool="pool"))
        if item.type == "log_batch"
    ]
    beat = {"host": batches[0].host, "logs": [batch.log for batch in batches], "interval": 10}
    sequence = [
        Tick(pool="pool", source="clock", at=now),
        *(batch.model_copy(update={"at": now}) for batch in batches),
        Heartbeat(pool="pool", source="shipper", at=now, through=now, **beat),
        Tick(pool="pool", source="clock", at=now + 10),
    ]
    [incident] = final(revisions(sequence))
    assert (incident.kind, incident.ended_at, incident.late) == ("job_queue_corrupt", None, False)
