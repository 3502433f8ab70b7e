"""What only happens live: old evidence, wrong clocks, logs that cannot be read, and records out of turn."""

import pytest

from condor_triage.config.settings import Settings
from condor_triage.messages.observations import SPOOL_REFUSES, STALLED
from condor_triage.messages.probe import FullDisk, Mount, ProbeSample, Wait
from condor_triage.messages.snapshot import Ad, Snapshot
from condor_triage.notifier.backtest import count_messages
from tests.diagnosis.live import SENDER, Live
from tests.support.daemon_lives import die, negotiate
from tests.support.story import HOST, START, seconds

YEAR = 365 * 86400
REFUSED = "ForkWork: not forking because reached max workers 50"
IDLE = "About to update statistics in shared_port daemon ad file at /var/lock/condor/shared_port_ad :"


def saturate(story, start, end):
    story.every(2, start, end, "SharedPortLog", REFUSED)


def idle(story, start, end):
    story.every(20, start, end, "SharedPortLog", IDLE)
    story.every(60, start, end, "SchedLog", "Number of Active Workers 0")


def crash_with_backoff(story, last):
    """The master waits ever longer, and by now for over half an hour."""
    at = last - sum(9 + 2**n for n in range(11))
    for n in range(12):
        story.banner(at - 1, "SchedLog", "schedd")
        die(story, at, "schedd", pid=n)
        story.line(at, "MasterLog", f"restarting /usr/sbin/condor_schedd in {9 + 2**n} seconds")
        at += 9 + 2**n


def test_a_first_start_tells_of_a_schedd_that_is_still_down(story):
    crash_with_backoff(story, -240)
    live = Live(story).run(30)
    [incident] = live.told()
    assert (incident.kind, incident.ended_at) == ("daemon_crash_loop", None)
    assert count_messages(live.updates, Settings()) == 1


def test_so_does_a_start_after_downtime(story):
    idle(story, 0, 60)
    crash_with_backoff(story, 60 + 36 * 60)
    live = Live(story).run(10)
    live.now = 60 + 53 * 60
    [incident] = live.run(live.now + 30).told()
    assert (incident.kind, incident.ended_at) == ("daemon_crash_loop", None)


@pytest.mark.parametrize("ago", [200, 86400])
def test_a_fault_that_ended_before_the_first_start_is_told_to_nobody(story, ago):
    saturate(story, -ago - 100, -ago)
    live = Live(story).run(200)
    assert live.updates
    assert live.told() == []


@pytest.mark.parametrize(
    ("wrong", "offset"),
    [("host_clock", -1200), ("host_clock", 1200), ("stamps", -6 * 3600), ("stamps", 9 * 3600), ("stamps", -1200)],
)
@pytest.mark.parametrize("start", [-100, 300], ids=["from before the start", "later"])
def test_a_source_with_wrong_times_is_measured_corrected_and_reported(story, wrong, offset, start):
    idle(story, -300, 900)
    saturate(story, start, 500)
    live = Live(story)
    setattr(live, wrong, offset)
    [incident] = live.run(max(start, 0) + 60).told()
    assert (incident.kind, incident.ended_at) == ("shared_port_saturated", None)
    [incident] = live.run(900).told()
    assert (seconds(incident.started_at), seconds(incident.ended_at)) == pytest.approx((start, 500), abs=12)
    assert count_messages(live.updates, Settings()) == count_messages(Live(story).run(900).updates, Settings())
    assert "times here are corrected" in incident.evidence[-1].text
    [source] = live.engine.coverage().sources
    expected = (offset, 0) if wrong == "host_clock" else (0, offset)
    assert (source.clock_offset, source.stamp_offset) == pytest.approx(expected, abs=12)


def test_a_daemon_that_stays_down_after_its_cause_is_over_is_told_by_itself(story):
    idle(story, 0, 3000)
    story.line(100, "MasterLog", "The system clock jumped 1300 seconds unexpectedly.  Restarting all daemons")
    die(story, 100, "startd", down=None)
    live = Live(story).run(600)
    assert [(item.kind, item.symptoms) for item in live.told() if item.ended_at] == [
        ("clock_jump", ["daemon_crash_loop"])
    ]
    assert [item.kind for item in live.run(3000).told() if not item.ended_at] == ["daemon_crash_loop"]


