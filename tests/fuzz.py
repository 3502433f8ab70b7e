"""Fuzzes one reader: pip install atheris; python -m tests.fuzz TARGET -max_total_time=60

TARGETS lists them. Logs, daemons' ads and Forward messages have a fuzz.py beside their tests.
"""

import io
import json
import random
import re
import sys
import tarfile
import tempfile
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["condor_triage"]):
    import zstandard
    from click.testing import CliRunner

    from condor_triage.bus.interface import Topic
    from condor_triage.cli.main import main
    from condor_triage.condor_config.summary import parse_summary
    from condor_triage.errors import UserError
    from condor_triage.hub.enrolment import EnrolledHost
    from condor_triage.hub.intake import BadBody, own_records, unpacked
    from condor_triage.queue.ads import long_text, read_ads
    from condor_triage.review.host import ReviewedHost
    from condor_triage.review.run import known_settings, review
    from condor_triage.shipper.probe import automounts, mounts, nfs_statistics, procfs
    from tests.queue.fuzz import mutated, one_input
    from tests.support import recordings

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "schemas/examples/format-1"
FILE_HEADER = re.compile(rb"\n==> (\w[\w.]{0,60}) <==\n")
UNUSUAL_SETTINGS = b"A = $(B:2) $(A)\nSTART @=end\n$(A) > $INT(X) &&\nfoo(1)\n@end\nSCHEDD.MAX_JOBS_RUNNING = 2k\n"
NUMBER = re.compile(rb"(?<![\w.])\d+(?:\.\d+)?")
EXTREMES = (b"0", b"-1", b"1e308", b"0.5", b"null", b"9" * 12, b"9" * 19, b"9" * 5000, b"-" + b"9" * 12)
defaults = cache(known_settings)


def joined(files):
    return b"".join(b"\n==> %b <==\n%b" % (name.encode(), content) for name, content in files.items())


def files_in(data):
    parts = FILE_HEADER.split(data)
    return {name.decode(): content for name, content in zip(parts[1::2], parts[2::2], strict=True)}


def record(name):
    return json.dumps(json.loads((EXAMPLES / f"{name}.json").read_text())).encode()


def job_seeds(names, others):
    for folder in map(recordings.inputs, names):
        files = {}
        for path in (sorted(folder.glob(pattern))[-3] for pattern in ("ads/jobs*", "ads/2*")):
            ads = list(read_ads(io.StringIO(path.read_text()), print))
            files[f"{path.stem}.long"] = long_text(ads[:: len(ads) // 4 + 1]).encode()
        for path in sorted(folder.glob(others))[:2]:
            files[path.name] = path.read_bytes()[-8000:]
        yield joined(files)


def configuration_seeds():
    for name in ("config_holds_jobs", "config_crashes_schedd"):
        yield max(recordings.inputs(name).glob("config/*")).read_bytes() + UNUSUAL_SETTINGS


def configuration(data):
    parsed, _ = parse_summary(data.decode(errors="replace"), b"key")
    parsed.model_dump_json()
    review(ReviewedHost(parsed, defaults()), "dump").model_dump_json()


def archive_of(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(f"ap1/{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def saved_seeds():
    at = json.loads(record("probe_sample"))["at"]
    manifest = {"format": 1, "host": "ap1", "pool": "campus", "timezone": "UTC", "at": at, "warnings": ["slow"]}
    files = {
        "gathering.json": json.dumps(manifest).encode(),
        "records.jsonl": b"\n".join(map(record, ("probe_sample", "snapshot", "heartbeat"))),
        "SchedLog": b"01/02/27 06:16:55 (pid:39) ERROR: Child pid 7 appears hung! Killing it hard.\n",
    }
    return [joined(files), archive_of(files)]


def saved(data):
    """The files in the archive, or the archive's own bytes."""
    with tempfile.NamedTemporaryFile(suffix=".tar.gz") as file:
        file.write(archive_of(files) if (files := files_in(data)) else data)
        file.flush()
        result = CliRunner().invoke(main, ["analyze", file.name], catch_exceptions=False)
    assert result.exit_code in (0, 2), result.output


def hub_seeds():
    text = b"\n".join(map(record, ("heartbeat", "log_batch", "tick", "raw_lines")))
    return [text, zstandard.compress(text)]


def hub(data):
    beat = json.loads(record("heartbeat"))
    sender = EnrolledHost(host=beat["host"], pool=beat["pool"], since=0)
    for body in (data, zstandard.compress(data)):
        with suppress(BadBody):
            for taken in own_records(unpacked(body), Topic.OBSERVATIONS, sender).records:
                assert taken.key == sender.pool and b"\n" not in taken.value


def proc_seeds():
    yield (ROOT / "tests/shipper/mountstats.txt").read_bytes()
    yield b"home -fstype=nfs4,rw nfs1:/export/& # note\n* \\\n [2001:db8::1]:/x\n[Mount]\nWhat=//a/b\nType=cifs\n"


def proc(data):
    """The kernel writes these files, so only what users and administrators can word in them is free."""
    text = data.decode(errors="replace")
    nfs_statistics.parse_nfs_counters(text)
    for source in ("auto.home", "systemd-1"):
        automounts.awaited(mounts.described("/net", "autofs", source), f"/net/{text[:9]}", lambda _: text)
    name = re.sub(r"[ \t\n\\]", lambda space: f"\\{ord(space[0]):03o}", text)
    (mount,) = table = mounts.parse_mounts(f"36 35 98:0 / /{name} rw shared:1 - nfs4 {name} rw\n")
    assert (mount.point, mount.source) == (f"/{text}", text)
    mounts.resolved(text[:200], table, lambda _: text[:50])
    files = procfs.Proc()
    files.read = lambda *_: b"7 (%b) S 1%b\n" % (data[:15], b" 0" * 48)
    assert files.stat(7)[:3] == (data[:15].decode(errors="replace"), "S", 1)


def jobs(data):
    with suppress(UserError):
        one_input(files_in(data))


def mutate(data, max_size, seed):
    """Changes of whole lines and numbers get further into these formats than changes of bytes."""
    rng = random.Random(seed)
    if rng.random() < 0.3:
        return NUMBER.sub(lambda number: rng.choice(EXTREMES) if rng.random() < 0.03 else number[0], data)[:max_size]
    return mutated(rng, data)[:max_size] if rng.random() < 0.5 else atheris.Mutate(data, max_size)


TARGETS = {
    "jobs": (jobs, partial(job_seeds, ("limits_three_ways", "refuse_three_ways", "waste_memory"), "history")),
    "events": (jobs, partial(job_seeds, ("dags_fail",), "log/EventLog")),
    "dags": (jobs, partial(job_seeds, ("dags_stall", "dags_fail"), "dags/*")),
    "configuration": (configuration, configuration_seeds),
    "saved": (saved, saved_seeds),
    "hub": (hub, hub_seeds),
    "proc": (proc, proc_seeds),
}

if __name__ == "__main__":
    check, seeds = TARGETS[sys.argv[1]]
    with tempfile.TemporaryDirectory() as corpus, atheris.instrument_imports(include=["condor_triage"]):
        for number, seed in enumerate(seeds()):
            check(seed)  # commands import their modules late
            Path(corpus, str(number)).write_bytes(seed)
        atheris.Setup([sys.argv[0], *sys.argv[2:], "-max_len=60000", corpus], check, custom_mutator=mutate)
        atheris.Fuzz()
