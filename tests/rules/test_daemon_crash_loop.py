import pytest

from condor_triage.analyze.run import observations
from condor_triage.config.settings import Settings
from condor_triage.diagnosis.ledger import MAX_FINDINGS
from condor_triage.messages.observations import Tick
from tests.support.daemon_lives import (
    SEGFAULT,
    SIGKILL,
    abort_cycles,
    die,
    kinds,
    span,
    spawn,
    stop,
    time_passes,
)
from tests.support.engine_runs import in_small_batches, revisions
from tests.support.story import START, seconds


def test_fires_on_a_loop_and_closes_once_the_daemon_stays_up(story):
    for at in (100, 120, 145):
        die(story, at, "schedd")
    time_passes(story, 400)
    [incident] = story.alarms()
    assert (incident.kind, incident.severity, span(incident)) == ("daemon_crash_loop", "critical", (100, 155))
    assert incident.culprits == {"daemon": ["schedd"]}
    assert "3 times" in incident.summary


def test_fires_on_one_crash_with_its_last_words(story):
    story.line(100, "StartLog", 'ERROR "Invalid slot type" at line 9 in file slot_builder.cpp')
    die(story, 100, "startd", "exited with status 4")
    [incident] = story.alarms()
    assert (incident.severity, incident.ended_at) == ("warning", None)
    assert incident.summary == "The startd crashed once. It exited with status 4: Invalid slot type."


def test_the_first_message_has_the_reason_although_the_masters_line_came_first(story):
    time_passes(story, 90)
    story.line(90, "SchedLog", "Sent ad to 1 collectors")
    story.line(100, "SchedLog", 'ERROR "SPOOL must be defined." at line 9 in file qmgmt.cpp')
    die(story, 100, "schedd", "exited with status 4", down=None)
    batches = [
        item
        for item in in_small_batches(observations([story.write()], Settings(timezone="UTC", pool="pool")), 5)
        if item.type == "log_batch"
    ]
    batches.sort(key=lambda batch: (batch.first, batch.log.daemon))
    sequence = [item for batch in batches for item in (Tick(pool="pool", source="clock", at=batch.at), batch)]
    first, *_ = (update for update in revisions(sequence) if update.kind == "daemon_crash_loop")
    assert "SPOOL must be defined" in first.summary
    assert "`condor_config_val -v SPOOL`" in first.advice[0]


@pytest.mark.parametrize(
    ("order", "ended"), [("Preen pid is 9", None), ("Handling DAEMON_OFF command for SCHEDD", 5000)]
)
def test_a_daemon_that_its_master_has_yet_to_restart_is_open_until_it_is_turned_off(story, order, ended):
    die(story, 100, "schedd", down=None)
    story.line(5000, "MasterLog", order)
    time_passes(story, 7000)
    assert [span(incident) for incident in story.alarms()] == [(100, ended)]


def test_a_sick_execute_node_does_not_explain_an_outage_of_the_collector(story):
    for at in range(100, 900, 60):
        die(story, at, "shared_port", host="ep77.example.org")
    story.line(0, "StartLog", "State change: IS_OWNER is false", host="ep77.example.org")
    abort_cycles(story, 200, 800)
    assert kinds(story.alarms()) == ["collector_unreachable", "daemon_crash_loop"]


def test_near_miss_a_banner_in_the_log_of_a_daemon_that_its_master_did_not_start_again(story):
    spawn(story, 0, "schedd")
    for at in (0, 500, 600, 700):
        story.banner(at, "SchedLog", "schedd")
    time_passes(story, 900)
    assert story.incidents() == []


def test_near_miss_a_fatal_error_in_the_log_of_a_daemon_whose_ad_shows_that_it_lived_on(story):
    story.line(300, "SchedLog", 'ERROR "Assertion ERROR on (ad)" at line 9 in file qmgmt.cpp')
    for at in range(0, 900, 60):
        story.ad(at, "Scheduler", DaemonStartTime=START - 5000)
    assert story.alarms() == []


def test_fires_once_on_a_slow_loop_and_stays_open_between_crashes(story):
    for at in range(0, 3600, 600):
        die(story, at, "credd")
    time_passes(story, 3500)
    [incident] = story.alarms()
    assert (incident.severity, span(incident)) == ("critical", (0, None))


