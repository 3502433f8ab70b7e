"""From /proc to an incident. tests/live does the same on real daemons."""

import itertools
import os
import threading
import time
from functools import partial
from types import SimpleNamespace

import pytest

from condor_triage.messages.snapshot import Ad, Snapshot
from condor_triage.shipper.probe import sampler
from condor_triage.shipper.probe.hang_guard import HangGuard
from condor_triage.shipper.probe.mounts import mount_of, parse_mounts
from condor_triage.shipper.probe.nfs_statistics import NfsCounters, parse_nfs_counters
from condor_triage.shipper.probe.queries import script_in
from tests.shipper.fake_proc import (
    ALICE,
    BOB,
    JOB_LOG,
    MASTER,
    MOUNTINFO,
    MOUNTSTATS,
    NFS,
    SCHEDD,
    SPOOL,
    Host,
    hanging,
)


@pytest.fixture
def host(tmp_path, monkeypatch):
    return Host.running(tmp_path, monkeypatch)


@pytest.fixture
def home_hangs(monkeypatch):
    with hanging(monkeypatch, "/nfs/home"):
        yield


def test_a_healthy_host_sends_a_small_sample_a_minute(host):
    host.wait(180)
    assert len(host.samples) == 4
    assert not any(sample.notable() or len(sample.encode()) > 250 for sample in host.samples)


def test_a_schedd_blocked_on_nfs_is_reported_with_mount_server_and_user_and_resolves(host):
    began = host.now
    host.set(SCHEDD, "openat", JOB_LOG, **NFS)
    host.wait(12)
    (host.root / "self/mountstats").write_text(
        MOUNTSTATS.replace("1000 1000 0 ", "1002 1005 1 ").replace("2000", "20000")
    )
    host.wait(15)
    [incident] = host.alarms()
    assert (incident.kind, incident.confidence) == ("schedd_blocked_on_filesystem", "high")
    assert incident.culprits == {"daemon": ["schedd"], "path": ["/nfs/home", "/nfs/home/alice"], "user": ["alice"]}
    assert incident.external_cause == "fileserver:nfs1.example.org"
    assert "2 operations there, in 9,000 ms each, with 3 retransmissions" in incident.evidence[-1].text
    assert "secret" not in incident.model_dump_json()
    host.wait(120)
    assert host.alarms()[0].severity == "critical"
    host.set(SCHEDD)
    ended = host.now
    host.wait(120)
    [incident] = host.alarms()
    assert (incident.started_at.timestamp(), incident.ended_at.timestamp()) == (began, ended)
    assert len({each.id for each in host.published}) == 1


def test_a_stall_that_outlasts_the_samples_and_a_restart_stays_one_open_incident(host):
    began = host.now
    host.set(SCHEDD, "write", JOB_LOG, **NFS)
    host.wait(60)
    host.restart_probe()
    host.wait(2200)
    assert {(each.id, each.ended_at, each.started_at.timestamp()) for each in host.published} == {
        (host.published[0].id, None, began)
    }


def test_a_link_into_the_mount_is_followed(host):
    (host.root / "files/home").symlink_to("nfs/old data")
    host.set(SCHEDD, "openat", "jobs.log", **NFS)
    host.wait(30)
    assert host.alarms()[0].culprits["path"] == ["/nfs/old data", "/nfs/old data/cwd"]


def test_repeated_slow_syncs_of_the_queue_are_a_slow_spool(host):
    beat = itertools.cycle([3, 0, 0])
    host.wait(45, lambda: host.set(SCHEDD, "fdatasync", f"{SPOOL}/job_queue.log", state="D", switches=next(beat)))
    [incident] = host.alarms()
    assert (incident.kind, incident.culprits["path"]) == ("slow_spool_disk", [str(SPOOL)])


def test_a_schedd_that_is_always_syncing_to_a_healthy_disk_is_not_blocked(host):
    host.wait(120, lambda: host.set(SCHEDD, "fdatasync", f"{SPOOL}/job_queue.log", state="D", switches=80))
    assert not any(sample.notable() for sample in host.samples)


def test_a_short_wait_now_and_then_is_no_incident(host):
    for _ in range(4):
        host.set(SCHEDD, "fsync", f"{SPOOL}/job_queue.log.tmp", state="D")
        host.wait(12)
        host.set(SCHEDD)
        host.wait(60)
    assert host.published == []


@pytest.mark.parametrize(("path", "channel"), [("socket:[4711]", "sk_wait_data"), ("/run/procd_pipe.9", "pipe_read")])
def test_waiting_for_a_peer_is_not_a_filesystem(host, path, channel):
    host.set(SCHEDD, "read", path, channel=channel)
    host.wait(60)
    assert host.published == []


