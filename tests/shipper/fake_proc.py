"""A /proc made of plain files, for what a test machine cannot have: NFS, other users, thousands of shadows."""

import contextlib
import os
import pwd
import shutil
import threading
from pathlib import Path

from condor_triage.diagnosis.engine import Engine
from condor_triage.messages.observations import Tick, decode_observation
from condor_triage.shipper.probe import filesystems, syscalls
from condor_triage.shipper.probe.procfs import Proc
from condor_triage.shipper.probe.sampler import Sampler

START = 1772442000
MOUNTSTATS = (Path(__file__).parent / "mountstats.txt").read_text()
MOUNTINFO = """\
20 1 254:0 / / rw,relatime shared:1 - ext4 /dev/vda rw
31 20 0:40 / /nfs rw,relatime shared:5 - autofs /etc/auto.nfs rw,fd=7
32 31 0:41 / /nfs/home rw,relatime shared:6 master:2 - nfs4 nfs1.example.org:/export/home rw,vers=4.2
33 31 0:42 / /nfs/old\\040data rw,relatime - nfs nfs2:/old rw,vers=3
"""
SPOOL = Path("/var/lib/condor/spool")
MASTER, SCHEDD = 10, 11
ALL_SIGNALS = 2080111111
ALICE, BOB = 62001, 62002
JOB_LOG = "/nfs/home/alice/jobs.log"
NFS = {"state": "D", "channel": "rpc_wait_bit_killable", "acting": ALICE}


def name_users(monkeypatch, names):
    monkeypatch.setattr(pwd, "getpwuid", lambda uid: pwd.struct_passwd((names[uid], "", uid, uid, "", "", "")))


@contextlib.contextmanager
def hanging(monkeypatch, *points):
    """These mounts do not answer the probe, whose patience is cut to fit the simulated seconds."""
    over, real = threading.Event(), os.statvfs
    monkeypatch.setattr(os, "statvfs", lambda path: over.wait() if path in points else real(path))
    monkeypatch.setattr(filesystems, "SLOW_ANSWER", 0.04)
    monkeypatch.setattr(filesystems, "STILL_SLOW", 0)
    try:
        yield
    finally:
        over.set()


class Guarded(Proc):
    privileged = True

    def read(self, pid, name, *more):
        if not self.privileged and name in ("syscall", "mem", "io"):
            raise PermissionError
        return b"0" if not self.privileged and name == "wchan" else super().read(pid, name, *more)

    def link(self, pid, name):
        if not self.privileged:
            raise PermissionError
        return super().link(pid, name)


class Host:
    """The probe, looking at this /proc, and an engine that it feeds."""

    def __init__(self, root, directories=None):
        self.root, self.now, self.processes = root, START, {}
        (root / "self").mkdir()
        (root / "self/mountinfo").write_text(MOUNTINFO)
        (root / "self/mountstats").write_text(MOUNTSTATS)
        (root / "files").mkdir()
        self.proc, self.directories = Guarded(str(root)), directories or {"SPOOL": SPOOL}
        self.engine, self.samples, self.published = Engine("pool"), [], []
        self.start(1, "init", 0)
        self.start(MASTER, "condor_master", 1)
        self.start(SCHEDD, "condor_schedd", MASTER)
        self.restart_probe()

    @classmethod
    def running(cls, root, monkeypatch):
        name_users(monkeypatch, {ALICE: "alice", BOB: "bob", 0: "root"})
        host = cls(root)
        host.wait(10)
        return host

    def restart_probe(self):
        self.sampler = Sampler("pool", "shipper@ap1", "ap1", self.directories, self.proc)

    def start(self, pid, command, parent, *, uid=0, arguments=(), nested=False):
        folder = self.root / str(pid)
        (folder / "fd").mkdir(parents=True)
        (folder / "cmdline").write_text("\0".join([command, *arguments, ""]))
        (folder / "limits").write_text("Max open files            4096000              4096000              files\n")
        (folder / "mountinfo").symlink_to(self.root / "self/mountinfo")
        (folder / "root").symlink_to(self.root / "files")
        (folder / "cwd").symlink_to("/home/cwd")
        self.processes[pid] = {"command": command, "parent": parent, "uid": uid, "nested": nested, "ticks": 0}
        self.set(pid)

    def end(self, pid):
        shutil.rmtree(self.root / str(pid))

    def set(
        self,
        pid,
        call=None,
        path="",
        *,
        state="S",
        channel="",
        acting=0,
        switches=0,
        ticks=0,
        moved=0,
        cpu_wait=0,
        groups="",
    ):
        """Without a call it waits for work."""
        folder, known = self.root / str(pid), self.processes[pid]
        known["ticks"] += ticks
        changed = known.get("doing") != (doing := (call, path, state, channel))
        known["doing"], known["switches"] = doing, known.get("switches", 0) + (switches or changed)
        known["cpu_wait"] = known.get("cpu_wait", 0) + cpu_wait
        (folder / "schedstat").write_text(f"0 {int(known['cpu_wait'] * 1e9)} 0\n")
        known["moved"] = known.get("moved", 0) + moved
        (folder / "io").write_text(f"rchar: 0\nwchar: {known['moved']}\n")
        fields = dict.fromkeys(range(3, 53), 0)  # numbered as in proc(5)
        fields |= {3: state, 4: known["parent"], 14: known["ticks"], 22: pid, 32: ALL_SIGNALS * bool(call)}
        (folder / "stat").write_text(f"{pid} ({known['command'][:15]}) {' '.join(map(str, fields.values()))}\n")
        inner = "\t7" * known["nested"]
        (folder / "status").write_text(
            f"Uid:\t{known['uid']}\t{acting}\t0\t0\nNSpid:\t{pid}{inner}\nvoluntary_ctxt_switches:\t{known['switches']}\n"
            f"Groups:\t{groups} \n"
        )
        (folder / "wchan").write_text(channel or ("io_schedule" if call or state != "S" else "do_select"))
        number = {name: number for number, name in syscalls.NUMBERS[syscalls.MACHINE].items()}.get(call, "270")
        (folder / "syscall").write_text(f"{number} {'0xffffffffffffff9c' if call == 'openat' else '0x5'} 0x10 0x0\n")
        (folder / "mem").write_bytes(b"x" * 16 + path.encode() + b"\0a secret that follows")
        (folder / "fd/5").unlink(missing_ok=True)
        if path:
            (folder / "fd/5").symlink_to(path)

    def wait(self, seconds, each_second=lambda: None, *, looking=True):
        for _ in range(seconds):
            self.now += 1
            each_second()
            if self.now % 5 == 0:
                self.published += self.engine.feed(Tick(pool="pool", source="correlator", at=self.now))
            if looking and (sample := self.sampler.step(self.now)):
                self.samples.append(sample)
                self.published += self.engine.feed(decode_observation(sample.encode()))
        assert self.engine.coverage().failed_rules == {}

    def alarms(self):
        return [incident for incident in self.engine.incidents() if incident.severity != "info"]
