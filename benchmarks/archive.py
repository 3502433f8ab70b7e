"""Times the commands that use the archive.

python -m benchmarks.archive [--only day|replay|reparse|storm] [--keep FOLDER]

`day` archives what would have passed over the bus in a day: the ads, and the logs of a central manager and four access
points, each cut every 10 s as shippers do. The access points are copies of one, whose text alone is stored.
`replay` is only the replay of that day. `storm` shows what an open incident costs the engine as it ages.
"""

import argparse
import gc
import json
import os
import re
import shutil
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from operator import itemgetter
from pathlib import Path
from zoneinfo import ZoneInfo

from benchmarks import workload
from benchmarks.analyze import MB, Run, measure
from benchmarks.workload import HOST, ROUND_SECONDS, START
from condor_triage.ads.reading import Polls, read_dump
from condor_triage.archiver import checkpoints
from condor_triage.archiver.archive import Archive
from condor_triage.archiver.layout import DAY, Stream, TimeRange, day_of, seq_of
from condor_triage.archiver.pending import FULL, UnwrittenRecords
from condor_triage.archiver.store import DirectoryStore
from condor_triage.diagnosis.catalogue import built_in
from condor_triage.diagnosis.engine import Engine
from condor_triage.logs import naming
from condor_triage.logs.scanner import Scanner
from condor_triage.logs.stream import LogFile, LogStream
from condor_triage.messages.log_batch import LogBatch
from condor_triage.messages.observations import Heartbeat, Observation, Tick, decode_observation
from condor_triage.messages.raw import RawLines
from condor_triage.messages.snapshot import Snapshot
from condor_triage.runtime.disk import size_of
from tests.support import recordings

POOL, RUN = "busy", "p0t1"
CUT_EVERY = 10
SUBMITTING, MANAGING = ("SchedLog", "ShadowLog"), ("NegotiatorLog", "CollectorLog")
COPIES = (b"ap6.", b"ap7.", b"ap8.")
WORKLOADS = 4
"""How many of the recording's workloads each access point carries at the same time."""
_ENTRY = re.compile(rb"\d\d/\d\d/\d\d .*\n(?:(?!\d\d/\d\d/\d\d ).*\n)*")


def triage(*arguments: object, output: Path | None = None, memory: bool = True) -> Run:
    return measure(
        [sys.executable, "-m", "condor_triage", *map(str, arguments), "--timezone=UTC"], stdout=output, memory=memory
    )


def report(name: str, goal: str, result: str) -> None:
    print(f"{name:<52}{goal:<20}{result}", flush=True)


def told(run: Run) -> str:
    return f"{run.seconds:.2f} s ({run.cpu_seconds:.1f} CPU s, {run.megabytes:.0f} MB)"


def stretches() -> Iterator[tuple[int, dict[str, bytes]]]:
    """Each log's text up to a time. Workloads that run side by side have jobs of their own."""
    ahead = [200 * number for number in range(WORKLOADS)]
    sources = [islice(workload.rounds(SUBMITTING, START - skip * ROUND_SECONDS), skip, None) for skip in ahead]
    for number, texts in enumerate(zip(workload.rounds(MANAGING), *sources, strict=False)):
        slots: dict[bytes, dict[str, list[bytes]]] = defaultdict(lambda: defaultdict(list))
        for name, text in (item for of_source in texts for item in of_source.items()):
            for entry in _ENTRY.findall(text):
                slots[entry[:16]][name].append(entry)
        for start in range(START + number * ROUND_SECONDS, START + (number + 1) * ROUND_SECONDS, CUT_EVERY):
            found = slots[time.strftime(workload.STAMP, time.gmtime(start)).encode()[:16]]
            yield start + CUT_EVERY, {name: b"".join(sorted(found[name], key=itemgetter(slice(17)))) for name in found}


def recorded_polls() -> list[Snapshot]:
    polls, snapshots = Polls(POOL), []
    for path in sorted((recordings.inputs("healthy_busy") / "ads").iterdir()):
        with path.open("rb") as file:
            snapshots += polls.snapshots(read_dump(path.name, file, built_in().attributes))
    return snapshots