def test_a_backlog_is_no_wrong_clock(story):
    saturate(story, 0, 100)
    idle(story, 0, 4000)
    backlog, live = Live(story), Live(story, 4000)
    held = []
    backlog.feed = held.append
    backlog.run(4000)
    live._batches, live.vouches = list, False
    for start in range(0, len(held), 100):
        live.run(live.now + 5)
        for observation in held[start : start + 100]:
            observation.type == "tick" or live.feed(observation)
    assert [(seconds(item.started_at), item.late) for item in live.engine.incidents()] == [(0, True)]


def test_a_quiet_hosts_first_lines_keep_their_times_while_the_correlator_is_away(story):
    story.line(0, "SharedPortLog", IDLE)
    saturate(story, 400, 500)
    live = Live(story).run(100)
    feed = live.feed
    live.feed = lambda observation: observation.type == "tick" or feed(observation)
    live.run(600).feed = feed
    [incident] = live.run(900).engine.incidents()
    assert (seconds(incident.started_at), seconds(incident.ended_at)) == (400, 498)


def test_a_step_of_a_hosts_clock_is_a_jump_and_later_faults_keep_their_true_time(story):
    idle(story, 0, 1500)
    saturate(story, 1000, 1100)
    live = Live(story).run(300)
    live.host_clock = 600
    jump, saturated = live.run(1500).told()
    assert (jump.kind, jump.ended_at is None, saturated.symptoms) == ("clock_jump", False, [])
    assert seconds(saturated.started_at) == pytest.approx(1000, abs=12)


def test_one_stamp_a_day_ahead_does_not_end_an_open_fault(story):
    saturate(story, 0, 600)
    live = Live(story).run(195)
    live.stamps = 86400
    live.run(205)
    live.stamps = 0
    [incident] = live.run(590).told()
    assert not any(update.ended_at for update in live.updates if update.id == incident.id)
    assert seconds(live.run(800).told()[0].ended_at) == 598


@pytest.mark.parametrize("shipper_too", [True, False], ids=["in watch", "on a site"])
@pytest.mark.parametrize(("wrong_by", "wrong_for"), [(YEAR, 25), (-YEAR, 25), (YEAR, 1200), (7200, 25)])
def test_our_own_clock_being_wrong_for_a_while_does_no_lasting_harm(story, shipper_too, wrong_by, wrong_for):
    idle(story, 0, 4000)
    saturate(story, 3000, 3200)
    live = Live(story).run(400)
    live.monitor_clock = wrong_by
    live.host_clock, live.stamps = (wrong_by, -wrong_by) if shipper_too else (0, 0)
    live.run(400 + wrong_for).restart()
    live.monitor_clock = live.host_clock = live.stamps = 0
    [incident] = live.run(3500).told()
    assert (incident.kind, seconds(incident.started_at), seconds(incident.ended_at)) == (
        "shared_port_saturated",
        3000,
        3198,
    )
    assert live.engine.coverage().doubts == []


def test_a_blink_of_our_clock_does_not_end_an_open_fault(story):
    saturate(story, 0, 600)
    live = Live(story).run(200)
    live.monitor_clock, live.host_clock, live.stamps = YEAR, YEAR, -YEAR
    live.run(225)
    live.monitor_clock = live.host_clock = live.stamps = 0
    assert len(live.run(590).told()) == 1
    assert not any(update.ended_at or update.withdrawn for update in live.updates)


@pytest.mark.parametrize("heartbeat", [{"unreadable": {"/var/log/condor": "Permission denied"}}, {}])
def test_logs_that_cannot_be_read_are_told_and_leave_the_pool_unknown(story, heartbeat):
    idle(story, 0, 900)
    live = Live(story).run(100)
    assert live.engine.coverage().doubts == []
    live.vouches, live.heartbeat = False, heartbeat
    [incident] = live.run(300).told()
    assert (incident.kind, incident.subject, incident.ended_at) == ("source_lost", "logs", None)
    assert incident.culprits.get("path", []) == list(heartbeat.get("unreadable", []))
    coverage = live.engine.coverage()
    assert coverage.doubts == [coverage.sources[0].problem] != [""]
    live.vouches, live.heartbeat = True, {}
    assert live.run(400).told()[0].ended_at
    assert live.engine.coverage().doubts == []


