"""Random writes, rotations, truncations, outages and crashes, against a model of what must arrive."""

import shutil
import tempfile
from pathlib import Path

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from tests.shipper.rig import Rig, stamp

LOG = "SchedLog"


class Shipping(RuleBasedStateMachine):
    """Each line arrives once. It may be missing only if its file was destroyed, and then a gap covers it."""

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.rig = Rig(self.folder)
        self.times = []
        self.files = {}
        self.destroyed = set()
        self.unfinished = ""

    @initialize(scheme=st.sampled_from(["old", "dated", "copy"]))
    def first_start(self, scheme):
        self.scheme = scheme
        self.write(1, "work", torn=False)
        self.read(10)

    @rule(count=st.integers(1, 20), word=st.sampled_from(["work", "alarm"]), torn=st.booleans())
    def write(self, count, word, torn):
        numbers = range(len(self.times), len(self.times) + count)
        self.times += [int(self.rig.now)] * count
        self.files.setdefault(LOG, []).extend(numbers)
        text = self.unfinished + "".join(f"{stamp(self.rig.now)} {word} {n} done\n" for n in numbers)
        cut = len(text) - 12 * torn
        self.rig.append(LOG, text[:cut])
        self.unfinished = text[cut:]

    @precondition(lambda self: self.files.get(LOG))
    @rule(seen_between=st.booleans())
    def rotate(self, seen_between):
        suffix = {"old": ".old", "dated": f".20260302T{len(self.times):06}", "copy": ".1"}[self.scheme]
        self._finish_line()
        self.destroyed.update(self.files.get(LOG + suffix, ()))
        self.files[LOG + suffix] = self.files.pop(LOG)
        if self.scheme == "copy":  # as logrotate's copytruncate does
            (self.rig.logs / f"{LOG}.1").unlink(missing_ok=True)
            shutil.copy2(self.rig.logs / LOG, self.rig.logs / f"{LOG}.1")
            if seen_between:
                self.rig.read()
            (self.rig.logs / LOG).write_bytes(b"")
        else:
            self.rig.rotate(LOG, suffix)
        self.seen = False

    @precondition(lambda self: self.seen)  # a file that comes and goes unseen leaves no trace
    @rule()
    def truncate(self):
        self.destroyed.update(self.files.pop(LOG))
        self.unfinished, self.seen = "", False
        (self.rig.logs / LOG).write_bytes(b"")

    @rule(after=st.sampled_from([0.25, 1.5, 10]))
    def read(self, after):
        self.rig.read(after)
        self.rig.read()
        self.seen = bool(self.files.get(LOG))

    @rule(down=st.booleans())
    def send(self, down):
        self.rig.bus.down = down
        self.rig.send()

    @rule()
    def crash(self):
        self.rig.restart()

    def _finish_line(self):
        if self.unfinished:
            self.rig.append(LOG, self.unfinished)
        self.unfinished = ""

    def teardown(self):
        self._finish_line()
        self.rig.bus.down = False
        self.rig.settle()
        shutil.rmtree(self.folder)
        numbers, gaps = self.rig.numbers(), self.rig.sent("gap")
        assert numbers == sorted(set(numbers))
        missing = set(range(len(self.times))) - set(numbers)
        assert missing <= self.destroyed
        assert all(any(gap.since <= self.times[n] <= gap.until for gap in gaps) for n in missing)
        assert self.destroyed or not gaps
        assert self.rig.raw_text().count(" done\n") == len(numbers)
        reached = {}
        for batch in self.rig.sent("log_batch"):
            assert batch.start == reached.get(batch.file_id, 0)
            reached[batch.file_id] = batch.end


TestShipping = Shipping.TestCase
TestShipping.settings = settings(max_examples=60, stateful_step_count=40, phases=[Phase.generate])
