import gzip
import os
import random
import sqlite3
import subprocess
import sys

import pytest

from condor_triage.errors import UserError
from condor_triage.shipper import reader
from condor_triage.shipper.listing import LogLister
from tests.shipper.rig import START, Rig, stamp
from tests.support.needs import unavailable


@pytest.fixture
def rig(tmp_path):
    rig = Rig(tmp_path)
    rig.write("SchedLog", "work 0")
    rig.run()
    return rig


def vouched_for(heartbeat):
    return [log.name for log in heartbeat.logs]


def noise(count):
    generator = random.Random(count)
    return [generator.randbytes(100).hex() for _ in range(count)]


def test_routine_lines_wait_for_the_heartbeat_and_precede_it(rig):
    rig.write("SchedLog", "work 1")
    rig.run(5)
    assert rig.numbers() == [0]
    rig.run(5)
    batch, heartbeat = rig.sent()[-2:]
    assert (rig.numbers(), batch.type, vouched_for(heartbeat)) == ([0, 1], "log_batch", ["SchedLog"])
    assert heartbeat.through == int(rig.now) - 1


def test_a_decisive_line_goes_at_once_but_at_most_once_a_second(rig):
    rig.write("SchedLog", "work 1", "alarm 2")
    rig.run()
    assert rig.numbers() == [0, 1, 2]
    rig.write("SchedLog", "alarm 3")
    rig.run()
    assert rig.numbers() == [0, 1, 2]
    rig.run(1)
    assert rig.numbers() == [0, 1, 2, 3]


def test_a_log_that_is_behind_is_not_vouched_for(rig):
    rig.write("SchedLog", *noise(8000))
    rig.write("MasterLog", "work 1")
    assert rig.reader.step(rig.now + 10)
    rig.send()
    assert vouched_for(rig.sent("heartbeat")[-1]) == ["MasterLog"]


def test_new_logs_are_found_and_other_files_left_alone(rig):
    rig.write("StarterLog.slot1_1", "work 1")
    rig.write("StarterLog.slot1_2", "work 2")
    rig.write("second-schedd.log", "** condor_schedd (CONDOR_SCHEDD) STARTING UP", "work 3")
    for stranger in ("ProcLog", "MatchLog", "SchedLog.bak", "notes.txt", ".master_address"):
        rig.write(stranger, "work 9")
    (rig.logs / "SchedLog.2.gz").write_bytes(gzip.compress(b"work 9\n"))
    os.mkfifo(rig.logs / "StartLog")
    rig.settle()
    assert sorted(rig.numbers()) == [0, 1, 2, 3]
    assert vouched_for(rig.sent("heartbeat")[-1]) == ["SchedLog", "StarterLog", "second-schedd.log"]


def test_a_log_configured_elsewhere_is_followed_without_its_neighbours(tmp_path):
    for name in ("queue.txt", "queue.txt.old", "MasterLog"):
        (tmp_path / name).write_text("x")
    [listed] = LogLister([], {tmp_path / "queue.txt": "schedd"}).logs().values()
    assert (listed.name.name, len(listed.files)) == ("SchedLog", 2)


def test_a_shadow_that_writes_to_the_rotated_file_is_heard(rig):
    rig.write("ShadowLog", "work 1")
    rig.rotate("ShadowLog")
    rig.write("ShadowLog", "work 2")
    rig.settle()
    rig.write("ShadowLog.old", "work 3")
    rig.settle()
    assert (rig.numbers(), rig.sent("gap")) == ([0, 1, 2, 3], [])


def test_a_rotation_in_the_middle_of_a_survey_loses_nothing(rig, monkeypatch):
    survey = reader.survey

    def overtaken(*arguments):
        monkeypatch.undo()
        rig.rotate("SchedLog")
        rig.write("SchedLog", "work 2")
        return survey(*arguments)

    rig.write("SchedLog", "work 1")
    rig.restart()
    monkeypatch.setattr(reader, "survey", overtaken)
    rig.settle()
    assert (rig.numbers(), rig.sent("gap")) == ([0, 1, 2], [])