def test_logs_that_all_ended_days_ago_are_not_healthy(story):
    idle(story, -3 * 86400 - 600, -3 * 86400)
    live = Live(story).run(30)
    assert "no line newer than 72.0 h" in live.engine.coverage().doubts[0]
    assert [(item.kind, item.subject) for item in live.run(400).told()] == [("source_lost", "logs")]


def test_daemons_that_were_told_to_stop_are_neither_a_page_nor_healthy(story):
    story.banner(-9000, "SchedLog", "schedd")
    story.line(-8000, "SchedLog", "Got SIGTERM. Performing graceful shutdown.")
    story.line(-7999, "SchedLog", "**** condor_schedd (condor_SCHEDD) pid 7 EXITING WITH STATUS 0")
    live = Live(story).run(400)
    coverage = live.engine.coverage()
    assert (live.told(), coverage.doubts, len(coverage.stopped_by_order)) == ([], [], 1)


def test_a_dead_letter_that_is_fed_back_late_changes_the_diagnosis_once(story):
    idle(story, 0, 900)
    saturate(story, 101, 110)
    letters = []

    def lose(batch):
        return "fork_limit" in batch.events and not letters.append(batch)

    live = Live(story).run(400, lose)
    assert live.updates == []
    for letter in letters * 2:
        live.feed(letter)
    [incident] = live.run(500).told()
    assert (incident.kind, seconds(incident.ended_at), "5 " in incident.summary) == ("shared_port_saturated", 109, True)


def stall(live, start, end, daemon, point, also=()):
    """The probe's samples of it, which go on for a minute, with all else that is sent meanwhile."""
    mount = Mount(point=point, type="nfs4", source=f"nfs1:{point}", server="nfs1", remote=True, unanswered=20)
    place = {"daemon": daemon, "state": "file", "pid": 7, "paths": [f"{point}/job.log"], "mount": mount}
    for now in range(start + 5, end + 60, 5):
        last = min(now, end)
        times = {
            "since": START + start,
            "last": START + last,
            "seconds": min(last - start, 60),
            "longest": last - start,
        }
        wait = Wait(**place, **times, processes=6 if daemon == "shadow" else 1, owners={"carol": 6})
        waits = [wait, *(wait.model_copy(update={"daemon": other}) for other in also)]
        live.run(now + 5).feed(ProbeSample(**SENDER, at=START + now, waits=waits))


def fill_the_disk(live, start, end):
    full = [FullDisk(setting="SPOOL", path="/var/lib/condor/spool", mount="/var", free_bytes=0)]
    for now in range(start, end, 5):
        live.run(now + 5).feed(ProbeSample(**SENDER, at=START + now, full_disks=full))
    live.feed(ProbeSample(**SENDER, at=START + end))


HARMS = {
    "schedd_blocked_on_filesystem": lambda live, start, end: stall(live, start, end, "schedd", "/var/log/condor"),
    "disk_full": fill_the_disk,
}


@pytest.mark.parametrize(
    ("kind", "reason", "others"),
    [
        ("schedd_blocked_on_filesystem", STALLED, []),
        ("schedd_blocked_on_filesystem", "Permission denied", ["source_lost"]),
        ("disk_full", f"{SPOOL_REFUSES}: database or disk is full", []),
        ("disk_full", STALLED, ["source_lost"]),
    ],
)
def test_a_fault_that_blinds_the_shipper_too_is_one_incident(story, kind, reason, others):
    idle(story, 0, 100)
    idle(story, 300, 600)
    live = Live(story).run(100)
    live.vouches, live.heartbeat = False, {"unreadable": {"/var/log/condor": reason}}
    HARMS[kind](live, 100, 300)
    assert live.engine.coverage().doubts
    live.vouches, live.heartbeat = True, {}
    assert [item.kind for item in live.run(600).told()] == [kind, *others]