def test_a_few_blocked_shadows_among_many_are_found_with_their_owners(host, monkeypatch):
    monkeypatch.setattr(sampler, "SHADOWS_PER_LOOK", 8)
    for pid in range(100, 300):
        host.start(pid, "condor_shadow", SCHEDD)
    host.wait(2)
    for pid, owner in {100: BOB, 200: ALICE, 299: ALICE}.items():
        host.set(pid, "write", JOB_LOG, **NFS | {"acting": owner})
    host.wait(55)
    [incident] = host.alarms()
    assert (incident.kind, incident.subject) == ("shadows_hung_on_filesystem", "shadow")
    assert (incident.culprits["path"][0], incident.culprits["user"]) == ("/nfs/home", ["alice", "bob"])


def test_one_mount_that_holds_shadows_and_then_the_schedd_is_one_incident(host):
    host.start(100, "condor_shadow", SCHEDD)
    host.set(100, "write", JOB_LOG, **NFS)
    host.wait(200)
    host.set(SCHEDD, "openat", JOB_LOG, **NFS)
    host.wait(30)
    [incident] = host.alarms()
    assert (incident.kind, incident.symptoms) == ("schedd_blocked_on_filesystem", ["shadows_hung_on_filesystem"])
    assert len({each.id for each in host.published}) == 1


def test_a_stalled_log_directory_that_holds_every_daemon_is_one_incident(host):
    for pid, daemon in enumerate(("schedd", "collector", "shared_port", "negotiator"), SCHEDD):
        if pid != SCHEDD:
            host.start(pid, f"condor_{daemon}", MASTER)
        host.set(pid, "write", f"/nfs/home/log/{daemon}", state="D")
        host.wait(15)
    host.wait(30)
    [incident] = host.alarms()
    assert (incident.kind, incident.culprits["path"][0]) == ("schedd_blocked_on_filesystem", "/nfs/home")


@pytest.mark.parametrize(
    "command, parent, facts",
    [
        ("condor_schedd", 1, {"uid": BOB}),
        ("condor_schedd", 1, {"nested": True}),
        ("condor_dagman", 1, {"uid": BOB}),
        ("a) S 1 (b", 1, {}),
    ],
    ids=["a user's own", "another container's", "a DAGMan that no schedd started", "an odd name"],
)
def test_other_processes_are_not_taken_for_daemons(host, command, parent, facts):
    host.start(100, command, parent, **facts)
    host.set(100, "write", JOB_LOG, **NFS)
    host.wait(40)
    assert host.published == []


def test_a_process_in_state_d_counts_whatever_its_call(host, home_hangs):
    host.start(100, "condor_shadow", SCHEDD)
    host.set(100, state="D", channel="folio_wait_bit_common", acting=ALICE)
    host.wait(30)
    assert [(each.culprits["path"], each.confidence) for each in host.alarms()] == [(["/nfs/home"], "medium")]


def test_a_wait_for_the_local_journal_is_not_blamed_on_a_dead_mount(host, home_hangs):
    host.start(100, "condor_shadow", SCHEDD)
    host.set(100, "close", state="D", channel="jbd2_log_wait_commit")
    host.wait(40)
    assert [(each.severity, each.culprits) for each in host.engine.incidents()] == [("info", {})]


def test_shadows_that_exit_on_two_dead_mounts_are_told_apart_by_what_they_had_open(host, monkeypatch):
    files = {100: (JOB_LOG, ALICE), 101: (JOB_LOG, ALICE), 102: ("/nfs/old data/bob.log", BOB)}
    for pid, (path, _) in files.items():
        host.start(pid, "condor_shadow", SCHEDD)
        host.set(pid, path=path)
    host.wait(10)
    with hanging(monkeypatch, "/nfs/home", "/nfs/old data"):
        for pid, (_, owner) in files.items():
            host.set(pid, "exit", state="D", channel="folio_wait_bit_common", acting=owner)
        host.wait(30)
    assert sorted((each.summary[:8], each.culprits["path"][0], *each.culprits["user"]) for each in host.alarms()) == [
        ("1 shadow", "/nfs/old data", "bob"),
        ("2 shadow", "/nfs/home", "alice"),
    ]


@pytest.mark.parametrize("pid", [SCHEDD, 100], ids=["schedd", "shadow"])
def test_a_later_stall_on_another_mount_is_another_incident(host, pid):
    host.start(100, "condor_shadow", SCHEDD)
    for path, owner in ((JOB_LOG, ALICE), ("/nfs/old data/bob.log", BOB)):
        host.set(pid, "write", path, **NFS | {"acting": owner})
        host.wait(40)
        host.set(pid)
        host.wait(45)
    assert sorted((each.external_cause, *each.culprits["user"], each.occurrences) for each in host.alarms()) == [
        ("fileserver:nfs1.example.org", "alice", 1),
        ("fileserver:nfs2", "bob", 1),
    ]


