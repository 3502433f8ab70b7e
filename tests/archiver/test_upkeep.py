import contextlib
import itertools
import json
import os
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_triage.archiver import checkpoints
from condor_triage.archiver.archive import Archive
from condor_triage.archiver.layout import DAY, HOUR, Stream, TimeRange, seq_of
from condor_triage.archiver.pending import UnwrittenRecords
from condor_triage.archiver.store import DirectoryStore, StoredFile
from condor_triage.archiver.upkeep import BLOCK, Upkeep
from tests.archiver.rig import in_archive
from tests.support.story import START

LATER = time.time() + DAY


class Memory:
    location = "memory"

    def __init__(self):
        self.data, self.fail_at, self._steps = {}, None, itertools.count()

    def _below(self, folder):
        return [key.removeprefix(f"{folder}/") for key in self.data if key.startswith(f"{folder}/")]

    def folders(self, folder):
        return sorted({key.split("/")[0] for key in self._below(folder) if "/" in key})

    def files(self, folder):
        return [StoredFile(name, len(self.data[f"{folder}/{name}"]), 0) for name in self._below(folder)]

    def read(self, key):
        return self.data.get(key)

    def write(self, key, data):
        self._step()
        self.data[key] = data

    def delete(self, key):
        self._step()
        del self.data[key]

    def _step(self):
        if self.fail_at is not None and next(self._steps) == self.fail_at:
            raise KeyboardInterrupt


def fill(archive, times, stream=Stream.OBSERVATIONS, run="r", first=0):
    for seq, at in enumerate(times, first):
        pending = UnwrittenRecords(run)
        pending.add(stream, "pool", START + at, START + at, seq, json.dumps({"at": at}).encode())
        archive.write(*pending.take()[0])


def segments(archive, stream=Stream.OBSERVATIONS):
    return list(archive.segments_in(stream, "pool", TimeRange()))


def tend(archive, now=LATER, keep_days=10_000, max_size=2**40, runs=("r",)):
    upkeep = Upkeep(archive, keep_days, max_size, lambda: None)
    upkeep.survey(now)
    upkeep.expire(now)
    upkeep.compact(runs, now)
    return upkeep


@given(st.lists(st.integers(0, 3 * HOUR), min_size=1, max_size=12), st.integers(0, 14))
def test_compaction_keeps_the_sequence_through_a_crash_and_a_wandering_clock(times, crash_at):
    archive = Archive(Memory())
    fill(archive, times)
    listed_before = segments(archive)
    archive.store.fail_at = crash_at
    with contextlib.suppress(KeyboardInterrupt):
        tend(archive)
    assert [json.loads(line)["at"] for line in archive.in_order(segments(archive))] == times

    archive.store.fail_at = None
    tend(archive)
    assert len(segments(archive)) == len({at // HOUR for at in times})
    assert sorted(map(seq_of, in_archive(archive, Stream.OBSERVATIONS))) == list(range(len(times)))
    assert [json.loads(line)["at"] for line in archive.in_order(listed_before)] == times, "a reader that was under way"
    assert not archive.damaged


@pytest.fixture
def archive(tmp_path):
    return Archive(DirectoryStore(tmp_path))


def test_compaction_leaves_alone_what_is_damaged_fresh_or_another_archivers(archive, tmp_path):
    fill(archive, range(5))
    fill(archive, range(2), run="other")
    (tmp_path / next(item for item in segments(archive) if item.first == 2).key).write_bytes(b"rot")
    tend(archive, now=time.time())
    assert len(segments(archive)) == 7
    tend(archive)
    ranges = sorted((item.run, item.first, item.last) for item in segments(archive))
    assert ranges == [("other", 0, 0), ("other", 1, 1), ("r", 0, 1), ("r", 2, 2), ("r", 3, 4)]


def test_age_counts_from_both_the_day_and_its_writing_and_spares_the_files_of_others(archive, tmp_path, caplog):
    fill(archive, [0, DAY, *range(21 * DAY, 51 * DAY, DAY)])
    old, loaded_lately, *_ = segments(archive)
    notes = (tmp_path / old.key).with_name("notes.jsonl.zst")
    notes.write_text("mine")
    now = START + 51 * DAY
    written_on_their_days(archive, tmp_path)
    os.utime(tmp_path / loaded_lately.key, (now, now))
    with caplog.at_level("INFO"):
        tend(archive, now, keep_days=30)
    assert [item.first for item in segments(archive)] == list(range(1, 32))
    assert notes.exists()
    assert f"deleted 1 files of {old.folder.key}" in caplog.text


def written_on_their_days(archive, directory):
    for segment in segments(archive):
        os.utime(directory / segment.key, (segment.since, segment.since))


def test_a_clock_a_year_ahead_deletes_nothing(archive, tmp_path):
    fill(archive, [*range(0, 20 * DAY, DAY), 385 * DAY])
    written_on_their_days(archive, tmp_path)
    tend(archive, START + 385 * DAY, keep_days=30)
    assert len(segments(archive)) == 21


def test_size_gives_up_old_days_then_text_and_leaves_no_checkpoint_without_its_sequel(archive):
    for day in range(2):
        times = [day * DAY + hour * HOUR for hour in range(4)]
        for stream in Stream.RAW, Stream.OBSERVATIONS, Stream.INCIDENTS:
            fill(archive, times, stream, first=day * 4)
        checkpoints.save(archive, "pool", "r", day * 4 + 1, START + times[1], b"state")

    def left(blocks):
        upkeep = tend(archive, max_size=blocks * BLOCK)
        assert upkeep.size <= blocks * BLOCK
        return {stream.value: [item.first for item in segments(archive, stream)] for stream in Stream}

    second_day = [4, 5, 6, 7]
    assert left(12) == {"raw": [7], "checkpoints": [5], "observations": second_day, "incidents": second_day}
    assert left(7) == {"raw": [], "checkpoints": [], "observations": [6, 7], "incidents": second_day}


def test_what_is_dated_in_the_future_does_not_crowd_out_the_present(archive, tmp_path):
    fill(archive, [5000 * DAY, 9 * DAY], Stream.RAW)
    for segment, written in zip(segments(archive, Stream.RAW), (9 * DAY, DAY), strict=True):
        os.utime(tmp_path / segment.key, (START, START + written))
    tend(archive, START + 9 * DAY, max_size=3 * BLOCK // 2)
    assert [item.first for item in segments(archive, Stream.RAW)] == [1]
