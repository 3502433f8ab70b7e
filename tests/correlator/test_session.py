"""The correlator in simulated time."""

from contextlib import closing
from datetime import datetime

import pytest

from condor_triage.bus import checkpoints
from condor_triage.bus.interface import Outgoing, Topic
from condor_triage.bus.kafka import KafkaBus
from condor_triage.bus.results import current_coverage, current_incidents
from condor_triage.bus.sqlite import SqliteBus
from condor_triage.correlator import shard
from condor_triage.correlator.session import Correlator
from condor_triage.diagnosis.engine import Engine
from condor_triage.messages.dead_letter import DeadLetter
from condor_triage.messages.incident import Incident
from condor_triage.messages.observations import Forget, Heartbeat, Tick, decode_observation
from condor_triage.messages.rule_settings import RuleSettings
from condor_triage.runtime.stage import Stage
from tests.correlator.sequences import outgoing, sequence
from tests.support import recordings
from tests.support.buses import read_all, until

START = 1_772_442_000


class World:
    def __init__(self, bus):
        self.bus, self.now, self.session = bus, START, None
        self.restart()

    def restart(self, rules=None):
        if self.session:
            self.session.close()
        self.stage = Stage("correlator")
        self.session = Correlator(rules or RuleSettings(), self.bus, self.stage, lambda: self.now)

    def beat(self, host="ap1", at=None):
        at = at or self.now
        return Heartbeat(pool="campus", source=f"shipper@{host}", host=host, at=at, through=at, interval=10)

    def run(self, seconds, hosts=()):
        for _ in range(seconds // 10):
            self.now += 10
            self.bus.publish(outgoing(self.beat(host) for host in hosts))
            self.session.step(0)
            self.session.step(0)

    def incidents(self):
        return [(item.kind, item.host, item.ended_at is None) for item in current_incidents(self.bus)]

    def letters(self):
        return [DeadLetter.model_validate_json(value) for value in self.bus.latest(Topic.DEAD_LETTERS).values()]


@pytest.fixture
def world(tmp_path):
    with closing(SqliteBus(tmp_path, 2**28)) as bus:
        world = World(bus)
        yield world
        world.session.close()


def test_a_lost_shipper_is_reported_survives_a_restart_and_can_be_forgotten(world):
    world.run(60, ["ap1", "ap2"])
    world.run(120, ["ap1"])
    assert world.incidents() == [("source_lost", "ap2", True)]
    world.restart()
    world.run(60, ["ap1"])
    assert len(read_all(world.bus, Topic.INCIDENTS)) == 1
    world.bus.publish(outgoing([Forget(pool="campus", source="operator", at=world.now, host="ap2")]))
    world.run(300, ["ap1"])
    assert world.incidents() == [("source_lost", "ap2", False)]


def test_a_pool_whose_last_source_is_forgotten_leaves_nothing_but_its_incidents(world):
    world.run(30, ["ap1"])
    world.run(120)
    world.bus.publish(outgoing([Forget(pool="campus", source="operator", at=world.now, host="ap1")]))
    world.run(60)
    assert world.incidents() == [("source_lost", "ap1", False)]
    assert (current_coverage(world.bus), checkpoints.load(world.bus, "campus")) == ([], None)


def test_a_correlator_that_was_down_blames_no_shipper(world):
    world.run(60, ["ap1"])
    world.bus.publish(outgoing(world.beat(at=world.now + later) for later in range(10, 3600, 10)))
    world.now += 3600
    world.restart()
    world.run(200, ["ap1"])
    assert world.incidents() == []


@pytest.mark.parametrize("bus_kind", ["sqlite", "kafka"])
def test_a_ten_minute_outage_during_a_fault_gives_the_same_incident(request, tmp_path, bus_kind):
    """No ticks pass in the outage. Afterwards they are back half a minute before the shipper with its backlog."""
    name = "stock_schedd_blocked"
    data = [item for item in sequence(name) if not isinstance(item, Tick)]
    first, last = data[0].at, data[-1].at
    data += [
        Heartbeat(pool=name, source="shipper@ap", host="ap", at=at, through=at, interval=10)
        for at in range(first, last + 900, 10)
    ]
    data.sort(key=lambda item: item.at)
    down = int(datetime.fromisoformat(recordings.truth(name)["expect"][0]["start"]).timestamp()) - 20
    bus = SqliteBus(tmp_path, 2**28) if bus_kind == "sqlite" else KafkaBus(request.getfixturevalue("kafka_settings"))
    with closing(bus):
        world = World(bus)
        for world.now in range(first, max(last, down + 630) + 150, 15):
            if down <= world.now < down + 600:
                continue
            if down + 600 <= world.now < down + 615:
                world.restart()
            if not down <= world.now < down + 630:
                due = [item for item in data if item.at <= world.now]
                bus.publish(outgoing(due))
                del data[: len(due)]
            until(lambda: world.session.step(0.02) or world.stage.gauges.get(("pools", ())))
        until(lambda: world.session.step(0.1) or any(item.ended_at for item in current_incidents(bus)))
        world.session.close()
        assert recordings.mistakes(recordings.truth(name), current_incidents(bus)) == []


def test_old_log_content_at_first_start_is_late(world):
    world.now = sequence("mass_hold")[-1].at + 86400
    old = [item.model_copy(update={"at": world.now}) for item in sequence("mass_hold") if item.type == "log_batch"]
    world.bus.publish(outgoing(old))
    world.run(90)
    assert {incident.late for incident in current_incidents(world.bus)} == {True}


def test_changed_settings_enter_the_sequence_once(world):
    world.run(30, ["ap1"])
    rules = RuleSettings(pools={"campus": {"source_lost": {"seconds": 600}}})
    world.restart(rules)
    world.run(400)
    assert world.incidents() == []
    found = [decode_observation(record.value) for record in read_all(world.bus, Topic.OBSERVATIONS)]
    assert [item.settings for item in found if item.type == "reconfigured"] == [
        RuleSettings(),
        rules.for_pool("campus"),
    ]
    assert RuleSettings.model_validate_json(world.bus.latest(Topic.CONTROL)["rules"]) == rules


def test_unreadable_records_are_set_aside_once_and_newer_ones_are_read(world):
    newer = world.beat("ap2").encode().replace(b'"format":1', b'"format":7,"colour":{"of":"2030"}')
    junk = [b"\xff\x00", b"[" * 100_000, b'{"type":"hologram"}', b'{"type":"heartbeat","pool":"campus"}', None]
    world.bus.publish([Outgoing(Topic.OBSERVATIONS, "campus", value) for value in (*junk, newer)])
    world.run(10)
    world.restart()
    world.run(40)
    assert len(read_all(world.bus, Topic.DEAD_LETTERS)) == len(junk)
    reasons = " ".join(letter.reason for letter in world.letters())
    assert "Invalid JSON" in reasons and "hologram" in reasons and "source: Field required" in reasons
    assert [source.host for source in current_coverage(world.bus)[0].sources] == ["ap2"]


def test_a_record_under_another_key_reaches_its_pool(world):
    world.bus.publish([Outgoing(Topic.OBSERVATIONS, "", world.beat().encode())])
    world.run(20)
    assert [source.host for source in current_coverage(world.bus)[0].sources] == ["ap1"]


def test_a_damaged_checkpoint_ends_the_open_incidents_and_watching_goes_on(world):
    world.run(30, ["ap1", "ap2"])
    world.run(120, ["ap1"])
    world.session.checkpoint()
    world.bus.publish([Outgoing(Topic.STATE, "0/checkpoint/campus/0", b"{")])
    world.restart()
    world.run(30, ["ap3"])
    world.run(120, ["ap1"])
    assert ("source_lost", "ap3", True) in world.incidents()
    assert ("source_lost", "ap2", False) in world.incidents()


def test_an_engine_that_keeps_failing_is_replaced(world, monkeypatch):
    world.run(30, ["ap1"])
    feed, broken = Engine.feed, []

    def failing(engine, observation):
        broken[:] = broken or [engine]
        return feed(engine, observation) if engine is not broken[0] else 1 / 0

    monkeypatch.setattr(Engine, "feed", failing)
    world.run(10 * shard.MAX_FAILED_TICKS + 20, ["ap1"])
    world.run(120)
    assert {letter.reason for letter in world.letters()} == {"ZeroDivisionError: division by zero"}
    assert world.incidents() == [("source_lost", "ap1", True)]


def test_observations_are_not_skipped_after_their_topic_was_made_anew(world, tmp_path):
    world.run(600, ["ap1"])
    world.session.checkpoint()
    (tmp_path / "new").mkdir()
    with closing(SqliteBus(tmp_path / "new", 2**28)) as bus:
        bus.publish([Outgoing(Topic.STATE, key, value) for key, value in world.bus.latest(Topic.STATE).items()])
        world.bus = bus
        world.now += 100
        world.restart()
        world.run(30, ["ap2"])
        assert "ap2" in [source.host for source in current_coverage(bus)[0].sources]


def test_a_backlog_that_arrives_before_the_first_tick_after_an_outage_is_late(world):
    backlog = [item for item in sequence("daemon_crash_loop") if item.type == "log_batch"]
    world.now = backlog[0].at - 600
    world.bus.publish(outgoing([world.beat().model_copy(update={"pool": "daemon_crash_loop", "interval": 0})]))
    world.run(30)
    world.now = backlog[-1].at + 7200
    world.bus.publish(outgoing(backlog))
    world.restart()
    world.run(30)
    revisions = [Incident.model_validate_json(record.value) for record in read_all(world.bus, Topic.INCIDENTS)]
    assert {(incident.kind, incident.late) for incident in revisions} == {("daemon_crash_loop", True)}
