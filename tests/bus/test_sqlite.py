"""The embedded bus's budget, reserve and stored form."""

import os
import random
import sqlite3
import subprocess
import time
from contextlib import closing, suppress

import pytest

from condor_triage.bus.checks import checks
from condor_triage.bus.interface import CORRELATORS, BusError, Outgoing, Topic
from condor_triage.bus.sqlite import SqliteBus, retention
from condor_triage.bus.sqlite import bus as writing
from condor_triage.bus.sqlite.database import Database
from condor_triage.config.settings import Settings
from condor_triage.errors import UserError
from condor_triage.runtime.disk import size_of
from tests.support.buses import Member, read_all

BUDGET = 8 * 2**20


@pytest.fixture
def bus(tmp_path):
    with closing(SqliteBus(tmp_path, BUDGET)) as bus:
        yield bus


def bulk(topic, count=1):
    return [Outgoing(topic, "pool", os.urandom(50_000)) for _ in range(count)]


def incident(name, ended):
    value = f'{{"ended_at": {"1" if ended else "null"}, "summary": "{os.urandom(50_000).hex()}"}}'
    return Outgoing(Topic.INCIDENTS, name, value.encode())


def work_off(member, count=1):
    last = member.take(count)[-1]
    member.consumer.commit({last.partition: last.offset + 1})


def test_it_stays_within_its_budget_and_counts_what_a_slow_group_misses(bus, tmp_path, caplog):
    with Member(bus, CORRELATORS) as correlator, Member(bus, "archiver", Topic.RAW) as archiver:
        archiver.poll()
        bus.publish([incident("old", ended=True)])
        for _ in range(200):
            bus.publish(bulk(Topic.OBSERVATIONS) + bulk(Topic.RAW))
            work_off(correlator)
            assert size_of(tmp_path) <= BUDGET
    assert bus.dropped() == {(Topic.RAW, "archiver"): 200 - len(read_all(bus, Topic.RAW))}
    assert "dropped so far before archiver read them" in caplog.text
    assert list(bus.latest(Topic.INCIDENTS)) == ["old"]


def test_observations_wait_for_the_correlator_and_incidents_still_pass(bus):
    bus.publish([incident("old", ended=True)])
    sent = 0
    with pytest.raises(BusError, match="is the correlator running"):
        for sent in range(1000):  # noqa: B007
            bus.publish(bulk(Topic.OBSERVATIONS))
    bus.publish([incident("new", ended=False)])
    with Member(bus, CORRELATORS) as correlator:
        work_off(correlator, sent)
    bus.publish(bulk(Topic.OBSERVATIONS, 20))
    assert (bus.dropped(), sorted(bus.latest(Topic.INCIDENTS))) == ({}, ["new", "old"])


def test_the_oldest_ended_incidents_go_last_of_all_and_open_ones_never(bus):
    bus.publish([incident("open", ended=False)])
    for number in range(200):
        bus.publish([incident(f"{number:03}", ended=True)])
    *ended, still_open = sorted(bus.latest(Topic.INCIDENTS))
    assert still_open == "open"
    assert 50 < len(ended) < 200 and ended == [f"{number:03}" for number in range(200 - len(ended), 200)]


def test_what_every_group_has_read_is_tidied_away(bus, monkeypatch):
    monkeypatch.setattr(writing, "TIDY_EVERY", 0)
    monkeypatch.setattr(retention, "KEEP_READ", -1)
    with Member(bus, CORRELATORS) as fast, Member(bus, "slow") as slow, Member(bus, "n", Topic.INCIDENTS) as notifier:
        slow.poll()
        bus.publish(bulk(Topic.OBSERVATIONS, 3) + [Outgoing(Topic.INCIDENTS, "a", value) for value in (b"1", b"2")])
        work_off(fast, 3)
        assert (len(read_all(bus, Topic.OBSERVATIONS)), len(read_all(bus, Topic.INCIDENTS))) == (3, 2)
        work_off(slow, 3)
        work_off(notifier, 2)
    assert read_all(bus, Topic.OBSERVATIONS) == []
    assert [record.value for record in read_all(bus, Topic.INCIDENTS)] == [b"2"]


def test_a_clock_a_year_ahead_makes_no_reader_look_absent(bus, monkeypatch):
    monkeypatch.setattr(writing, "TIDY_EVERY", 0)
    with Member(bus, CORRELATORS) as fast, Member(bus, "slow") as slow:
        slow.poll()
        bus.publish(bulk(Topic.OBSERVATIONS, 3))
        ahead = time.time() + 365 * 86400
        monkeypatch.setattr(time, "time", lambda: ahead)
        work_off(fast, 3)
        assert len(read_all(bus, Topic.OBSERVATIONS)) == 3
        monkeypatch.setattr(retention, "CLOCK_TRUSTED_AFTER", 0)
        for _ in range(2):
            bus.publish([Outgoing(Topic.CONTROL, "a", b"x")])
    assert read_all(bus, Topic.OBSERVATIONS) == [], "once the clock has held, an absent reader keeps nothing"


