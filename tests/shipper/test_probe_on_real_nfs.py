"""The probe and its rule on what /proc showed before and during the cases of tests/guest/test_stalls.py."""

import json
import lzma
import shutil
from pathlib import Path

import pytest

from condor_triage.shipper.probe import syscalls
from tests.guest.test_stalls import CASES
from tests.shipper.fake_proc import Host, hanging, name_users

SEEN = Path(__file__).parent / "real_nfs"
USERS = {0: "root", 100: "condor", 1000: "alice", 1001: "bob", 1002: "carol", 1003: "dave"}
KINDS = {"schedd": "schedd_blocked_on_filesystem", "shadow": "shadows_hung_on_filesystem"}


def show(root, capture):
    for folder in root.glob("[0-9]*"):
        shutil.rmtree(folder)
    for name, text in capture["files"].items():
        path = root / (name.removeprefix("/proc/") if name.startswith("/proc/") else f"files{name}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    for pid, process in capture["processes"].items():
        (root / pid / "fd").mkdir(parents=True)
        for name, text in process["files"].items():
            (root / pid / name).write_text(text)
        for name, target in (process["links"] | {"root": root / "files", "mountinfo": root / "self/mountinfo"}).items():
            (root / pid / name).symlink_to(target)


def replay(root, monkeypatch, name, hung):
    before, during = json.loads(lzma.decompress((SEEN / f"{name}.json.xz").read_bytes()))
    name_users(monkeypatch, USERS)
    monkeypatch.setattr(syscalls, "MACHINE", "x86_64")
    monkeypatch.setattr(
        syscalls, "_string_at", lambda _, pid, address: during["processes"][str(pid)]["memory"].get(str(address), "")
    )
    host = Host(root)
    show(root, before)
    host.restart_probe()
    host.wait(15)
    assert not any(sample.notable() for sample in host.samples)
    with hanging(monkeypatch, *hung):
        show(root, during)
        host.wait(30)
    return host


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("own-logs-4.2", ["6 shadows"]),
        ("own-logs-3", ["6 shadows"]),
        ("transfer-workers", ["3 shadows"]),
        ("dagman", ["1 DAGMan job"]),
        ("starters", ["2 starters"]),
        ("autofs", ["The schedd"]),
        ("two-at-once", ["4 shadows", "3 shadows"]),
        ("systemd-automount", ["The schedd"]),
    ],
)
def test_the_stall_is_named_with_mount_server_owner_and_count(tmp_path, monkeypatch, name, counts):
    stalls = CASES[name].stalls
    host = replay(tmp_path, monkeypatch, name, [stall.mount for stall in stalls])
    found = {incident.culprits["path"][0]: incident for incident in host.alarms()}
    assert len(host.alarms()) == len(stalls)
    for stall, count in zip(stalls, counts, strict=True):
        incident = found[stall.mount]
        assert incident.kind == KINDS.get(stall.daemon, "jobs_blocked_on_filesystem")
        assert (incident.external_cause, incident.culprits["user"]) == (f"fileserver:{stall.server}", [stall.owner])
        assert (incident.summary[: len(count)], incident.confidence) == (count, "high")
        assert incident.do_not


def test_a_dead_server_shows_as_requests_without_replies(tmp_path, monkeypatch):
    [incident] = replay(tmp_path, monkeypatch, "own-logs-4.2", ["/nfs/home"]).alarms()
    assert "got no reply from the server; " in incident.evidence[-1].text
    assert incident.evidence[-1].text.endswith("requests went unanswered.")
