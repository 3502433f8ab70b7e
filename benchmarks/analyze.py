"""Times the whole `analyze` process beside lognormalizer, and on inputs of other shapes.

python -m benchmarks.analyze [--megabytes 1000] [--only speed|storms|memory|shapes|patterns]

`--only speed` takes about two minutes, and `storms` six. Linux only. Needs lognormalizer (Debian's
liblognorm-utils), and that many megabytes in TMPDIR.
"""

import argparse
import gzip
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, islice
from pathlib import Path

from benchmarks import workload
from condor_triage.diagnosis.catalogue import built_in
from condor_triage.logs.block import MAX_LINE
from tests.support import recordings
from tests.support.story import Story

MB = 10**6
MEMORY_GOAL = 200
RECORDED_STORMS = {
    "query_storm": "SchedLog",
    "auth_failure_storm": "SchedLog",
    "memory_fork_fails": "SchedLog",
    "hold_storm": "ShadowLog",
    "shadow_exception_storm": "ShadowLog",
    "shared_port_saturated": "SharedPortLog",
    "poor_autoclustering": "NegotiatorLog",
}
# The header, the messages whose fields the rules read most, and any other line as it is.
RULEBASE = """version=2
prefix=%date:word% %time:time-24hr% (pid:%pid:number%)\x20
rule=:Started shadow for job %job:word% on %slot:word% %address:word% for %owner:word% (shadow pid = %shadow:number%)
rule=:Shadow pid %shadow:number% for job %job:word% exited with status %status:number%
rule=:Shadow pid %shadow:number% for job %job:word% reports job exit reason %status:number%.
rule=:Shadow pid %shadow:number% switching to job %job:word%
rule=:Number of Active Workers %workers:number%
rule=:Negotiating for owner: %owner:word%
rule=:Rebuilt prioritized runnable job list in %seconds:word%
prefix=%date:word% %time:time-24hr% (%job:char-to:)%) (%pid:number%):\x20
rule=:Request to run on %slot:word% %address:word% was %answer:rest%
rule=:Job %id:word% terminated: %how:rest%
prefix=%date:word% %time:time-24hr%\x20
rule=:---------- %edge:word% Negotiation Cycle ----------
rule=:Phase %phase:char-to:\\x3a%:%what:rest%
rule=:  Negotiating with %submitter:word% at %address:word%
rule=:    Request %job:char-to:\\x3a%: autocluster %cluster:number% (request count %number:number% of %total:number%)
rule=:Query info: matched=%matched:number%; %details:rest%
rule=:%message:rest%
"""


@dataclass
class Run:
    seconds: float
    cpu_seconds: float
    megabytes: float
    """The highest sum over all its processes, with shared pages counted once."""


def measure(command: list[str], stdin: Path | None = None, stdout: Path | None = None, memory: bool = True) -> Run:
    """Watching its `memory` takes some percent of the time from a command that uses every core."""
    with ExitStack() as stack:
        source = stack.enter_context(open(stdin or os.devnull, "rb"))
        sink = stack.enter_context(open(stdout or os.devnull, "wb"))
        before, started, peak = os.times(), time.perf_counter(), 0
        process = subprocess.Popen(command, stdin=source, stdout=sink)
        while memory and process.returncode is None:
            peak = max(peak, _kibibytes(process.pid))
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.01 if time.perf_counter() < started + 1 else 0.1)
        process.wait()
    seconds, after = time.perf_counter() - started, os.times()
    if process.returncode:
        sys.exit(f"{command[0]} ended with status {process.returncode}")
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return Run(seconds, cpu, peak * 1024 / MB)


def best_of(times: int, run: Callable[[bool], Run]) -> Run:
    return best_in_turns(times, run)[0]


def best_in_turns(times: int, *runs: Callable[[bool], Run]) -> list[Run]:
    """In turns, as a shared machine's speed drifts. Each is told whether to watch memory, which one more run does."""
    rounds = [[run(False) for run in runs] for _ in range(times)]
    fastest = [min(results, key=lambda each: each.seconds) for results in zip(*rounds, strict=True)]
    return [replace(best, megabytes=run(True).megabytes) for best, run in zip(fastest, runs, strict=True)]


