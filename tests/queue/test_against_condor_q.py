"""`slots_now` against the real condor_q, and the short cuts against plain matching."""

import random
import re
import subprocess

import pytest

from condor_triage.queue.ads import parse_long
from condor_triage.queue.expressions import htcondor
from condor_triage.queue.match import Match
from condor_triage.queue.pool import Pool
from tests.lab.root import LabUnavailable
from tests.queue import generated, oracle
from tests.support.needs import unavailable
from tests.support.queues import answers, long

SLOTS, GROUPS = 300, 120


@pytest.mark.parametrize(("seed", "series"), [(1, "23"), (2, "25"), (3, "23")])
def test_slots_now_is_condor_qs_count_of_available_slots(tmp_path, seed, series):
    rng = random.Random(seed)
    (tmp_path / "slots").write_text(long(generated.pool(rng, SLOTS)))
    (tmp_path / "jobs").write_text(long(generated.queue(rng, GROUPS, 2, SLOTS)))
    try:
        with oracle.analysis_command(tmp_path / "jobs", tmp_path / "slots", series) as command:
            table = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    except LabUnavailable as error:
        unavailable(str(error))
    available = {job: int(count) for job, count in re.findall(r"^(\d+\.0) .* (\d+) user\d+$", table, re.MULTILINE)}
    assert len(available) == GROUPS and len(set(available.values())) > 20
    assert {answer["job"]: answer["slots_now"] for answer in answers(tmp_path)} == available


def test_never_means_that_no_emptied_slot_matches():
    rng, classad = random.Random(4), htcondor().classad
    slots = [slot for slot in generated.pool(rng, 100) if "PartitionableSlot" in slot]
    emptied = [slot | {"Cpus": slot["TotalSlotCpus"], "Memory": slot["TotalSlotMemory"]} for slot in slots]
    real = [classad.parseOne(long([slot]), classad.ParserType.Old) for slot in emptied]
    pool = Pool(parse_long(long([slot]) for slot in slots), 0)
    for job in generated.queue(rng, 100, 1, 100):
        theirs, [ours] = classad.parseOne(long([job]), classad.ParserType.Old), parse_long([long([job])])
        assert Match(ours, pool).willing.bit_count() == sum(theirs.symmetricMatch(slot) for slot in real), job