def damaged_bus(directory, place):
    """Returns what it held."""
    values = [random.Random(number).randbytes(100 + number * 20) for number in range(400)]
    with closing(SqliteBus(directory, BUDGET)) as bus:
        bus.publish([Outgoing(Topic.OBSERVATIONS, "pool", value) for value in values])
        bus.publish([Outgoing(Topic.CONTROL, "silence", b"kept")])
    with open(directory / "bus.sqlite", "r+b") as file:
        file.seek(int(file.seek(0, os.SEEK_END) * place) // 4096 * 4096)
        file.write(random.Random(place).randbytes(3 * 4096))
    return values


@pytest.mark.parametrize("place", [0.1, 0.3, 0.5, 0.8])
def test_a_service_rebuilds_a_file_that_is_damaged_in_the_middle(tmp_path, place, caplog):
    (tmp_path / "bus").mkdir()
    values, settings = damaged_bus(tmp_path / "bus", place), Settings(state=tmp_path, min_free=0)
    *_, found = checks(settings)
    assert (found.status, "restart `watch`" in found.remedy) == ("failed", True)
    with closing(SqliteBus(tmp_path / "bus", BUDGET, repair=True)) as bus:
        bus.publish([Outgoing(Topic.OBSERVATIONS, "pool", b"new")])
        *kept, new = read_all(bus, Topic.OBSERVATIONS)
        assert bus.latest(Topic.CONTROL) == {"silence": b"kept"}
    assert len(kept) > 380 and all(record.value == values[record.offset - 1] for record in kept)
    assert (new.offset, new.value) == (402, b"new")
    assert f"{len(kept) + 1} records kept" in caplog.text
    assert [check.status for check in checks(settings)] == ["ok", "ok", "warning"]


def test_damage_that_shows_while_it_runs_is_mended_for_every_process(tmp_path, monkeypatch):
    damaged_bus(tmp_path, 0.5)
    monkeypatch.setattr(Database, "is_intact", lambda _: True)
    with closing(SqliteBus(tmp_path, BUDGET, repair=True)) as service, closing(SqliteBus(tmp_path, BUDGET)) as other:
        with pytest.raises(BusError, match="is damaged; start or restart"):
            read_all(other, Topic.OBSERVATIONS)
        with pytest.raises(BusError, match="is rebuilt"):
            read_all(service, Topic.OBSERVATIONS)
        assert len(read_all(other, Topic.OBSERVATIONS)) == len(read_all(service, Topic.OBSERVATIONS)) > 380


@pytest.fixture
def small_disk(tmp_path):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=48m", "tmpfs", tmp_path], capture_output=True).returncode:
        pytest.skip("mounting a small filesystem needs root")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def fill(disk):
    with suppress(OSError), open(disk / "others", "ab", buffering=0) as others:
        for _ in range(100):
            others.write(bytes(2**20))


def test_it_goes_on_and_starts_again_on_a_full_disk(small_disk):
    for start in range(3):
        with closing(SqliteBus(small_disk, 2**29, min_free=2**30)) as bus, Member(bus, CORRELATORS) as correlator:
            for number in range(100):
                fill(small_disk)
                bus.publish(bulk(Topic.OBSERVATIONS) + bulk(Topic.RAW, 4))
                last = correlator.take(1)[-1]
                correlator.consumer.commit({last.partition: last.offset + 1}, [incident(f"{start}", number % 2)])
            assert f"{start}" in bus.latest(Topic.INCIDENTS)
        fill(small_disk)
        with closing(SqliteBus(small_disk, 2**29)) as command:
            assert f"{start}" in command.latest(Topic.INCIDENTS)
        fill(small_disk)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_a_command_of_root_leaves_the_reserve_to_the_service(tmp_path):
    with closing(SqliteBus(tmp_path, BUDGET)) as bus, Member(bus):
        pass
    for file in tmp_path.iterdir():
        os.chown(file, 1234, 1234)
    SqliteBus(tmp_path, BUDGET).close()
    assert (tmp_path / "bus.sqlite-wal").stat().st_size > 0
    assert {file.stat().st_uid for file in tmp_path.iterdir()} == {1234}


FORMAT_1 = """
CREATE TABLE records (offset INTEGER PRIMARY KEY AUTOINCREMENT, topic TEXT NOT NULL, key TEXT NOT NULL,
    at INTEGER NOT NULL, value BLOB);
CREATE TABLE groups (topic TEXT, name TEXT, next INTEGER NOT NULL, seen INTEGER NOT NULL,
    dropped INTEGER NOT NULL DEFAULT 0, PRIMARY KEY (topic, name));
INSERT INTO records VALUES (7, 'observations', 'pool', 1, x'28b52ffd200109000061'),
    (8, 'observations', 'pool', 1, x'28b52ffd200109000062');
INSERT INTO groups VALUES ('observations', 'group', 8, 1, 3);
PRAGMA user_version = 1;
"""


def test_format_1_still_opens(tmp_path):
    with closing(sqlite3.connect(tmp_path / "bus.sqlite")) as db:
        db.executescript(FORMAT_1)
    with closing(SqliteBus(tmp_path, BUDGET)) as bus, Member(bus) as member:
        assert [(record.offset, record.value) for record in member.take(1)] == [(8, b"b")]
        assert bus.dropped() == {(Topic.OBSERVATIONS, "group"): 3}


def test_a_newer_or_damaged_file_is_refused_and_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "bus.sqlite")) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(UserError, match="upgrade condor-triage"):
        SqliteBus(tmp_path, BUDGET)
    (tmp_path / "bus.sqlite").write_text("not a database" * 100)
    with pytest.raises(UserError, match="is damaged"):
        SqliteBus(tmp_path, BUDGET)
    assert (tmp_path / "bus.sqlite").read_text() == "not a database" * 100
