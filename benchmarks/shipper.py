"""What the shipper and its probe cost a host. Its speed is in benchmarks.live.

python -m benchmarks.shipper [--only quiet|probe]

Linux, as root. It starts a Kafka broker and HTCondor as the tests do.
"""

import argparse
import contextlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from condor_triage.shipper.probe.procfs import CLOCK_TICKS, Proc
from condor_triage.shipper.probe.sampler import LOOK_EVERY, Sampler
from tests.lab import start_lab
from tests.lab.lab import Lab
from tests.support.kafka import Cluster, env

SHADOWS = 10_000
BLOCKED = 500
WARM_UP, MEASURED = 15, 60
"""Seconds. The second covers one report on the host."""
SCENARIO = """
STOCK_TIMERS, CONFIG = True, "AUTH_SSL_SERVER_CERTFILE = /etc/ssl/certs/ca-certificates.crt\\n"
def prepare(pool):
    pool.sh("mount -t tmpfs -o size=200m,mode=755 tmpfs /srv/condor/spool; chown condor: /srv/condor/spool")
    pool.sh("mkdir /srv/condor/spool/old; cd /srv/condor/spool/old; seq 50000 | xargs touch")
"""
AS_IN_THE_UNIT = {"MALLOC_ARENA_MAX": "1"}
Row = tuple[str, str, str]


def cpu_seconds(pid: int) -> float:
    """With the children that have ended, such as condor_config_val."""
    return Proc().stat(pid).cpu_ticks / CLOCK_TICKS


def megabytes(pid: int, field: str) -> float:
    return int(re.findall(rf"{field}:\s+(\d+)", Proc().text(pid, "status"))[0]) * 1024 / 10**6


def quiet(folder: Path, broker: Cluster) -> Iterator[Row]:
    """Real daemons with a trickle of jobs, in a minute with a reconfiguration and a walk of a crowded SPOOL."""
    (scenario := folder / "scenario.py").write_text(SCENARIO)
    with start_lab(folder, scenario=scenario) as lab, contextlib.ExitStack() as stack:
        lab.let_in(broker.ports[0])
        lab.background_jobs(every=20, count=1)
        pids, buses = (
            {},
            {"Kafka": env(broker.new_settings()), "HTTPS": hub(folder, lab, stack), "the embedded bus": {}},
        )
        for bus, variables in buses.items():
            options = {"env": os.environ | AS_IN_THE_UNIT | variables, "stderr": subprocess.DEVNULL}
            pids[bus] = stack.enter_context(lab.running("ship", "--state", folder / bus, **options)).pid
        time.sleep(WARM_UP)
        pids = {bus: next(pid for pid in Proc().pids() if _parent(pid) == parent) for bus, parent in pids.items()}
        before = {bus: cpu_seconds(pid) for bus, pid in pids.items()}
        lab.sh("head -c 16m /dev/zero > /srv/condor/spool/grown; echo 'MAX_JOBS_RUNNING = 9' >> /srv/condor_config")
        lab.sh("condor_reconfig")
        time.sleep(MEASURED)
        for bus, pid in pids.items():
            share = (cpu_seconds(pid) - before[bus]) / MEASURED
            yield f"quiet shipper with probe, on {bus}: CPU", "under 1 %", f"{share:.2%}"
            yield f"quiet shipper with probe, on {bus}: peak RSS", "under 60 MB", f"{megabytes(pid, 'VmHWM'):.0f} MB"
            yield "  of its RSS now, not shared libraries", "", f"{megabytes(pid, 'RssAnon'):.0f} MB"


def hub(folder: Path, lab: Lab, stack: contextlib.ExitStack) -> dict[str, str]:
    """Starts a `watch` that takes shippers, and gives the variables with which one sends to it."""
    state = ("--state", folder / "watch")
    variables = os.environ | {"CONDOR_TRIAGE_HUB_LISTEN": "127.0.0.1:8620"}
    enroll = lab.beside(sys.executable, "-m", "condor_triage", "enroll", "ap2.example.org", *state)
    (settings := folder / "enrolled.toml").write_bytes(subprocess.check_output(enroll, env=variables))
    stack.enter_context(lab.running("watch", *state, env=variables, stderr=subprocess.DEVNULL))
    return {"CONDOR_TRIAGE_CONFIG": str(settings)}


def _parent(pid: int) -> int | None:
    with contextlib.suppress(OSError):
        return Proc().stat(pid).parent
    return None


def probe(folder: Path) -> Iterator[Row]:
    """In a pid namespace, whose end takes the stand-in shadows with it."""
    command = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", sys.executable, "-m", __spec__.name]
    idle, found, blocked = subprocess.check_output([*command, "--among-shadows", folder], text=True).split()
    yield f"probe among {SHADOWS:,} shadows: CPU", "under 2 %", f"{float(idle):.2%}"
    yield f"the same with {BLOCKED} of them blocked: CPU", "", f"{float(blocked):.2%}"
    yield "seconds until those have been seen blocked for 20 s", "under 60", found


def among_shadows(folder: Path) -> None:
    """A stand-in is `cat` under another name: idle while it reads a pipe, blocked while it opens a FIFO."""
    shadow = shutil.copy(shutil.which("cat") or "", folder / "condor_shadow")
    os.mkfifo(folder / "jobs.log")
    pipe, _ = os.pipe()
    sampler = Sampler("pool", "shipper", "host", {"SPOOL": folder}, Proc())

    def start(count: int, *arguments: Path) -> None:
        for _ in range(count):
            os.posix_spawn(shadow, [shadow, *arguments], {}, file_actions=[(os.POSIX_SPAWN_DUP2, pipe, 0)])

    def look() -> int:
        time.sleep(LOOK_EVERY)
        sample = sampler.step(time.time())
        return max((wait.seconds for wait in sample.waits), default=0) if sample else 0

    def cpu_share(looks: int) -> float:
        cpu, began = time.process_time(), time.monotonic()
        for _ in range(looks):
            look()
        return (time.process_time() - cpu) / (time.monotonic() - began)

    start(SHADOWS - BLOCKED)
    while len(sampler.processes.shadows) < SHADOWS - BLOCKED:
        sampler.step(time.time())
    idle = cpu_share(24)
    start(BLOCKED, folder / "jobs.log")
    began = time.monotonic()
    while look() < 20 and time.monotonic() - began < 90:
        pass
    print(idle, round(time.monotonic() - began), cpu_share(12))


def measure(only: str | None) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if only != "quiet":
            yield from probe(folder)
        if only != "probe":
            with Cluster(folder / "kafka") as broker:
                yield from quiet(folder, broker)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["quiet", "probe"])
    parser.add_argument("--among-shadows", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.among_shadows:
        among_shadows(options.among_shadows)
        return
    print(f"{'':<62}{'goal':<14}result")
    for what, goal, result in measure(options.only):
        print(f"{what:<62}{goal:<14}{result}", flush=True)


if __name__ == "__main__":
    main()