def _kibibytes(pid: int) -> int:
    try:
        own = re.search(r"^Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.MULTILINE)
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:
        return 0
    return (int(own[1]) if own else 0) + sum(_kibibytes(int(child)) for child in children)


def analyze(path: Path, lines: int | None = None, memory: bool = True) -> Run:
    """Checks that the run counts: every line was read, by every rule."""
    with tempfile.NamedTemporaryFile() as output:
        command = [sys.executable, "-m", "condor_triage", "analyze", str(path), "--timezone=UTC", "--format=json"]
        run = measure(command, stdout=Path(output.name), memory=memory)
        analysis = json.load(output)
    read = sum(file["lines"] for file in analysis["inputs"])
    if analysis["coverage"][0]["failed_rules"] or lines not in (None, read):
        sys.exit(f"{path}: read {read} of {lines} lines; failed rules: {analysis['coverage'][0]['failed_rules']}")
    return run


def lognormalizer(folder: Path, rulebase: Path, memory: bool) -> Run:
    runs = [
        measure(["lognormalizer", "-r", str(rulebase), "-e", "json"], log, memory=memory) for log in folder.iterdir()
    ]
    return Run(sum(run.seconds for run in runs), sum(run.cpu_seconds for run in runs), runs[0].megabytes)


def write_lines(path: Path, size: int, per_second: int, message: Callable[[int], str]) -> int:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        for second in count():
            stamp = time.strftime(workload.STAMP, time.gmtime(workload.START + second))
            numbers = range(second * per_second, (second + 1) * per_second)
            file.write("".join(f"{stamp} (pid:81) {message(number)}\n" for number in numbers))
            if file.tell() >= size:
                return numbers.stop
    raise AssertionError


def distinct_errors(folder: Path, size: int) -> int:
    chance = random.Random(1)
    words = ["".join(chance.choices("ghijklmnopqrstuvwxyz", k=7)) for _ in range(4999)]

    def message(number: int) -> str:
        return f"ERROR: {words[number % 4999]} failed for {words[number // 7 % 4999]} on /data/run{number}/out: code 5"

    return write_lines(folder / "SchedLog", size, 200, message)


def storm(folder: Path, size: int) -> int:
    def message(number: int) -> str:
        return (
            f"PERMISSION DENIED to unauthenticated@unmapped from host 192.0.2.{number % 251} for command "
            "1112 (QMGMT_WRITE_CMD), access level WRITE: reason: cached result for WRITE"
        )

    return write_lines(folder / "SchedLog", size, 200, message)


def holds(folder: Path, size: int) -> int:
    """A storm of a user's text, in which no two lines are the same."""

    def message(number: int) -> str:
        return f"Job {number // 1000}.{number % 1000} put on hold: /data/run{number}/in is not ready (by user bob)"

    return write_lines(folder / "SchedLog", size, 200, message)


def full_debug(folder: Path, size: int) -> int:
    """Stamps with milliseconds, a category on each line, and ads dumped between them."""
    ad = "".join(f'Attribute{number} = "value {number}"\n' for number in range(12)).encode()
    folder.mkdir()
    lines = 0
    with (folder / "SchedLog").open("wb") as file:
        for texts in workload.rounds(["SchedLog"]):
            text = texts["SchedLog"].replace(b" (pid:81) ", b".125 (pid:81) (D_ALWAYS:2) ")
            text = text.replace(b"to negotiator\n", b"to negotiator\n" + 3 * ad).replace(
                b"owner=bob\n", b"owner=bob\n" + ad
            )
            lines += text.count(b"\n")
            file.write(text)
            if file.tell() >= size:
                break
    return lines


def many_starters(folder: Path, size: int) -> int:
    """5,000 StarterLogs on 100 hosts, all over the same hours."""
    name = "StarterLog.slot1_1"
    text = b"".join(texts[name] for texts in islice(workload.rounds([name]), max(1, size // 5000 // 55_000)))
    for host in range(100):
        (folder / f"ep{host}").mkdir(parents=True)
        own = text.replace(b"alias=ap5.", b"alias=ep%d." % host)
        for slot in range(50):
            (folder / f"ep{host}" / f"StarterLog.slot1_{slot}").write_bytes(own)
    return 5000 * text.count(b"\n")


def failing_hosts(folder: Path, hosts: int) -> int:
    """Execute nodes that all run out of descriptors and crash, each in a folder of its own."""
    story = Story(folder)
    for number in range(hosts):
        host, at = f"ep{number}.example.org", 300 + number % 200
        story.every(60, 0, 900, "StartLog", "State change: claim-activation protocol successful", host=host)
        story.line(at, "StartLog", "**** PANIC -- OUT OF FILE DESCRIPTORS at line 235 in reli_sock.cpp", host=host)
        story.line(at + 100, "MasterLog", "The STARTD (pid 3) died due to signal 11 (Segmentation fault)", host=host)
    story.write()
    return sum(map(len, story.logs.values()))


def gzipped(folder: Path, size: int) -> int:
    lines = workload.write(folder, size).lines
    for name in workload.LOGS:
        with (folder / name).open("rb") as plain, gzip.open(folder / f"{name}.gz", "wb", 1) as packed:
            shutil.copyfileobj(plain, packed)
        (folder / name).unlink()
    return lines


def tarred(folder: Path, size: int) -> int:
    lines = workload.write(folder / "log", size).lines
    with tarfile.open(folder / "logs.tar.gz", "w:gz", compresslevel=1) as archive:
        archive.add(folder / "log", "log")
    shutil.rmtree(folder / "log")
    return lines


def healthy(folder: Path, size: int) -> int:
    return workload.write(folder, size).lines


def run_shape(shape: Callable[[Path, int], int], size: int, scratch: Path) -> tuple[Run, int]:
    folder = scratch / "shape"
    lines = shape(folder, size)
    try:
        return analyze(folder, lines), lines
    finally:
        shutil.rmtree(folder)


Row = tuple[str, str, str]


def speed(size: int, scratch: Path) -> Iterator[Row]:
    small = best_of(3, partial(analyze, recordings.inputs("query_storm"), None))
    yield "a recording with its ads", "under 1 s", f"{small.seconds:.2f} s ({small.cpu_seconds:.2f} CPU s)"
    yield from side_by_side("healthy", healthy, size, "3", scratch)
    yield from side_by_side("storm", storm, size // 2, "1.5", scratch)


def storms(size: int, scratch: Path) -> Iterator[Row]:
    for recording, log in RECORDED_STORMS.items():
        yield from side_by_side(recording, partial(workload.write_storm, recording, log), size // 2, "1.5", scratch)


def side_by_side(title: str, shape: Callable[[Path, int], int], size: int, goal: str, scratch: Path) -> Iterator[Row]:
    rulebase, folder = scratch / "condor.rulebase", scratch / "logs"
    rulebase.write_text(RULEBASE)
    lines = shape(folder, size)
    os.sync()  # or writing it out takes a core
    ours, peer = best_in_turns(3, partial(analyze, folder, lines), partial(lognormalizer, folder, rulebase))
    shutil.rmtree(folder)
    yield f"{title}, {size // MB:,} MB", f"under {MEMORY_GOAL} MB", _described(ours, lines)
    yield "  lognormalizer, JSON to /dev/null", "", _described(peer, lines)
    rates = f"{peer.seconds / ours.seconds:.2f} ({peer.cpu_seconds / ours.cpu_seconds:.2f} by CPU time)"
    yield "  times its rate", goal, rates


def memory(size: int, scratch: Path) -> Iterator[Row]:
    for title, shape in (("healthy", healthy), ("each line a new error", distinct_errors), ("holds", holds)):
        for part in (3 * size // 100, 3 * size // 10):
            run, lines = run_shape(shape, part, scratch)
            yield f"{title}, {part // MB:,} MB", f"under {MEMORY_GOAL} MB", _described(run, lines)


def shapes(size: int, scratch: Path) -> Iterator[Row]:
    titles = {many_starters: "5,000 StarterLogs", full_debug: "D_FULLDEBUG", gzipped: "gzip", tarred: "tar.gz"}
    for shape, title in titles.items():
        run, lines = run_shape(shape, size // 4, scratch)
        yield f"{title}, about {size // 4 // MB:,} MB", f"under {MEMORY_GOAL} MB", _described(run, lines)
    for hosts in (200, 2000):
        run, lines = run_shape(failing_hosts, hosts, scratch)
        yield f"{hosts:,} hosts that all fail", f"under {MEMORY_GOAL} MB", _described(run, lines)


def patterns(_size: int, _scratch: Path) -> Iterator[Row]:
    """Lines that make a pattern try as much as it can: each start of its example, then one piece over and over."""
    slowest = (0.0, "")
    for signature in built_in().signatures:
        pattern, pieces = re.compile(signature.pattern), re.findall(r"\w+|\W", signature.example)
        for cut in range(len(pieces) + 1):
            start = "".join(pieces[:cut])
            for filler in {start, *pieces[max(cut - 1, 0) : cut + 1], "".join(pieces[max(cut - 3, 0) : cut]), "1", " "}:
                line = (start + filler * MAX_LINE)[:MAX_LINE]
                started = time.process_time()
                pattern.search(line)
                slowest = max(slowest, (time.process_time() - started, signature.name))
    yield "slowest pattern on a hostile line", "under 100 ms", f"{slowest[0] * 1000:.0f} ms ({slowest[1]})"


def _described(run: Run, lines: int) -> str:
    rate = lines / run.seconds / 1e6
    return f"{run.seconds:.1f} s ({run.cpu_seconds:.1f} CPU s), {rate:.2f} million lines/s, {run.megabytes:.0f} MB"


def main() -> None:
    parts = {part.__name__: part for part in (speed, storms, memory, shapes, patterns)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--only", choices=parts)
    arguments = parser.parse_args()
    if not shutil.which("lognormalizer"):
        sys.exit("lognormalizer is missing: install liblognorm-utils")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    print(f"{'input':36}{'goal':15}result")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
        os.environ["PYTHONPYCACHEPREFIX"] = str(Path(scratch) / "bytecode")
        for name in [arguments.only] if arguments.only else parts:
            for title, goal, result in parts[name](arguments.megabytes * MB, Path(scratch)):
                print(f"{title:36}{goal:15}{result}", flush=True)


if __name__ == "__main__":
    main()
