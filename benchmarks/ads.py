"""Times `analyze` on the ads of a very large pool, and measures what polling costs a real schedd.

python -m benchmarks.ads [--only dumps|polling]

`polling` starts HTCondor as the tests do.
"""

import argparse
import json
import re
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.analyze import MB, measure
from benchmarks.archive import report, told
from tests.lab import start_lab, wait_for
from tests.support import recordings

SLOTS = 100_000
SLOTS_A_NODE = 10
QUEUED = 20_000
USUAL_INTERVAL = 20
MEASURE_FOR = 40


def as_long(ad: dict[str, object]) -> str:
    return "".join(f"{name} = {json.dumps(value)}\n" for name, value in ad.items()) + "\n"


def dumps(scratch: Path) -> None:
    """Whole ads, of about 200 attributes each, after those of a recording."""
    recorded = json.loads(sorted((recordings.inputs("healthy_busy") / "ads").iterdir())[5].read_text())
    slots = [ad for ad in recorded if ad["MyType"] == "Machine"]
    kinds = [next(ad for ad in slots if ad.get(kind)) for kind in ("PartitionableSlot", "DynamicSlot")]
    others = [ad for ad in recorded if ad["MyType"] != "Machine"]
    forms = {"json": (lambda ad: json.dumps(ad, indent=2), "[\n", "\n,\n", "\n]\n"), "long": (as_long, "", "", "")}
    for form, (written, opening, between, closing) in forms.items():
        path = scratch / f"pool.{form}"
        parent, child = (written(ad | {"Name": "slot#@ep#.example.org", "Machine": "ep#.example.org"}) for ad in kinds)
        with path.open("w") as file:
            file.write(opening + between.join(map(written, others)))
            for number in range(SLOTS):
                node, slot = divmod(number, SLOTS_A_NODE)
                text = (child if slot else parent).replace("ep#.", f"ep{node}.").replace("slot#@", f"slot{slot}@")
                file.write(between + text)
            file.write(closing)
        run = measure([sys.executable, "-m", "condor_triage", "analyze", str(path), "--timezone=UTC"])
        report(f"analyze, {SLOTS:,} slots, -{form}, {path.stat().st_size / MB:.0f} MB", "under 200 MB", told(run))
        path.unlink()


def polling(scratch: Path) -> None:
    """Polls twenty times as often as usual, so that the cost stands out, and scales it back."""
    (scratch / "settings.toml").write_text("min_free = 0\n[collector]\ninterval = 1\n")
    with start_lab(scratch, stock_timers=True) as lab:
        lab.submit("alice", f"executable=/bin/true\nhold=true\nqueue {QUEUED}\n")
        wait_for(lambda: lab.sh("condor_status -schedd"), "the schedd's ad")

        def counters() -> tuple[float, float, float]:
            ad = lab.sh(f"condor_status -schedd -direct {lab.host} -statistics ALL:2 -long")
            found = dict(re.findall(r"^(\w+) = ([\d.E+-]+)$", ad, re.MULTILINE))
            busy = float(found["DCPumpCycleSum"]) - float(found["DCSelectWaittime"])
            return time.monotonic(), busy, float(found.get("DCCommand_QUERY_SCHEDD_ADS", 0))

        def during_a_while() -> tuple[float, ...]:
            before = counters()
            time.sleep(MEASURE_FOR)
            return tuple(late - early for late, early in zip(counters(), before, strict=True))

        time.sleep(20)  # the submission's aftermath
        idle_for, idle_busy, _ = during_a_while()
        with lab.running("collect", "--state", scratch / "state", "--config", scratch / "settings.toml"):
            time.sleep(5)
            seconds, busy, polls = during_a_while()
    each = (busy - idle_busy * seconds / idle_for) / polls
    detail = f"{each * 1000:.1f} ms for each of {polls:.0f} polls; idle {idle_busy / idle_for:.3%}"
    report(f"duty cycle added to a schedd with {QUEUED:,} jobs", "under 1%", f"{each / USUAL_INTERVAL:.3%} ({detail})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["dumps", "polling"])
    only = parser.parse_args().only
    report("", "goal", "result")
    for part in dumps, polling:
        if only in (None, part.__name__):
            with tempfile.TemporaryDirectory() as scratch:
                part(Path(scratch))


if __name__ == "__main__":
    main()
