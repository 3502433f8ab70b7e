import pytest

from tests.shipper.fake_proc import ALICE, BOB, JOB_LOG, MASTER, NFS, SCHEDD, Host

KIND = "jobs_blocked_on_filesystem"


@pytest.fixture
def host(tmp_path, monkeypatch):
    return Host.running(tmp_path, monkeypatch)


def test_fires_for_dagman_which_runs_as_its_owner(host):
    for pid in (100, 101):
        host.start(pid, "condor_dagman", SCHEDD, uid=ALICE)
        host.set(pid, "fstat", JOB_LOG, **NFS)
    host.wait(30)
    [incident] = host.alarms()
    assert (incident.kind, incident.culprits["user"]) == (KIND, ["alice"])
    assert incident.summary.startswith("2 DAGMan jobs have been blocked on /nfs/home (nfs4, server nfs1.example.org)")


def test_fires_once_for_a_starter_and_the_fork_that_is_to_become_its_job(host):
    host.start(12, "condor_startd", MASTER)
    host.start(100, "condor_starter", 12)
    host.start(101, "condor_starter", 100, uid=BOB, nested=True)
    host.set(100, state="D", channel="kernel_clone", acting=BOB)
    host.set(101, "openat", "/nfs/home/bob/out", **NFS | {"acting": BOB})
    host.wait(30)
    [incident] = host.alarms()
    assert (incident.kind, incident.culprits["user"]) == (KIND, ["bob"])
    assert incident.summary.startswith("1 starter has been blocked on /nfs/home")


def test_fires_for_a_forked_worker_without_calling_the_schedd_blocked(host):
    host.start(100, "condor_schedd", SCHEDD)
    host.set(100, "write", JOB_LOG, **NFS)
    host.wait(30)
    [incident] = host.alarms()
    assert (incident.kind, incident.summary[:32]) == (KIND, "1 schedd worker has been blocked")


def test_near_miss_a_transfer_that_is_throttled_but_moves(host):
    host.start(100, "condor_schedd", SCHEDD)
    throttled = NFS | {"channel": "balance_dirty_pages", "switches": 5, "moved": 2**22}
    host.wait(200, lambda: host.set(100, "write", JOB_LOG, **throttled))
    assert host.published == []


def test_near_miss_starters_that_wait_for_a_local_disk_are_only_listed_until_it_lasts(host):
    host.start(12, "condor_startd", MASTER)
    for pid in (100, 101):
        host.start(pid, "condor_starter", 12)
        host.set(pid, "unlinkat", "/var/lib/condor/execute/dir_1/big", state="D", channel="jbd2_log_wait_commit")
    host.wait(90)
    assert [(incident.kind, incident.severity) for incident in host.engine.incidents()] == [(KIND, "info")]
    host.wait(40)
    assert [incident.culprits["path"] for incident in host.alarms()] == [["/var/lib/condor/execute/dir_1"]]


def test_near_miss_a_fork_that_has_become_a_job(host):
    host.start(100, "condor_schedd", SCHEDD)
    host.wait(5)
    host.processes[100]["command"] = "python3"
    host.set(100, "write", JOB_LOG, **NFS)
    host.wait(40)
    assert host.published == []
