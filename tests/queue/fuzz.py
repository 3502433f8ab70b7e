"""Fuzzes the readers of jobs' files by mutating recorded ones: python -m tests.queue.fuzz [SECONDS]"""

import io
import random
import sys
import tempfile
import time
from pathlib import Path

from condor_triage.analyze.why_input import read_saved
from condor_triage.config.settings import Settings
from condor_triage.errors import UserError
from condor_triage.messages.queue import Queue
from condor_triage.queue.ads import long_text, read_ads
from condor_triage.queue.explain import queue_of
from condor_triage.queue.questions import answers_about
from tests.support import recordings

WORDS = (b"\n", b"\n\n", b"...\n", b'"', b"\\", b"(", b")", b"-1", b"0", b"9" * 18, b"1e99", b"\0", b"\xff", b"\\ud800")


def samples():
    for name in ("dags_stall", "dags_fail", "limits_three_ways", "refuse_three_ways", "waste_memory"):
        folder = recordings.inputs(name)
        dumps = [sorted(folder.glob(pattern))[-3] for pattern in ("ads/jobs*", "ads/2*")]
        others = [*folder.glob("history"), *folder.glob("log/EventLog"), *sorted(folder.glob("dags/*"))[:2]]
        files = {path.name: path.read_bytes()[:60_000] for path in others}
        yield files | {path.name: path.read_bytes() for path in dumps}
        yield {path.name: long_text(read_ads(io.StringIO(path.read_text()), print)).encode() for path in dumps}


def mutated(rng, data):
    lines = data.split(b"\n")
    for _ in range(rng.choice([1, 5, 60])):
        number = rng.randrange(len(lines))
        line, place = lines[number], rng.randrange(len(lines[number]) + 1)
        name, value = line.partition(b"= ")[0], rng.choice([rng.choice(WORDS), rng.choice(lines).partition(b"= ")[2]])
        lines[number] = rng.choice(
            [b"", line[:place], line[:place] + rng.choice(WORDS) + line[place:], name + b"= " + value]
        )
    return b"\n".join(lines)


def one_input(files):
    with tempfile.TemporaryDirectory() as folder:
        for name, data in files.items():
            Path(folder, name).write_bytes(data)
        schedds = read_saved([folder], Settings(timezone="UTC")).schedds
    for known in schedds:
        queue = queue_of(known, "", known.queued + known.unqueued())
        assert Queue.model_validate_json(queue.model_dump_json()) == queue
    for subject in ("", "1", "2.0", "alice", "ap1", "ep1"):
        try:
            answers_about(subject, schedds)
        except UserError:
            continue


if __name__ == "__main__":
    seeds, start, runs = list(samples()), time.process_time(), 0
    while time.process_time() - start < float(sys.argv[1] if sys.argv[1:] else 60):
        rng = random.Random(runs := runs + 1)
        try:
            one_input({name: mutated(rng, data) for name, data in rng.choice(seeds).items()})
        except Exception as error:
            error.add_note(f"with seed {runs}")
            raise
    print(f"{runs} inputs, no crash")