def test_two_rotations_while_it_is_down_leave_a_gap_up_to_the_oldest_line_left(rig):
    for number in (1, 2, 3):
        rig.now += 100
        rig.write("SchedLog", f"work {number}")
        if number < 3:
            rig.rotate("SchedLog")
    rig.restart()
    rig.settle()
    [gap] = rig.sent("gap")
    assert (rig.numbers(), gap.since - START, gap.until - START) == ([0, 2, 3], 0, 200)


def test_a_directory_that_goes_away_and_comes_back_is_neither_lost_nor_read_twice(rig):
    rig.logs.rename(rig.logs.with_name("away"))
    rig.settle()
    assert vouched_for(rig.sent("heartbeat")[-1]) == []
    rig.logs.with_name("away").rename(rig.logs)
    rig.write("SchedLog", "work 1")
    rig.settle()
    assert (rig.numbers(), rig.sent("gap")) == ([0, 1], [])


def test_a_deleted_starter_log_is_no_gap(rig):
    rig.write("StarterLog.slot1", "work 1")
    rig.settle()
    (rig.logs / "StarterLog.slot1").unlink()
    rig.settle()
    assert (rig.sent("gap"), len(rig.spool.notes())) == ([], 1)


def test_the_first_start_reads_only_recent_history_from_a_whole_line(tmp_path):
    rig = Rig(tmp_path, history=70)
    rig.write("MasterLog.old", "work 0")
    rig.now += 2 * 86400
    rig.write("SchedLog.old", "work 1", "work 2", "work 3")
    rig.write("SchedLog", "work 4")
    rig.settle()
    assert rig.numbers() == [3, 4]
    rig.restart()
    rig.write("SchedLog", *(f"work {n}" for n in range(5, 20)))
    rig.settle()
    assert rig.numbers() == list(range(3, 20))


def test_secrets_reach_neither_the_bus_nor_the_spool(rig):
    rig.write("SchedLog", "alarm 1 ClaimId <192.0.2.1:9618>#1700000000#7#[Encryption=YES;]0123456789abcdef0123")
    rig.settle()
    assert "alarm 1 ClaimId" in rig.raw_text()
    assert not any(b"0123456789abcdef" in record.value for record in rig.bus.records)


def test_odd_bytes_and_an_endless_line_stop_nothing(rig):
    rig.append("SchedLog", b"\xff\xfe\0" * 2**20 + f"\n{stamp(rig.now)} work 1\r\n".encode())
    rig.write(os.fsdecode(b"StarterLog.\xff"), "work 2")
    rig.settle()
    assert rig.numbers() == [0, 1]
    assert max(len(record.value) for record in rig.bus.records) < 900_000


def test_a_flood_is_capped_and_counted_and_spares_the_rare_line(tmp_path):
    rig = Rig(tmp_path, max_events_per_second=2)
    rig.write("SchedLog", *(f"work {n}" for n in range(1000)), "alarm 1000")
    rig.settle()
    [batch] = rig.sent("log_batch")
    assert 1000 in rig.numbers()
    assert (len(rig.numbers()) <= 120, len(rig.numbers()) + batch.overflow) == (True, 1001)


def test_an_outage_longer_than_the_logs_last_loses_nothing(rig):
    rig.bus.down = True
    for number in range(1, 61):
        rig.rotate("SchedLog")
        rig.write("SchedLog", f"work {number}")
        rig.run(10)
    rig.restart()
    rig.bus.down = False
    rig.settle()
    assert (rig.numbers(), rig.sent("gap"), rig.raw_text().count("\n")) == (list(range(61)), [], 61)
    vouched = 0
    for record in rig.sent():
        if record.type == "heartbeat":
            vouched = record.through
        else:
            assert record.first >= vouched


