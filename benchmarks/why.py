"""Times `why` on a whole queue beside condor_q -better-analyze, and measures what looking at a queue costs a schedd.

python -m benchmarks.why [--only saved|polling|one] [--slots N] [--queued N]

With --slots 100000, condor_q takes about five minutes.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.lab import start_lab, wait_for
from tests.queue import generated, oracle
from tests.support import recordings
from tests.support.queues import long

GROUPS, JOBS_A_GROUP = 1000, 20
WHY = (sys.executable, "-m", "condor_triage", "why")


def run(command: list[str]) -> tuple[str, float, float, float]:
    """Its output, seconds, CPU seconds and peak MB."""
    start = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    return output, time.monotonic() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def padding(pattern: str, kind: str) -> dict[str, str]:
    """The plain attributes of a recorded ad, so that ours are as long as real ones."""
    dump = sorted((recordings.inputs("jobs_never_match") / "ads").glob(pattern))[3]
    ad = next(ad for ad in json.loads(dump.read_text()) if ad["MyType"] == kind and "RemoteUser" not in ad)
    own = ("PartitionableSlot", "Start", "LastRejMatchReason", "LastRejMatchTime", "FileSystemDomain", "RequestGPUs")
    plain = {name: value for name, value in ad.items() if name not in own and "/Expr" not in str(value)}
    return {name: json.dumps(value) for name, value in plain.items() if isinstance(value, int | float | str)}


def write(folder: Path, slots: int) -> None:
    rng, slot, job = random.Random(1), padding("2*", "Machine"), padding("jobs*", "Job")
    with (folder / "slots").open("w") as file:
        for number, ad in enumerate(generated.pool(rng, slots, varied=False)):
            changing = ("DaemonStartTime", "EnteredCurrentState", "MonitorSelfAge", "LoadAvg", "UpdatesTotal")
            file.write(long([slot | dict.fromkeys(changing, 1_700_000_000 + number) | ad]))
    (folder / "jobs").write_text(long(job | ad for ad in generated.queue(rng, GROUPS, JOBS_A_GROUP, slots)))


def saved(scratch: Path, slots: int) -> None:
    folder = scratch / "saved"
    folder.mkdir()
    if not os.fork():  # so that this process stays small: its children's peak memory begins at its own
        write(folder, slots)
        os._exit(0)
    os.wait()
    output, ours, our_cpu, memory = run([*WHY, "--from", str(folder), "--format", "json"])
    with oracle.analysis_command(folder / "jobs", folder / "slots") as command:
        table, theirs, their_cpu, their_memory = run(command)
    available = {job: int(count) for job, count in re.findall(r"^(\d+\.0) .* (\d+) user\d+$", table, re.MULTILINE)}
    agree = sum(available.get(answer["job"]) == answer["slots_now"] for answer in json.loads(output)["answers"])
    print(f"{GROUPS * JOBS_A_GROUP:,} jobs in {GROUPS:,} groups on {slots:,} slots; {agree:,} counts agree")
    print(f"  why       {ours:6.1f} s, {our_cpu:6.1f} CPU s, {memory:5.0f} MB")
    print(f"  condor_q  {theirs:6.1f} s, {their_cpu:6.1f} CPU s, {their_memory:5.0f} MB")
    print(f"  {theirs / ours:.1f} times as fast ({their_cpu / our_cpu:.1f} by CPU time)")


def one(scratch: Path) -> None:
    with start_lab(scratch) as lab:
        lab.submit("alice", "executable=/bin/sleep\nrequest_memory=1TB\nqueue\n")
        wait_for(lambda: "Unclaimed" in lab.sh("condor_status"), "the slot")
        runs = [run(lab.beside(*WHY, "1.0")) for _ in range(5)]
    assert "will never start" in runs[0][0]
    _, seconds, cpu, _ = sorted(runs, key=lambda result: result[1])[2]
    print(f"one job on a small pool: {seconds:.2f} s, {cpu:.2f} CPU s")


def polling(scratch: Path, queued: int) -> None:
    """The schedd's CPU time, its children's included, for what the collector asks at one look."""
    look = (
        "import sys, time\n"
        "from condor_triage.collector.queries import DaemonAddress\n"
        "from condor_triage.collector.queue_queries import queue_text\n"
        "start = time.monotonic()\n"
        "jobs, _ = queue_text(DaemonAddress(sys.argv[1], None), (), True, int(time.time()))\n"
        "print(time.monotonic() - start, jobs.count('ProcId = '))\n"
    )
    with start_lab(scratch, "MAX_JOBS_PER_SUBMISSION = 1000000\nCONDOR_FSYNC = false", stock_timers=True) as lab:
        for number in range(100):
            description = f"executable=/bin/sleep\nrequest_memory={100_000 + number}\nqueue {queued // 100}\n"
            lab.submit(("alice", "bob", "carol", "dave")[number % 4], description)
        wait_for(lambda: lab.sh("condor_q 100.0 -af AutoClusterId").strip().isdigit(), "grouping", 400, 5)
        address, stat = lab.sh("condor_status -schedd -af MyAddress").strip(), f"cat /proc/{lab.pid('schedd')}/stat"

        def cpu() -> float:
            return sum(map(int, lab.sh(stat).split()[13:17])) / os.sysconf("SC_CLK_TCK")

        looks = []
        for _ in range(5):
            before = cpu()
            seconds, groups = run(lab.beside(sys.executable, "-c", look, address))[0].split()
            looks.append((cpu() - before, float(seconds)))
    cost, seconds = sorted(looks)[2]
    pause = max(120, seconds / 0.005)
    print(f"{queued:,} jobs in {groups} groups: a look takes {seconds:.2f} s and costs the schedd {cost:.2f} CPU s")
    print(f"  the next follows {pause:.0f} s later: {cost / pause:.2%} of its time")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["saved", "polling", "one"])
    parser.add_argument("--slots", type=int, default=10_000)
    parser.add_argument("--queued", type=int, default=100_000)
    options = parser.parse_args()
    parts = {
        "saved": lambda at: saved(at, options.slots),
        "one": one,
        "polling": lambda at: polling(at, options.queued),
    }
    for name in [options.only] if options.only else parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
