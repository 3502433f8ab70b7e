"""What people paste into a report: a few lines of one log, or one dump of ads."""

import pytest

from tests.support.story import START

NO_WORKER = "ForkWork: not forking because reached max workers 8"
QUEUE_FULL = (
    "SharedPortServer: server was busy, failed to connect to /var/lock/condor/daemon_sock/2211_ab12_3 as requested by "
    "<192.0.2.{n}:4001>: Resource temporarily unavailable (err=11)"
)
NOT_LISTENING = (
    "SharedPortServer: server was busy, failed to connect collector as requested by STARTD <192.0.2.{n}:4001>: "
    "primary (abc/collector): Connection refused (111); alt (/run/collector): Connection refused (111)"
)
LOCKED_OUT = (
    "WARNING: child process 4{n} reports that it has spent 43.1% of its time waiting for a lock to its log file."
)
RECURRING = [
    ("shared_port_saturated", "SharedPortLog", 2, NO_WORKER),
    ("shared_port_saturated", "SharedPortLog", 6, QUEUE_FULL),
    ("query_storm", "SchedLog", 6, NO_WORKER),
    ("shadows_hung_on_filesystem", "SchedLog", 2, "ERROR: Child pid 4{n} appears hung! Killing it hard."),
    ("file_descriptors_exhausted", "CollectorLog", 2, "WARNING: file descriptor safety level exceeded:  limit 820"),
    ("collector_overloaded", "CollectorLog", 6, "QueryWorker: dropping low priority query request due to max pending"),
]


def kinds(story):
    return [incident.kind for incident in story.alarms()]


@pytest.mark.parametrize(("kind", "log", "count", "message"), RECURRING)
def test_fires_on_a_few_lines_that_were_picked_out(story, kind, log, count, message):
    story.every(5, 0, 5 * count, log, message)
    assert kinds(story) == [kind]


@pytest.mark.parametrize(("log", "count", "message"), [case[1:] for case in RECURRING])
def test_near_miss_the_same_few_lines_in_a_whole_log(story, log, count, message):
    story.every(5, 0, 5 * count, log, message)
    story.every(1, -300, 300, log, "Nothing of note")
    assert kinds(story) == []


@pytest.mark.parametrize(
    ("kind", "log", "step", "count", "message"),
    [
        ("shadows_hung_on_filesystem", "SchedLog", 7, 8, LOCKED_OUT),
        ("shadows_hung_on_filesystem", "ShadowLog", 20, 8, "UserLog::doWriteEvent(): locking file took 310 seconds"),
        ("slow_spool_disk", "SchedLog", 15, 3, "Transaction::Commit(): fsync() took 11 seconds to run"),
        ("query_storm", "SchedLog", 3, 300, NO_WORKER),
        ("collector_unreachable", "SharedPortLog", 5, 60, NOT_LISTENING),
        ("collector_unreachable", "StartLog", 300, 2, "Failed to start non-blocking update to <192.0.2.1:9618>."),
        ("schedd_blocked_on_filesystem", "ShadowLog", 10, 20, "ChildAliveMsg: failed to send DC_CHILDALIVE to parent"),
        (
            "disk_full",
            "ShadowLog",
            10,
            8,
            "ReliSock::get_file: write() returned -1: No space left on device (errno=28)",
        ),
    ],
)
def test_fires_on_one_log_alone(story, kind, log, step, count, message):
    story.every(step, 0, step * count, log, message)
    assert kinds(story) == [kind]


def test_fires_on_forks_refused_within_one_second(story):
    story.line(0, "SchedLog", *["Create_Process: fork() failed: Cannot allocate memory (12)"] * 6)
    assert kinds(story) == ["out_of_memory"]


def test_fires_on_handshakes_that_clients_abandoned_during_a_silence(story):
    story.every(7, 0, 200, "SchedLog", "Number of Active Workers 0")
    story.line(500, "SchedLog", *["AUTHENTICATE: handshake failed!"] * 5)
    assert kinds(story) == ["schedd_blocked_on_filesystem"]


def test_an_old_shared_port_names_the_socket_without_its_path(story):
    story.every(1, 0, 30, "SharedPortLog", QUEUE_FULL)
    [incident] = story.alarms()
    assert "of the daemon behind socket 2211_ab12_3 was full" in incident.summary


REJECTED = "      Rejected 1{n}.0 bob@example.org <192.0.2.5:4001>: no match found"
STARTED, FINISHED = (f"---------- {word} Negotiation Cycle ----------" for word in ("Started", "Finished"))


@pytest.mark.parametrize("ending", [(), (FINISHED,)])
def test_fires_on_a_cycle_whose_start_was_rotated_away(story, ending):
    story.every(1, 0, 120, "NegotiatorLog", *[REJECTED] * 20)
    story.line(120, "NegotiatorLog", *ending)
    [incident] = story.alarms()
    assert (incident.kind, incident.culprits["user"]) == ("poor_autoclustering", ["bob"])