def test_a_full_spool_gives_up_raw_text_before_events(tmp_path):
    rig = Rig(tmp_path, budget=6 * 2**20)
    rig.bus.down = True
    rig.write("SchedLog", "start")
    for number in range(40):
        rig.rotate("SchedLog")
        rig.write("SchedLog", *noise(3000 + number), f"work {number}")
        rig.run(10)
        assert rig.state.stat().st_size <= rig.budget
    rig.bus.down = False
    rig.settle()
    assert (rig.numbers(), rig.sent("gap")) == (list(range(40)), [])
    assert "work 39\n" in rig.raw_text() and "work 0\n" not in rig.raw_text()
    assert rig.stage.counters["dropped", (("what", "raw text over the spool's budget"),)] > 0


def test_a_spool_full_of_events_stops_reading_and_reports_what_it_missed(tmp_path):
    rig = Rig(tmp_path, budget=2000, raw=False)
    rig.bus.down = True
    rig.write("SchedLog", "start")
    for number in range(20):
        rig.rotate("SchedLog")
        rig.write("SchedLog", f"work {number}")
        rig.run(10)
    rig.bus.down = False
    rig.settle()
    rig.settle()
    assert len(rig.sent("gap")) == 1
    assert rig.numbers()[0] == 0 and rig.numbers()[-1] == 19 and len(rig.numbers()) < 20


@pytest.mark.parametrize("killed", [False, True])
def test_while_the_disk_refuses_it_says_so_and_afterwards_sends_each_line_once(rig, killed):
    rig.spool._db.execute("PRAGMA query_only = ON")
    for number in (1, 2):
        rig.write("SchedLog", f"alarm {number}")
        rig.settle()
    assert rig.numbers() == [0]
    (reason,) = rig.reader.stalled(rig.now).unreadable.values()
    assert reason.startswith("the spool cannot be written")
    rig.spool._db.execute("PRAGMA query_only = OFF")
    if killed:
        rig.restart()
    rig.settle()
    rig.restart()
    rig.settle()
    assert rig.numbers() == [0, 1, 2]


def test_a_damaged_spool_is_set_aside_and_a_newer_one_refused(rig):
    rig.state.write_bytes(b"not a database" * 100)
    rig.restart()
    assert rig.state.with_suffix(".damaged").exists()
    sqlite3.connect(rig.state).execute("PRAGMA user_version = 99")
    with pytest.raises(UserError, match="upgrade"):
        rig.restart()


def test_a_spool_of_format_1_goes_on_where_it_was(tmp_path, request):
    rig = Rig(tmp_path)
    rig.state.unlink()
    pinned = (request.path.parent / "spool-format-1.sql").read_text()
    path = os.fsencode(rig.logs / "SchedLog")
    with sqlite3.connect(rig.state) as db:
        db.executescript(pinned)
        db.execute("UPDATE notes SET name = ?", (b"log:" + path,))
    rig.write("SchedLog", "work 0", "work 1")
    rig.restart()
    rig.settle()
    first, second = rig.sent("log_batch")
    assert (rig.numbers(), second.file_id, second.start) == ([0, 1], first.file_id, first.end)


def test_on_a_disk_that_is_really_full_a_crash_still_repeats_nothing(tmp_path):
    rig, small = Rig(tmp_path), tmp_path / "small"
    small.mkdir()
    if sys.platform != "linux" or subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", small]).returncode:
        unavailable("mounting a small filesystem needs root on Linux")
    try:
        rig.state = small / "spool.db"
        rig.restart()
        with pytest.raises(OSError, match="No space"):
            (small / "filler").write_bytes(bytes(2**23))
        for number in range(12):
            rig.write("SchedLog", *noise(10 * number), f"alarm {number}")
            rig.run(10)
            rig.restart()
        assert rig.numbers() == list(range(12))
    finally:
        subprocess.run(["umount", "--lazy", small], check=True)