def test_more_blocked_shadows_than_one_look_takes_in_are_all_counted(host, monkeypatch):
    monkeypatch.setattr(sampler, "SHADOWS_PER_LOOK", 20)
    monkeypatch.setattr(sampler, "FOLLOWED_PER_LOOK", 10)
    for pid in range(100, 220):
        host.start(pid, "condor_shadow", SCHEDD)
        host.set(pid, "write", JOB_LOG, **NFS)
    host.wait(35)
    assert host.alarms()[0].summary.startswith("120 shadows have been blocked")


def test_a_moments_wait_before_the_stall_does_not_date_it(host):
    host.set(SCHEDD, "write", JOB_LOG, **NFS)
    host.wait(3)
    host.set(SCHEDD)
    host.wait(30)
    began = host.now
    host.set(SCHEDD, "write", JOB_LOG, **NFS)
    host.wait(30)
    assert host.alarms()[0].started_at.timestamp() == began


@pytest.mark.parametrize("restarted", [False, True])
@pytest.mark.parametrize("wakes", [0, 2], ids=["dead server", "slow server"])
def test_a_probe_that_was_starved_or_away_sees_no_recovery(host, wakes, restarted):
    def stall(seconds, **how):
        host.wait(seconds, lambda: host.set(SCHEDD, "write", JOB_LOG, **NFS, switches=wakes), **how)

    stall(32)
    stall(70, looking=False)
    if restarted:
        host.restart_probe()
    stall(60)
    assert {(each.id, each.ended_at) for each in host.published} == {(host.published[0].id, None)}


def test_shadows_that_queue_behind_a_server_that_moves_data_page_nobody(host):
    def server_at_work():
        sent = 400_000 + (host.now - began) * 2**24
        (host.root / "self/mountstats").write_text(MOUNTSTATS.replace(" 400000 ", f" {sent} "))

    began = host.now
    host.start(100, "condor_shadow", SCHEDD)
    host.set(100, "fsync", JOB_LOG, **NFS)
    host.wait(60, server_at_work)
    assert [each.severity for each in host.engine.incidents()] == ["info"]
    host.wait(30)
    assert len(host.alarms()) == 1, "the data has stopped"


@pytest.mark.parametrize(
    ("text", "point", "server"),
    [
        ("# homes\r\nbob nfs5:/b\r\ncarol -rw,soft \\\r\n  nfs6:/c\r\n", "/nfs/carol", "nfs6"),
        ("* -fstype=cifs,password=x ://files/&\n", "/nfs/carol", "files"),
        ("/nfs nfs7,nfs8:/all\n", "/nfs", "nfs7"),
        ("#!/bin/sh\nexec lookup $1\n", "/nfs", ""),
    ],
)
def test_an_automount_that_does_not_come_is_named_from_its_map(host, text, point, server):
    (host.root / "files/etc").mkdir()
    (host.root / "files/etc/auto.nfs").write_text(text)
    host.set(SCHEDD, "openat", "/nfs/carol/jobs.log", state="D", channel="autofs_wait")
    host.wait(15)
    [wait] = host.samples[-1].waits
    assert (wait.mount.point, wait.mount.server, "password" in wait.model_dump_json()) == (point, server, False)


def test_an_automount_whose_map_cannot_be_read_is_named_as_it_was_last_mounted(host):
    (host.root / "self/mountinfo").write_text("".join(MOUNTINFO.splitlines(keepends=True)[:2]))
    host.set(SCHEDD, "openat", JOB_LOG, state="D", channel="autofs_wait")
    host.wait(30)
    assert host.alarms()[0].external_cause == "fileserver:nfs1.example.org"


def test_one_look_does_not_hang_with_the_mount(host, home_hangs, monkeypatch):
    seconds = itertools.count(host.now)
    monkeypatch.setattr(sampler, "time", SimpleNamespace(time=lambda: next(seconds), sleep=lambda _: None))
    host.start(100, "condor_shadow", SCHEDD)
    host.set(100, "exit", **NFS)
    host.restart_probe()
    [wait] = host.sampler.once(8).waits
    assert (wait.daemon, wait.mount.point) == ("shadow", "/nfs/home")


