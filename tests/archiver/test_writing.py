"""No gap and no duplicate, whichever step fails."""

import contextlib
import itertools
import os
import shutil
import stat
from contextlib import closing

import pytest

from condor_triage.archiver import service
from condor_triage.archiver.checks import checks
from condor_triage.archiver.layout import Stream
from condor_triage.archiver.opening import open_for_writing
from condor_triage.archiver.store import DirectoryStore
from condor_triage.bus.interface import Outgoing, Topic
from condor_triage.bus.opening import open_bus
from condor_triage.errors import UserError
from condor_triage.messages.observations import Tick
from condor_triage.runtime.stage import Stage
from tests.archiver import rig
from tests.support.buses import read_all
from tests.support.story import START


class Crash(BaseException):
    pass


def ticks(times, pools=("a", "b")):
    return [
        Outgoing(Topic.OBSERVATIONS, pool, Tick(pool=pool, source="test", at=START + at).encode())
        for at in times
        for pool in pools
    ]


def drain(bus, settings):
    """An archiver that is told to stop still writes what is waiting."""
    stage = Stage("archiver")
    stage.stopping.set()
    archiver = service.Archiver(settings, bus, stage)
    with closing(bus.consumer(service.GROUP, service.TOPICS)) as consumer:
        consumer.poll = _patient(consumer.poll)
        archiver.follow(consumer)
    return stage


def _patient(poll):
    def again(_timeout):
        delivery = poll(0)
        return delivery if delivery.records or not delivery.assigned else poll(0)

    return again


@pytest.mark.parametrize("step", range(6))
def test_a_crash_after_any_write_and_more_records_before_the_restart(bus, settings, monkeypatch, step):
    bus.publish(ticks([0]))
    drain(bus, settings)
    bus.publish(ticks([10, 3600, 3610]))
    write, steps = DirectoryStore.write, itertools.count()

    def write_then_crash(*arguments):
        write(*arguments)
        if next(steps) == step:
            raise Crash

    with monkeypatch.context() as patch, contextlib.suppress(Crash):
        patch.setattr(DirectoryStore, "write", write_then_crash)
        drain(bus, settings)
    bus.publish(ticks([3620, 7200]))
    drain(bus, settings)
    rig.assert_holds_each_record_once(open_for_writing(settings), bus)


def test_a_new_bus_whose_offsets_begin_again_loses_nothing(tmp_path):
    for number in range(3):
        settings = rig.settings_in(tmp_path / str(number), archive={"url": str(tmp_path / "archive")})
        settings.state.parent.mkdir()
        with closing(open_bus(settings)) as bus:
            bus.publish(ticks([number * 10, number * 10 + 5]))
            drain(bus, settings)
    assert len(set(rig.in_archive(open_for_writing(settings), Stream.OBSERVATIONS))) == 12


def test_a_full_disk_stops_it_and_loses_nothing(bus, settings):
    bus.publish(ticks([0, 5]))
    full = settings.model_copy(update={"min_free": shutil.disk_usage(settings.state).total})
    with pytest.raises(UserError, match=r"the disk is full .* Free some space"):
        service.run(full, bus, Stage("archiver"))
    assert [check.status for check in (*checks(full), *checks(settings))] == ["failed", "ok"]
    drain(bus, settings)
    rig.assert_holds_each_record_once(open_for_writing(settings), bus)


def test_a_write_that_fails_half_way_leaves_no_file(tmp_path, monkeypatch):
    def no_space(descriptor):
        if stat.S_ISREG(os.fstat(descriptor).st_mode):
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", no_space)
    with pytest.raises(UserError, match="No space left on device"):
        DirectoryStore(tmp_path).write("v1/raw/file", b"text")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_unreadable_records_are_set_aside_and_those_of_a_later_release_kept(bus, settings):
    future = b'{\n "format": 2, "type": "novelty",\n "pool": "a", "at": 99999999999999999999}'
    bus.publish([Outgoing(Topic.RAW, "a/h", b"not JSON"), Outgoing(Topic.OBSERVATIONS, "a", future)])
    stage = drain(bus, settings)
    assert stage.counters["dropped", (("reason", "unreadable record"),)] == 1
    assert len(read_all(bus, Topic.DEAD_LETTERS)) == 1
    [line] = rig.in_archive(open_for_writing(settings), Stream.OBSERVATIONS)
    assert b"novelty" in line


def test_any_pool_name_stays_inside_a_private_archive(bus, settings, tmp_path):
    names = ["../../escape", "..", "a/b", "Zürich pool", "ü" * 200]
    bus.publish(ticks([0], names))
    drain(bus, settings)
    archive = open_for_writing(settings)
    assert [len(archive.chosen_pools([name])) for name in names] == [1] * 5
    files = list(tmp_path.rglob("*.zst"))
    assert {path.parents[2] for path in files} == {settings.state / "archive/v1/observations"}
    assert not any(path.stat().st_mode & 0o077 for file in files for path in (file, *file.parents[:4]))