def test_fires_when_the_program_is_missing(story):
    story.every(30, 0, 100, "MasterLog", "/usr/sbin/condor_schedd: Cannot execute (errno=2, No such file or directory)")
    [incident] = story.alarms()
    assert (incident.subject, incident.ended_at) == ("schedd", None)


def test_fires_from_the_daemons_own_log_at_the_time_of_the_stack_dump(story):
    story.line(
        0, "SchedLog", f"Sent ad to 1 collectors\nStack dump for process 81 at timestamp {START + 200} (9 frames)"
    )
    story.banner(210, "SchedLog", "schedd")
    [incident] = story.alarms()
    assert seconds(incident.started_at) == 200
    assert "once" in incident.summary


def test_fires_on_banners_with_no_exit_between_them(story):
    for at in (0, 100, 200):
        story.banner(at, "SchedLog", "schedd")
    [incident] = story.alarms()
    assert "out_of_memory" in incident.alternatives


def test_fires_from_ads_alone_with_low_confidence(story):
    for at in range(0, 600, 100):
        story.ad(at + 5, "Scheduler", DaemonStartTime=START + at)
    [incident] = story.alarms()
    assert (incident.kind, incident.confidence) == ("daemon_crash_loop", "low")


def test_a_host_that_lost_power_is_one_incident(story):
    for log, daemon in (("MasterLog", "master"), ("SchedLog", "schedd"), ("StartLog", "startd")):
        story.banner(0, log, daemon)
        story.banner(900, log, daemon)
    [incident] = story.alarms()
    assert incident.subject == "master"


def test_crashes_of_two_daemons_are_two_incidents(story):
    die(story, 100, "schedd")
    die(story, 110, "startd", pid=82)
    assert sorted(incident.subject for incident in story.alarms()) == ["schedd", "startd"]


@pytest.mark.parametrize("how", ["exited with status 0", "exited with status 1", SIGKILL, SEGFAULT])
def test_near_miss_ordered_stops_however_they_end(story, how):
    for at in (100, 200, 300):
        stop(story, at, "schedd", how=how)
    assert story.incidents() == []


def test_near_miss_a_daemon_that_shuts_itself_down(story):
    die(story, 100, "startd", "exited with status 99 (daemon will not restart automatically)", down=None)
    assert story.incidents() == []


def test_near_miss_a_forked_worker_dies_and_the_daemon_lives(story):
    time_passes(story, 0)
    story.line(100, "SchedLog", 'ERROR "Assertion ERROR on (ad)" at line 9 in file qmgmt.cpp')
    time_passes(story, 400)
    assert story.alarms() == []


def test_daemons_that_reject_the_same_configuration_are_one_incident(story):
    for pid, daemon in enumerate(("collector", "negotiator")):
        die(story, 100, daemon, "exited with status 4", pid)
    [incident] = story.alarms()
    assert sorted(incident.culprits["daemon"]) == ["collector", "negotiator"]


def test_the_same_crash_on_many_execute_nodes_is_one_incident(story):
    for number in range(5):
        die(story, 100 + 30 * number, "startd", "exited with status 4", host=f"ep{number}.example.org")
    [incident] = story.alarms()
    assert (incident.host, len(incident.affected["node"])) == ("ep0.example.org", 4)


def test_of_more_crashes_than_are_kept_the_worst_stay_and_the_rest_are_counted(story):
    died = "The {} (pid {}) died due to signal 11 (Segmentation fault)".format
    for number in range(MAX_FINDINGS + 5):
        story.line(
            0, "MasterLog", f"The STARTD (pid 7) exited with status {100 + number}", host=f"ep{number}.example.org"
        )
    story.every(30, 100, 300, "MasterLog", died("SCHEDD", "{n}"), host="submit.example.org")
    analysis = story.analysis()
    assert [item.host for item in analysis.incidents if item.severity == "critical"] == ["submit.example.org"]
    assert analysis.coverage[0].dropped == {"findings of daemon_crash_loop over its cap": 6}