def poll_at(at: int, recorded: list[Snapshot]) -> Snapshot:
    poll = recorded[(at - START) % ROUND_SECONDS * len(recorded) // ROUND_SECONDS].model_copy(deep=True)
    for ad in poll.ads:
        times = {name: value for name, value in ad.attributes.items() if type(value) is int and value > START}
        ad.attributes |= {name: START if "Start" in name else value + at - poll.at for name, value in times.items()}
    return poll.model_copy(update={"at": at})


def live_day() -> Iterator[Observation | RawLines]:
    scanner, polls, raw = Scanner(built_in().signatures), recorded_polls(), list[RawLines]()
    logs = {name: log for name in (*SUBMITTING, *MANAGING) if (log := naming.from_file_name(name))}
    files = {
        name: LogFile(POOL, f"shipper@{HOST}", HOST, log, f"/var/log/condor/{name}", name) for name, log in logs.items()
    }
    streams = {name: LogStream(scanner, file, ZoneInfo("UTC"), on_raw=raw.append) for name, file in files.items()}
    for now, texts in islice(stretches(), DAY // CUT_EVERY - 1):
        beat = Heartbeat(pool=POOL, source=f"shipper@{HOST}", at=now, host=HOST, through=now - 1, interval=CUT_EVERY)
        sent: list[Observation] = [batch for name, text in texts.items() for batch in streams[name].feed(text, now)]
        yield from (*sent, *raw, beat.model_copy(update={"logs": list(logs.values())}))
        raw.clear()
        beat.logs = [logs[name] for name in SUBMITTING]
        own = [item.encode() for item in (*sent, beat) if not isinstance(item, LogBatch) or item.log.name in SUBMITTING]
        yield from (decode_observation(record.replace(b"ap5.", copy)) for copy in COPIES for record in own)
        if now % 20 == 0:
            yield poll_at(now, polls)
        yield from (Tick(pool=POOL, source="correlator", at=at) for at in (now, now + 5))


def write_day(folder: Path) -> None:
    """Leaves its figures in `made.json`."""
    archive, pending = Archive(DirectoryStore(folder)), UnwrittenRecords(RUN)
    made = {"lines": 0, "text": 0}
    originals, unique = Archive(DirectoryStore(folder / "originals")), UnwrittenRecords(RUN)
    for seq, record in enumerate(live_day()):
        stream = Stream.RAW if isinstance(record, RawLines) else Stream.OBSERVATIONS
        since, until = (record.first, record.through) if isinstance(record, RawLines) else (record.at, record.at)
        encoded = record.encode()
        pending.add(stream, POOL, since, until, seq, encoded)
        if isinstance(record, RawLines):
            made["text"] += record.end - record.start
        else:
            made["lines"] += record.lines if isinstance(record, LogBatch) else 0
            if getattr(record, "host", HOST) == HOST:
                unique.add(stream, POOL, since, until, seq, encoded)
        for target, waiting in (archive, pending), (originals, unique):
            if waiting.size >= FULL or (isinstance(record, Tick) and record.at == START + DAY - 5):
                for segment, lines in waiting.take():
                    target.write(segment, lines)
    (folder / "made.json").write_text(json.dumps(made))


def write_checkpoints(folder: Path) -> None:
    """At the pool's birth and every six hours, as the correlator's would have been copied."""
    archive, engine = Archive(DirectoryStore(folder)), Engine(POOL)
    engine.feed(Tick(pool=POOL, source="correlator", at=START + CUT_EVERY))
    for line in archive.in_order(archive.segments_in(Stream.OBSERVATIONS, POOL, TimeRange())):
        engine.feed(record := decode_observation(line))
        if isinstance(record, Tick) and (record.at % checkpoints.EVERY == 0 or record.at == START + CUT_EVERY):
            checkpoints.save(archive, POOL, RUN, seq_of(line) + 1, record.at, engine.checkpoint())
            if record.at + checkpoints.EVERY == START + DAY:
                return


def with_earlier_days(source: Path, folder: Path, days: int) -> Path:
    """Links to the one day's files stand for the days before it, which a query for an hour has no need to read."""
    archive = Archive(DirectoryStore(source))
    for stream in Stream:
        for segment in archive.segments_in(stream, POOL, TimeRange()):
            for shift in range(0, days * DAY, DAY):
                since, until = segment.since - shift, segment.until - shift
                moved = replace(segment, folder=replace(segment.folder, day=day_of(since)), since=since, until=until)
                path = folder / (replace(moved, first=0, last=0) if shift else moved).key
                path.parent.mkdir(parents=True, exist_ok=True)
                os.link(source / segment.key, path)
    return folder


def day(scratch: Path, kept: Path | None, only_replay: bool) -> None:
    folder, output = kept or scratch / "day", scratch / "output"
    if not (folder / "made.json").exists():
        write_day(folder)
    made = json.loads((folder / "made.json").read_text())
    shutil.rmtree(folder / "v1/checkpoints", ignore_errors=True)  # they may be of other code
    run = triage("replay", "--archive", folder, "--format=json", output=output)
    replayed = json.loads(output.read_text())
    if replayed["warnings"] or sum(log["lines"] for log in replayed["coverage"][0]["logs"]) != made["lines"]:
        sys.exit(f"the replay was not complete: {replayed['warnings']}")
    report(f"replay of a day, {made['lines'] / 1e6:.1f} million lines", "25 s on one core", told(run))
    if only_replay:
        return
    write_checkpoints(folder)
    raw = size_of(folder / "v1/raw")
    rest = size_of(folder / "originals") + size_of(folder / "v1/checkpoints") // (len(COPIES) + 1)
    report("compression of shipped logs: raw", "10x", f"{made['text'] / raw:.1f}x")
    report("  with observations, ads and checkpoints", "", f"{made['text'] / (raw + rest):.1f}x")
    (changed := scratch / "changed.toml").write_text("[rules.thresholds.hold_storm]\ncount = 40\n")
    report("replay with --compare", "", told(triage("replay", "--archive", folder, "--compare", changed)))
    run = triage("search", "--archive", folder, "appears hung|Job 4000\\.")
    report(f"search of a day, {made['text'] / MB:.0f} MB", "", told(run))
    hour = ("--since=2026-03-02T12:30", "--until=2026-03-02T13:30")
    for days in 3, 30, 365:
        longer = with_earlier_days(folder, Path(tempfile.mkdtemp(dir=scratch)), days)
        for command in "replay", "search":
            runs = [triage(command, "--archive", longer, *hour) for _ in range(4)]
            report(
                f"{command} of one hour out of {days} days", "the same", told(min(runs, key=lambda run: run.seconds))
            )


def reparse(scratch: Path, megabytes: int) -> None:
    logs, folder = scratch / "logs", scratch / "loaded"
    written = workload.write(logs, megabytes * MB)
    report(f"load of {written.size / MB:.0f} MB", "", told(triage("load", logs, "--archive", folder)))
    report("compression of loaded logs, all included", "10x", f"{written.size / size_of(folder):.1f}x")
    pairs = [(triage("analyze", logs), triage("replay", "--reparse", "--archive", folder)) for _ in range(2)]
    direct, again = (min(runs, key=lambda run: run.seconds) for runs in zip(*pairs, strict=True))
    report("analyze", "", told(direct))
    report("replay --reparse", "", f"{direct.seconds / again.seconds:.0%}: {told(again)}")


def storm() -> None:
    """A shared port refuses 50 connections a second, and its shipper sends them at once, as it does urgent lines."""
    file = LogFile(POOL, f"shipper@{HOST}", HOST, naming.of_daemon("shared_port"), "SharedPortLog", "1")
    stream, engine = LogStream(Scanner(built_in().signatures), file, ZoneInfo("UTC")), Engine(POOL)
    for start in range(START, START + 7200, 1800):
        sequence: list[Observation] = []
        for now in range(start, start + 1800):
            stamp = time.strftime(workload.STAMP, time.gmtime(now)).strip()
            lines = (f"{stamp} ForkWork: not forking because reached max workers {50 + n}\n" for n in range(50))
            sequence += [Tick(pool=POOL, source="correlator", at=now)] * (now % 5 == 0)
            sequence += stream.feed("".join(lines).encode(), now)
        began = time.process_time()
        for observation in sequence:
            engine.feed(observation)
        spent, minute = time.process_time() - began, (start - START) // 60
        if not any(incident.ended_at is None for incident in engine.incidents()):
            sys.exit("the storm opened no incident")
        report(f"engine in a storm, minutes {minute} to {minute + 30}", "no growth", f"{spent:.2f} CPU s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["day", "replay", "reparse", "storm"])
    parser.add_argument("--keep", type=Path, help="make the day's archive here, under TMPDIR, or use the one there")
    parser.add_argument("--megabytes", type=int, default=300, help="of logs to parse again")
    arguments = parser.parse_args()
    gc.set_threshold(200_000)
    report("", "goal", "result")
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.only in (None, "storm"):
            storm()
        if arguments.only in (None, "reparse"):
            reparse(Path(scratch), arguments.megabytes)
        if arguments.only in (None, "day", "replay"):
            day(Path(scratch), arguments.keep, arguments.only == "replay")


if __name__ == "__main__":
    main()
