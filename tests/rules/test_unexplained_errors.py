import pytest

from condor_triage.analyze.run import analyze
from condor_triage.config.settings import Settings
from tests.support import recordings
from tests.support.story import seconds

ODD = "Plugin {n} could not map /srv/data/run{n}/index"


def test_fires_by_template_with_count_first_time_and_the_upgrade_before(story):
    story.banner(0, "SchedLog", "schedd", "23.9.6")
    story.line(999, "SchedLog", "**** condor_schedd (condor_SCHEDD) pid 81 EXITING WITH STATUS 0")
    story.banner(1000, "SchedLog", "schedd", "24.0.1")
    story.every(10, 1030, 1500, "SchedLog", ODD)
    analysis = story.analysis()
    [lead] = analysis.unexplained
    assert (analysis.incidents, lead.severity) == ([], "info")
    assert lead.summary == (
        'The schedd logged "Plugin <n> could not map <path>" 47 times, '
        "first 30 s after the schedd went from version 23.9.6 to 24.0.1."
    )
    assert (seconds(lead.started_at), seconds(lead.ended_at)) == (1030, 1490)
    assert "run0/index" in lead.evidence[0].text


def test_fires_with_the_reconfiguration_of_another_daemon_on_the_host(story):
    story.line(100, "MasterLog", "Got SIGHUP.  Re-reading config files.")
    story.every(10, 110, 130, "ShadowLog", ODD)
    [lead] = story.analysis().unexplained
    assert lead.summary.endswith("first 10 s after the master was reconfigured.")


def test_the_count_outlasts_the_events_that_are_kept(story):
    story.every(60, 0, 86400, "SchedLog", ODD)
    [lead] = story.analysis().unexplained
    assert ("1,440 times" in lead.summary, seconds(lead.started_at)) == (True, 0)


def test_a_flood_of_wordings_is_counted_together(story):
    for number in range(60):
        story.line(number, "SchedLog", f"cannot {'x' * (number + 1)}")
    leads = story.analysis().unexplained
    assert (len(leads), sum("other wordings were logged 35 times" in lead.summary for lead in leads)) == (26, 1)


def test_near_miss_routine_lines_and_those_that_only_follow_another(story):
    story.every(
        10,
        0,
        100,
        "SchedLog",
        "Loaded 0 job factories, 0 were paused, 0 failed to load",
        "DaemonCore: Can't receive command request from 192.0.2.4 (perhaps a timeout?)",
        "ERROR - Staging of job files failed!",
        "ERROR: SECMAN:2004:Server rejected our session id",
        'group quota: WARNING: defaulting submitter "various_dSlot_users" to root group',
    )
    assert story.analysis().unexplained == []


@pytest.mark.parametrize(
    ("log", "message", "count"),
    [
        ("ShadowLog", "({n}.0) (9): Job {n}.0 going into Hold state (code 13,2): Transfer input files failure", 3),
        ("SchedLog", "DC_AUTHENTICATE: required authentication of 192.0.2.9 failed: AUTHENTICATE:1003:Failed", 7),
        ("SchedLog", "Failed to send REQUEST_CLAIM to startd slot1@ep{n} <192.0.2.7:9618> for bob: SECMAN:2003:TCP", 2),
    ],
)
def test_known_failures_under_their_threshold_are_listed_with_count_and_line(story, log, message, count):
    story.every(200, 0, 200 * count, log, message)
    analysis = story.analysis()
    [lead] = analysis.unexplained
    assert analysis.incidents == []
    assert lead.summary.startswith("Too little for a diagnosis")
    assert lead.summary.endswith(f" {count} times.")
    assert lead.evidence[0].text.endswith(message.replace("{n}", "0"))


def test_near_miss_the_failures_of_an_incident(story):
    denied = "PERMISSION DENIED to bob@x from host 192.0.2.9 for command 1112 (QMGMT_WRITE_CMD), access level WRITE"
    story.every(1, 0, 600, "SchedLog", denied)
    analysis = story.analysis()
    assert (len(analysis.incidents), analysis.unexplained) == (1, [])


@pytest.mark.parametrize(
    ("log", "message"),
    [
        ("MasterLog", "procd (pid = 71) exited unexpectedly with status 256"),
        ("StartLog", "Token requested not yet approved; please ask collector cm admin to approve request ID 123."),
        ("GridmanagerLog.bob", "resource ce.example.org is now down"),
        ("StarterLog.slot1", "Scratch execute directory disappeared unexpectedly"),
        ("MasterLog", "HA poll detected broken lock"),
    ],
)
def test_failures_without_the_usual_words_are_noticed(story, log, message):
    story.line(0, log, message)
    analysis = story.analysis()
    assert any(message in item.text for lead in analysis.incidents + analysis.unexplained for item in lead.evidence)


def test_near_miss_a_table_heading_and_a_normal_job_end(story):
    story.line(0, "JobRouterLog", "Route Name   Submitted/Max   Idle/Max   Throttle Recent: Started Succeeded Failed")
    story.line(0, "SchedLog", " Done     Pre   Queued    Post   Ready   Un-Ready   Failed   Futile")
    story.line(0, "ShadowLog", "(1.0) (9): Could not read job ClassAd update from starter, assuming final_update")
    assert story.analysis().unexplained == []


def test_the_other_logs_of_a_recent_release_spoil_no_all_clear(story):
    for log in ("SchedLog", "LibrarianLog", "PlacementdLog", "TransfererLog", "VMGahpLog"):
        story.line(0, log, "Daemon Log is logging: D_ALWAYS")
    [folder] = story.write().iterdir()
    (folder / "ShadowReconnectLog").write_text("1772442000,1.0,bob,12,1\n")
    (folder / "adstash.log").write_text("2026-03-02 09:00:00,123 : root:INFO - Processing\n")
    assert story.analysis().warnings == []


@pytest.mark.parametrize("name", ["healthy_upgrade", "stock_healthy_quiet"])
def test_near_miss_ordered_stops_and_what_fails_because_of_them(name):
    leads = analyze([recordings.inputs(name)], Settings(timezone=recordings.truth(name)["timezone"])).unexplained
    assert [lead.summary for lead in leads] == []