def test_a_shipper_that_stays_blind_after_the_stall_is_told(story):
    idle(story, 0, 100)
    live = Live(story).run(100)
    live.vouches, live.heartbeat = False, {"unreadable": {"/var/log/condor": STALLED}}
    stall(live, 100, 300, "schedd", "/home")
    assert [item.kind for item in live.run(1200).told() if not item.ended_at] == ["source_lost"]
    sent = count_messages(live.updates, Settings())
    assert count_messages(live.run(3000).updates, Settings()) == sent


@pytest.mark.parametrize(("stalled", "kind"), [(True, "schedd_blocked_on_filesystem"), (False, "clock_jump")])
def test_minutes_missing_from_every_log_are_no_clock_jump_if_the_probe_lived_through_them(story, stalled, kind):
    for start, end in ((0, 600), (900, 1200)):
        negotiate(story, start, end)
        for log in ("SchedLog", "StartLog"):
            story.every(10, start, end, log, "all is well")
    live = Live(story).run(600)
    live.feed(ProbeSample(**SENDER, at=START + 595))
    if stalled:
        stall(live, 600, 900, "schedd", "/var/log/condor", also=["negotiator"])
    else:
        live.now = 900
    live.run(max(live.now, 905)).feed(ProbeSample(**SENDER, at=START + live.now))
    assert [item.kind for item in live.run(1200).told()] == [kind]


def test_a_mount_that_stalls_twice_keeps_both_times_on_record(story):
    idle(story, 0, 3600)
    live = Live(story)
    stall(live, 100, 220, "shadow", "/home")
    stall(live, 640, 760, "shadow", "/home")
    [incident] = live.run(3600).told()
    assert [(seconds(item.started_at), seconds(item.ended_at)) for item in incident.occurrence_times] == [
        (100, 220),
        (640, 760),
    ]
    assert (incident.occurrences, incident.duration()) == (2, 240)


@pytest.mark.parametrize(("daemon", "point"), [("schedd", "/home"), ("shadow", "/data")])
def test_a_later_stall_neither_explains_nor_reopens_another(story, daemon, point):
    idle(story, 0, 630)
    idle(story, 770, 1200)
    live = Live(story)
    stall(live, 100, 220, "shadow", "/home")
    stall(live, 640, 760, daemon, point)
    found = [
        (seconds(item.started_at), item.occurrences, item.withdrawn, item.symptoms) for item in live.run(1200).told()
    ]
    assert found == [(100, 1, False, []), (640, 1, False, [])]


@pytest.mark.parametrize(
    ("poll", "doubt"), [({"error": "timed out"}, "did not answer"), ({"denied": True}, "our login")]
)
def test_a_pool_whose_collector_cannot_be_read_is_not_healthy(story, poll, doubt):
    idle(story, 0, 100)
    live = Live(story).run(50)
    live.feed(Snapshot(pool="pool", source="collector@monitor", at=START + 50, **poll))
    assert [doubt in sentence for sentence in live.engine.coverage().doubts] == [True]
    live.run(70).feed(Snapshot(pool="pool", source="collector@monitor", at=START + 70))
    assert live.engine.coverage().doubts == []


@pytest.mark.parametrize("refuted", [240, 270])
def test_news_that_undoes_a_cause_does_not_leave_its_stale_symptom_to_be_told(story, refuted):
    story.every(20, 0, 600, "NegotiatorLog", "---------- Finished Negotiation Cycle ----------")
    story.line(100, "NegotiatorLog", 'ERROR "Out of memory!  9s ago: vsize=41 KB, rss=39 KB" at line 1 in file x')
    story.line(refuted, "CollectorLog", "Create_Thread: fork() failed: Cannot allocate memory (12)")  # wakes one rule
    live = Live(story).run(refuted)
    lived_on = Ad(type="Negotiator", name=HOST, host=HOST, attributes={"DaemonStartTime": START - 9000})
    live.feed(Snapshot(pool="pool", source="collector", at=START + refuted, ads=[lived_on]))
    live.run(600)
    assert [(item.kind, item.severity) for item in live.told()] == [("out_of_memory", "info")]
