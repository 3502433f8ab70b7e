"""What every stage relies on, asked of both buses."""

import os
import threading
import time
from contextlib import closing

import pytest

from condor_triage.bus.interface import BusError, Outgoing, Topic
from condor_triage.bus.kafka import KafkaBus
from condor_triage.bus.sqlite import SqliteBus
from condor_triage.messages.base import MAX_RECORD_BYTES
from tests.support.buses import Member, read_all, until

OBSERVATIONS = Topic.OBSERVATIONS


@pytest.fixture(params=["sqlite", "kafka"])
def connect(request, tmp_path):
    """Opens the same bus again, as another process would."""
    settings = request.getfixturevalue("kafka_settings") if request.param == "kafka" else None

    def connect():
        bus = KafkaBus(settings) if settings else SqliteBus(tmp_path, 2**28)
        request.addfinalizer(bus.close)
        return bus

    return connect


@pytest.fixture
def bus(connect):
    return connect()


def numbered(key, numbers, topic=OBSERVATIONS):
    return [Outgoing(topic, key, b"%d" % number) for number in numbers]


def test_each_key_keeps_its_order_across_threads(bus):
    def send(key):
        for start in range(0, 600, 200):
            bus.publish(numbered(key, range(start, start + 200)))

    threads = [threading.Thread(target=send, args=(key,)) for key in ("a", "b", "pöol/c")]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    with Member(bus) as member:
        records = member.take(1800)
    for key in ("a", "b", "pöol/c"):
        own = [record for record in records if record.key == key]
        assert [int(record.value) for record in own] == list(range(600))
        assert {record.partition for record in own} == {bus.partition_of(key)}
        assert [record.offset for record in own] == sorted({record.offset for record in own})


def test_records_are_found_again_by_their_offsets(bus):
    with Member(bus) as member:
        until(lambda: member.poll() or member.owned)
        for start in range(0, 300, 100):  # on Kafka, each transaction leaves a hole
            member.consumer.commit({}, [Outgoing(Topic.INCIDENTS, f"{start + n}", os.urandom(999)) for n in range(100)])
    records = read_all(bus, Topic.INCIDENTS)
    for chosen in (records[::-7], records[99:101], records[-1:]):
        values = {record.offset: record.value for record in chosen}
        assert bus.values_at(records[0].partition, [*values, records[-1].offset + 1, 10**9]) == values


def test_a_group_goes_on_from_its_committed_offset_and_another_from_the_start(connect):
    bus = connect()
    bus.publish(numbered("a", range(5)))
    with Member(bus) as member:
        third = member.take(5)[2]
        member.consumer.commit({third.partition: third.offset + 1})
    with Member(connect()) as member:
        assert [record.value for record in member.take(2)] == [b"3", b"4"]
        assert member.consumer.lag() == 0
    with Member(bus, "other") as member:
        assert len(member.take(5)) == 5


def test_a_commit_publishes_with_its_offsets_or_does_neither(bus):
    bus.publish(numbered("a", range(2)))
    with Member(bus) as member:
        first, second = member.take(2)
        member.consumer.commit({first.partition: first.offset + 1}, [Outgoing(Topic.INCIDENTS, "kept", b"1")])
        too_large = [Outgoing(Topic.INCIDENTS, "lost", b"1"), Outgoing(Topic.STATE, "0/x", bytes(MAX_RECORD_BYTES + 1))]
        with pytest.raises(ValueError, match="is over"):
            member.consumer.commit({second.partition: second.offset + 1}, too_large)
    assert bus.latest(Topic.INCIDENTS) == {"kept": b"1"}
    with Member(bus) as member:
        assert member.take(1) == [second]


def test_no_partition_has_two_owners_and_the_survivor_gets_them_all(connect):
    bus = connect()
    bus.publish(numbered("a", [0]))
    with Member(bus) as first:
        (record,) = first.take(1)
        everything = set(first.owned)
        with Member(connect()) as second:
            with pytest.raises(BusError):
                second.consumer.commit({record.partition: 1}, [Outgoing(Topic.INCIDENTS, "usurped", b"1")])

            def settled():
                first.poll(), second.poll()
                assert not first.owned & second.owned
                return first.owned | second.owned == everything and (second.owned or len(everything) == 1)

            until(settled)
            first.consumer.close()
            until(lambda: second.poll() or second.owned == everything)
            assert second.take(1) == [record]
    assert bus.latest(Topic.INCIDENTS) == {}


@pytest.mark.parametrize("topic", [Topic.CONTROL, Topic.STATE])
def test_latest_has_the_newest_value_of_keys_that_are_not_deleted(bus, topic):
    keys = ["1/a%", "1/ab", "2/a", "rules", "coverage/p"]
    bus.publish([Outgoing(topic, key, value) for value in (b"old", b"new") for key in keys])
    bus.publish([Outgoing(topic, "1/ab", None), Outgoing(topic, "1/empty", b"")])
    expected = {"1/a%": b"new", "2/a": b"new", "rules": b"new", "coverage/p": b"new", "1/empty": b""}
    for prefix in ("", "1/", "1/a%", "cov", "coverage/", "rules", ("2/", "3/"), "none"):
        assert bus.latest(topic, prefix) == {key: value for key, value in expected.items() if key.startswith(prefix)}


def test_a_reader_catches_up_and_then_follows(connect):
    bus = connect()
    assert read_all(bus, Topic.INCIDENTS) == []
    more_than_one_poll = [os.urandom(3000) for _ in range(1200)]
    bus.publish([Outgoing(Topic.INCIDENTS, "x", value) for value in more_than_one_poll])
    with closing(bus.reader([Topic.INCIDENTS, Topic.CONTROL])) as reader:
        records = until(lambda: reader.poll(0.1))
        assert reader.lag() == 1200 - len(records) > 0
        until(lambda: records.extend(reader.poll(0.1)) or reader.caught_up())
        assert [record.value for record in records] == more_than_one_poll
        assert reader.lag() == 0
        connect().publish([Outgoing(Topic.CONTROL, "gone", None)])
        assert [(record.key, record.value) for record in until(lambda: reader.poll(0.1))] == [("gone", None)]


def test_the_largest_record_arrives_whole(bus):
    value = os.urandom(MAX_RECORD_BYTES)
    bus.publish([Outgoing(OBSERVATIONS, "a", value)] * 2)
    with pytest.raises(ValueError, match="is over"):
        bus.publish([Outgoing(OBSERVATIONS, "a", value + b"!")])
    with Member(bus) as member:
        assert [record.value for record in member.take(2)] == [value, value]


def test_a_waiting_poll_ends_when_a_record_comes(bus):
    bus.publish(numbered("a", [0]))
    with Member(bus) as member:
        member.take(1)
        threading.Timer(0.1, bus.publish, [numbered("a", [1])]).start()
        started = time.monotonic()
        assert [record.value for record in member.consumer.poll(120).records] == [b"1"]
        assert time.monotonic() - started < 120