def test_fires_on_minutes_spent_on_a_hundred_requests(story):
    story.line(0, "NegotiatorLog", STARTED, "Phase 2:  Performing accounting ...", "Phase 3:  Sorting submitter ads")
    story.every(1, 0, 120, "NegotiatorLog", REJECTED)
    story.line(120, "NegotiatorLog", FINISHED)
    [incident] = story.alarms()
    assert (incident.kind, incident.alternatives) == ("slow_negotiation", ["poor_autoclustering"])


@pytest.mark.parametrize(
    ("cpu", "removed", "kind"),
    [(0.8, 0, "schedd_blocked_on_filesystem"), (97.0, 0, "schedd_overloaded"), (4.0, 31786, "mass_job_state_change")],
)
def test_one_saturated_scheduler_ad(story, cpu, removed, kind):
    load = {"RecentDaemonCoreDutyCycle": 0.997, "MonitorSelfCPUUsage": cpu, "MonitorSelfTime": START - 100}
    story.ad(0, "Scheduler", DaemonStartTime=START - 86400, TotalJobAds=31823, TotalRemovedJobs=removed, **load)
    assert kinds(story) == [kind]


@pytest.mark.parametrize(("dropped", "expected"), [(900, ["collector_overloaded"]), (9, [])])
def test_one_collector_ad(story, dropped, expected):
    story.ad(0, "Collector", RecentDroppedQueries=dropped, DroppedQueries=5000, RecentDaemonCoreDutyCycle=0.6)
    assert kinds(story) == expected


@pytest.mark.parametrize(("others_heard", "expected"), [(1290, ["negotiator_stalled"]), (0, [])])
def test_one_dump_with_an_old_negotiator_ad(story, others_heard, expected):
    story.ad(0, "Negotiator", LastNegotiationCycleDuration0=2)
    story.ad(others_heard, "DaemonMaster")
    story.poll(1300)
    assert kinds(story) == expected


def test_fires_on_one_denial_for_each_of_many_nodes(story):
    denied = "PERMISSION DENIED to condor@pool from host 192.0.2.{n} for command 0, access level ADVERTISE_STARTD"
    story.every(5, 0, 50, "CollectorLog", denied)
    assert kinds(story) == ["auth_failure_storm"]


def test_exceptions_on_the_only_node_in_the_log_may_be_a_black_hole(story):
    offered = "(5.{n}) (4{n}): Request to run on slot1@ep3.example.org <192.0.2.13:9618> was ACCEPTED"
    excepted = '(5.{n}) (4{n}): ERROR "Error from slot1@ep3.example.org: No sandbox" at line 5 in file pseudo_ops.cpp'
    story.every(5, 0, 30, "ShadowLog", offered, excepted)
    [incident] = story.alarms()
    assert (incident.alternatives, incident.culprits["node"]) == (["black_hole_node"], ["ep3.example.org"])


def test_one_scheduler_ad_at_its_limit(story):
    story.ad(0, "Scheduler", MaxJobsRunning=10_000, ShadowsRunning=10_000, TotalIdleJobs=40_000)
    assert [incident.kind for incident in story.incidents()] == ["running_job_limit"]


def test_fires_on_the_negotiators_timeouts_without_their_cycles(story):
    gave_up = "    Failed to send NEGOTIATE command to bob@example.org (<192.0.2.5:9618?sock=2211_ab12_3>)"
    timeout = "condor_read(): timeout reading 5 bytes from schedd bob@example.org."
    story.every(80, 0, 400, "NegotiatorLog", timeout, gave_up)
    [incident] = story.alarms()
    assert (incident.kind, incident.host, incident.confidence) == ("schedd_blocked_on_filesystem", "192.0.2.5", "low")


def test_fires_on_lost_nodes_that_only_an_address_names(story):
    story.every(1, 0, 12, "ShadowLog", "(5.{n}) (4{n}): Can no longer talk to condor_starter <192.0.2.{n}:9618>")
    story.every(1, 60, 72, "ShadowLog", "(5.{n}) (4{n}): locateStarter(): Failed to connect to startd <192.0.2.{n}:9>")
    assert kinds(story) == ["execute_nodes_lost"]


def test_fires_on_a_few_seconds_of_nodes_that_cannot_connect_back(story):
    failure = "CCBClient: received failure message from CCB server cm about slot1@ep{n}: failed to connect"
    story.every(1, 0, 10, "SchedLog", failure)
    assert kinds(story) == ["ccb_failures"]


def test_near_miss_a_long_cycle_that_stood_still_between_quick_requests(story):
    story.line(0, "NegotiatorLog", STARTED, *[REJECTED] * 300)
    story.line(70, "NegotiatorLog", *[REJECTED] * 300, FINISHED)
    assert "poor_autoclustering" not in kinds(story)
