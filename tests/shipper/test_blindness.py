"""What the shipper says when it cannot read the logs, or when their stamps are not in the zone that it was told."""

import os

import pytest

from tests.shipper.rig import START, Rig, stamp


def last_beat(rig):
    rig.settle()
    return rig.sent("heartbeat")[-1]


def test_a_directory_that_is_moved_away_is_named_until_it_is_back(tmp_path):
    rig = Rig(tmp_path)
    rig.write("SchedLog", "work 1")
    assert last_beat(rig).unreadable == {}
    rig.logs.rename(tmp_path / "elsewhere")
    beat = last_beat(rig)
    assert (beat.unreadable, beat.logs) == ({str(rig.logs): "No such file or directory"}, [])
    (tmp_path / "elsewhere").rename(rig.logs)
    rig.write("SchedLog", "work 2")
    beat = last_beat(rig)
    assert (beat.unreadable, [log.name for log in beat.logs], rig.numbers()) == ({}, ["SchedLog"], [1, 2])


def test_a_log_that_cannot_be_opened_is_named_and_not_vouched_for(tmp_path, monkeypatch):
    rig = Rig(tmp_path)
    rig.write("SchedLog", "work 1")
    rig.write("MasterLog", "work 2")
    rig.settle()
    allowed = os.open

    def denied(path, *rest):
        if str(path).endswith("SchedLog"):
            raise PermissionError(13, "Permission denied")
        return allowed(path, *rest)

    monkeypatch.setattr(os, "open", denied)
    beat = last_beat(rig)
    assert beat.unreadable == {str(rig.logs / "SchedLog"): "Permission denied"}
    assert [log.name for log in beat.logs] == ["MasterLog"]


def test_a_directory_without_logs_is_named(tmp_path):
    rig = Rig(tmp_path)
    assert last_beat(rig).unreadable == {str(rig.logs): "it holds no daemon's log"}


@pytest.mark.parametrize("told", ["America/Chicago", "Asia/Kolkata", "Pacific/Auckland"])
def test_stamps_in_another_zone_are_read_in_it_from_the_first_line_and_reported(tmp_path, told):
    rig = Rig(tmp_path, zone=told)
    rig.write("SchedLog", "alarm 1")
    rig.write("MasterLog", "work 2")
    assert last_beat(rig).stamp_zone == "UTC"
    assert {batch.first for batch in rig.sent("log_batch")} == {START}


@pytest.mark.parametrize("off", [3600, 86400, -86400])
def test_one_wrong_stamp_is_no_other_zone_and_moves_no_clock(tmp_path, off):
    rig = Rig(tmp_path)
    for name in ("SchedLog", "MasterLog", "ShadowLog"):
        rig.write(name, "work 1")
    rig.settle()
    rig.append("SchedLog", f"{stamp(rig.now + off)} work 2\n")
    assert last_beat(rig).stamp_zone == ""
    assert all(START <= batch.through <= rig.now for batch in rig.sent("log_batch"))