def test_a_second_schedd_is_named(host):
    host.start(12, "condor_schedd", MASTER, arguments=["-f", "-local-name", "jobs2"])
    host.set(12, "write", JOB_LOG, **NFS)
    host.wait(30)
    assert host.alarms()[0].subject == "schedd@jobs2"


def test_a_blocked_close_is_placed_by_timing_the_mounts(host, home_hangs):
    host.set(SCHEDD, "close", **NFS)
    host.wait(30)
    [incident] = host.alarms()
    assert (incident.confidence, incident.culprits["path"]) == ("medium", ["/nfs/home"])


@pytest.mark.parametrize(("groups", "told"), [("100 2001", True), ("100", False), ("2001 2002", False)])
def test_a_close_as_condor_is_traced_to_the_last_user_by_their_own_group(host, home_hangs, monkeypatch, groups, told):
    names = {100: "users", 2001: "alice", 2002: "bob"}
    accounts = {
        "alice": SimpleNamespace(pw_name="alice", pw_gid=2001),
        "bob": SimpleNamespace(pw_name="bob", pw_gid=2002),
    }
    monkeypatch.setattr("grp.getgrgid", lambda gid: SimpleNamespace(gr_name=names[gid]))
    monkeypatch.setattr("pwd.getpwnam", accounts.__getitem__)
    host.set(SCHEDD, "close", state="D", channel="folio_wait_bit_common", groups=groups)
    host.wait(30)
    [incident] = host.alarms()
    assert incident.summary.endswith("after it had acted for alice.") == told
    assert not incident.culprits.get("user")  # the file may as well be the schedd's own


def test_without_privileges_it_names_the_mount_that_hangs_and_says_what_it_lacks(host, home_hangs):
    host.proc.privileged = False
    host.set(SCHEDD, "write", JOB_LOG, acting=ALICE)
    host.wait(30)
    [incident] = host.alarms()
    assert (incident.confidence, incident.alternatives) == ("medium", ["slow_spool_disk"])
    assert (incident.culprits["path"], incident.culprits["user"]) == (["/nfs/home"], ["alice"])
    assert any("CAP_SYS_PTRACE" in spot.reason for spot in host.engine.coverage().blind_spots)


def test_without_privileges_two_dead_mounts_are_one_incident_and_a_waiting_peer_is_none(host, monkeypatch):
    host.proc.privileged = False
    host.start(12, "condor_negotiator", MASTER)
    host.start(100, "condor_shadow", SCHEDD)
    with hanging(monkeypatch, "/nfs/home", "/nfs/old data"):
        for pid in (SCHEDD, 12, 100):
            host.set(pid, "read", "socket:[4711]" if pid == 12 else JOB_LOG)
        host.wait(45)
    [incident] = host.alarms()
    assert (incident.culprits["path"], incident.symptoms) == (
        ["/nfs/home", "/nfs/old data"],
        ["shadows_hung_on_filesystem"],
    )


def test_without_privileges_a_sleep_with_every_mount_answering_is_no_incident(host):
    host.proc.privileged = False
    host.set(SCHEDD, "read", "socket:[4711]")
    host.wait(60)
    assert host.published == []


@pytest.mark.parametrize(("daemon", "kind"), [("collector", "daemon_hung"), ("negotiator", "negotiator_stalled")])
def test_a_stopped_daemon(host, daemon, kind):
    host.start(12, f"condor_{daemon}", MASTER)
    host.set(12, state="T")
    host.wait(25)
    assert host.alarms() == []
    host.wait(15)
    [incident] = host.alarms()
    assert (incident.kind, incident.culprits, "kill -CONT 12" in incident.advice[0]) == (
        kind,
        {"daemon": [daemon]},
        True,
    )


def querying(host, per_second, ticks):
    host.start(50, "bash", 1, uid=BOB, arguments=["-e", "poll.sh", "--password", "hunter2"])
    pids, running = itertools.count(1000), []

    def each_second():
        for pid in running:
            host.end(pid)
        running[:] = itertools.islice(pids, per_second)
        for pid in running:
            host.start(pid, "condor_q", 50, uid=BOB)
        host.set(SCHEDD, ticks=ticks)

    host.wait(60, each_second)


def test_a_query_storm_names_user_and_script_but_no_argument(host):
    querying(host, 8, ticks=70)
    [incident] = host.alarms()
    assert (incident.kind, incident.culprits) == ("query_storm", {"user": ["bob"], "path": ["/home/cwd/poll.sh"]})
    assert not any(b"hunter2" in sample.encode() for sample in host.samples)


def test_polling_that_costs_the_schedd_little_pages_nobody(host):
    querying(host, 5, ticks=5)
    assert [incident.severity for incident in host.engine.incidents()] == ["info"]


