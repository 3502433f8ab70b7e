"""From /proc to an incident. tests/live does the same on real daemons."""

import itertools
import os
import pwd
import threading
import time

import pytest

from condor_triage.shipper.probe import filesystems, sampler
from condor_triage.shipper.probe.mounts import NfsCounters, mount_of, parse_mounts, parse_nfs_counters
from condor_triage.shipper.probe.queries import script_in
from condor_triage.shipper.probe.watchdog import Watchdog
from tests.shipper.fake_proc import MASTER, MOUNTINFO, MOUNTSTATS, SCHEDD, SPOOL, Host

ALICE, BOB = 62001, 62002
JOB_LOG = "/nfs/home/alice/jobs.log"
NFS = {"state": "D", "channel": "rpc_wait_bit_killable", "acting": ALICE}


@pytest.fixture
def host(tmp_path, monkeypatch):
    names = {ALICE: "alice", BOB: "bob", 0: "root"}
    monkeypatch.setattr(pwd, "getpwuid", lambda uid: pwd.struct_passwd((names[uid], "", uid, uid, "", "", "")))
    host = Host(tmp_path)
    host.wait(10)
    return host


@pytest.fixture
def home_hangs(monkeypatch):
    over, real = threading.Event(), os.statvfs
    monkeypatch.setattr(os, "statvfs", lambda path: over.wait() if path == "/nfs/home" else real(path))
    monkeypatch.setattr(filesystems, "SLOW_ANSWER", 0.04)
    yield
    over.set()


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
        ("condor_schedd", SCHEDD, {}),
        ("a) S 1 (b", 1, {}),
    ],
    ids=["a user's own", "another container's", "a forked worker", "an odd name"],
)
def test_other_processes_are_not_taken_for_daemons(host, command, parent, facts):
    host.start(100, command, parent, **facts)
    host.set(100, "write", JOB_LOG, **NFS)
    host.wait(40)
    assert host.published == []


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


def test_without_privileges_it_names_the_mount_that_hangs_and_says_what_it_lacks(host, home_hangs):
    host.proc.privileged = False
    host.set(SCHEDD, "write", JOB_LOG, acting=ALICE)
    host.wait(30)
    [incident] = host.alarms()
    assert (incident.confidence, incident.alternatives) == ("medium", ["slow_spool_disk"])
    assert (incident.culprits["path"], incident.culprits["user"]) == (["/nfs/home"], ["alice"])
    assert any("CAP_SYS_PTRACE" in spot.reason for spot in host.engine.coverage().blind_spots)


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
        "/nfs/home": NfsCounters(1501, 1501, 2500),
        "/nfs/old data": NfsCounters(7, 9, 21),
    }


def test_a_call_that_hangs_delays_no_other_and_is_not_made_again():
    over, calls, watchdog = threading.Event(), [], Watchdog(patience=0.05)

    def call(item):
        calls.append(item)
        return over.wait() if item == "stuck" else item

    assert "stuck" not in watchdog.map(call, ["stuck", "a"])
    while "b" not in watchdog.map(call, ["stuck", "b"]):
        time.sleep(0.01)
    over.set()
    assert calls.count("stuck") == 1