@pytest.mark.parametrize(
    ("line", "script"),
    [
        ("/usr/bin/python3.11 -u /opt/poll.py token", "/opt/poll.py"),
        ("sh -c secret", ""),
        ("bash -lc secret", ""),
        ("perl -e secret", ""),
        ("python3 -m module secret", ""),
        ("bash -s secret", ""),
        ("watch condor_q", ""),
        ("-bash", ""),
    ],
)
def test_only_a_script_path_is_taken_from_a_command_line(line, script):
    assert script_in(line.split()) == script


def test_a_full_spool_is_critical_and_a_moment_of_it_is_nothing(host, monkeypatch):
    free = [0]
    monkeypatch.setattr(os, "statvfs", lambda _: os.statvfs_result((4096, 4096, 999, 50, free[0], 99, 9, 9, 0, 255)))
    host.wait(6)
    free[0] = 500
    host.wait(40)
    assert host.published == []
    free[0] = 0
    host.wait(20)
    [incident] = host.alarms()
    assert (incident.kind, incident.severity, incident.culprits) == ("disk_full", "critical", {"path": [str(SPOOL)]})


@pytest.mark.parametrize(("used", "kinds"), [(128, ["file_descriptors_exhausted"]), (118, [])])
def test_descriptors_against_the_limit(host, monkeypatch, used, kinds):
    monkeypatch.setattr(host.proc, "descriptors", lambda pid: (used if pid == SCHEDD else 9, 128))
    host.wait(20)
    assert [incident.kind for incident in host.alarms()] == kinds


@pytest.mark.parametrize(("share", "told"), [(0.8, [80]), (0.1, [])])
def test_a_schedd_that_waits_for_a_core_is_told_of_and_is_no_incident_by_itself(host, share, told):
    host.wait(120, lambda: host.set(SCHEDD, state="R", cpu_wait=share))
    assert [load.cpu_wait for load in host.samples[-1].loads] == told
    assert host.alarms() == []


@pytest.mark.parametrize(
    ("kind", "source", "server"),
    [
        ("nfs4", "[2001:db8::1]:/export", "2001:db8::1"),
        ("cifs", "//files.example.org/share", "files.example.org"),
        ("lustre", "192.0.2.1@tcp:192.0.2.2@tcp:/scratch", "192.0.2.1"),
        ("ceph", "mon1:6789,mon2:6789:/", "mon1"),
        ("fuse.sshfs", "alice@login:data", "login"),
        ("fuse", "/srv/export", ""),
    ],
)
def test_the_server_of_a_mount(kind, source, server):
    mounts = parse_mounts(f"{MOUNTINFO}40 20 0:50 / /nfs/home rw - {kind} {source} rw\n")
    mount = mount_of(JOB_LOG, mounts)
    assert (mount.type, mount.server, mount.remote) == (kind, server, True)
    assert mount_of("/nfs/homework", mounts).type == "autofs"


def test_nfs_statistics_of_old_and_new_kernels():
    assert parse_nfs_counters(MOUNTSTATS) == {
        "/nfs/home": NfsCounters(1501, 1501, 490044, 300024, 2500, 1501, 1501),
        "/nfs/old data": NfsCounters(7, 9, 700, 784, 21, 7, 7),
    }


def test_a_call_that_hangs_delays_no_other_and_is_not_made_again():
    over, calls, watchdog = threading.Event(), [], HangGuard(patience=0.05)

    def call(item):
        calls.append(item)
        return over.wait() if item == "stuck" else item

    assert "stuck" not in watchdog.map(call, ["stuck", "a"])
    while "b" not in watchdog.map(call, ["stuck", "b"]):
        time.sleep(0.01)
    over.set()
    assert calls.count("stuck") == 1


def test_polls_that_notice_a_slow_mount_first_leave_the_naming_to_the_probe(host):
    ad = Ad(type="Scheduler", name="ap1", host="ap1", attributes={"LastHeardFrom": host.now})
    poll = partial(
        Snapshot, pool="pool", source="collector@ap1", daemon="schedd", target="ap1", host="ap1", interval=20
    )

    def slow_mount():
        host.set(SCHEDD, *(("openat", JOB_LOG) if host.now % 8 < 5 else ()), **NFS if host.now % 8 < 5 else {})
        if host.now % 7 == 0:
            host.published += host.engine.feed(poll(at=host.now, seconds=6, ads=[ad]))

    host.published += host.engine.feed(poll(at=host.now, seconds=0.1, ads=[ad]))
    host.wait(70, slow_mount)
    assert {(each.id, each.external_cause) for each in host.published} == {
        (host.published[0].id, "fileserver:nfs1.example.org")
    }
