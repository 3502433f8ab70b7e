"""What is particular to Kafka: topics, placements, transactions left open, and a broker that is away."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from kafka import TopicPartition
from kafka.admin import ConfigResource

from condor_triage.bus.interface import BusError, Outgoing, Topic
from condor_triage.bus.kafka import KafkaBus, clients
from condor_triage.bus.kafka.checks import checks
from condor_triage.bus.kafka.topics import admin_of, configs_of, ensure_topics
from condor_triage.config.bus import KafkaSettings
from tests.support.buses import Member, until
from tests.support.kafka import env
from tests.support.ports import free_port
from tests.support.processes import triage


def place(settings, pool):
    with closing(KafkaBus(settings)) as bus:
        return bus.partition_of(pool).number


def test_pools_that_race_get_partitions_of_their_own_and_keep_them_when_more_are_added(kafka_settings):
    with ThreadPoolExecutor(6) as threads:
        first = list(threads.map(place, [kafka_settings] * 6, "abcdab"))
    assert sorted(first[:4]) == [0, 1, 2, 3] and first[4:] == first[:2]
    with closing(KafkaBus(kafka_settings)) as bus:
        bus.publish([Outgoing(Topic.OBSERVATIONS, "e", b"shares")])
        done = triage("topics", "--partitions", 6, env=env(kafka_settings))
        assert done.stdout.count("from 4 to 6 partitions") == 2, done.stderr
        bus.publish([Outgoing(Topic.OBSERVATIONS, pool, b"after") for pool in "ef"])
        with Member(bus) as member:
            found = sorted((record.partition.number, record.offset, record.key) for record in member.take(3))
    assert found == [(0, 0, "e"), (0, 1, "e"), (4, 0, "f")]
    assert [place(kafka_settings, pool) for pool in "abcd"] == first[:4]
    assert ensure_topics(KafkaSettings(servers=kafka_settings.servers, prefix=kafka_settings.prefix), grow=True) == []


def test_a_reader_leaves_nothing_of_a_fetch_over_since_idle_partitions_would_then_hold_up_the_next(kafka_settings):
    producer = clients.Clients(kafka_settings).producer(linger_ms=60_000)
    with closing(producer):
        for number in range(3000):
            producer.send(kafka_settings.prefix + Topic.INCIDENTS, b"{}", b"%d" % number)
    with closing(KafkaBus(kafka_settings)) as bus, closing(bus.reader([Topic.CONTROL, Topic.INCIDENTS])) as reader:
        assert len(until(lambda: reader.poll(0.1))) == 3000


@pytest.mark.parametrize("outcome", ["commit", "abort"])
def test_latest_waits_for_a_transaction_that_is_still_open(kafka_settings, outcome):
    made = clients.Clients(kafka_settings)
    writer = made.producer(transactional_id=f"{kafka_settings.prefix}zombie")
    with closing(KafkaBus(kafka_settings)) as bus:
        bus.publish([Outgoing(Topic.STATE, "0/progress", b"old")])
        writer.init_transactions()
        writer.begin_transaction()
        writer.send(f"{kafka_settings.prefix}state", b"new", b"0/progress", partition=0).get(30)
        timer = threading.Timer(1.5, getattr(writer, f"{outcome}_transaction"))
        timer.start()
        assert bus.latest(Topic.STATE, "0/") == {"0/progress": b"new" if outcome == "commit" else b"old"}
        timer.join()
    made.discard(writer)


def test_records_that_expired_unread_are_counted(kafka_settings):
    with closing(KafkaBus(kafka_settings)) as bus, admin_of(kafka_settings) as (_, admin):
        bus.publish([Outgoing(Topic.OBSERVATIONS, "a", b"x")] * 10)
        with Member(bus) as member:
            member.consumer.commit({member.take(10)[0].partition: 2})
        admin.delete_records({TopicPartition(f"{kafka_settings.prefix}observations", 0): 7})
        with Member(bus) as member:
            assert [record.offset for record in member.take(3)] == [7, 8, 9]
        assert bus.dropped() == {(Topic.OBSERVATIONS, "group"): 5}


def test_missing_and_misconfigured_topics_are_named(kafka, kafka_settings):
    assert {check.status for check in checks(kafka_settings)} == {"ok"}
    with admin_of(kafka_settings) as (_, admin):
        admin.alter_configs([ConfigResource("TOPIC", f"{kafka_settings.prefix}state", {"cleanup.policy": "delete"})])
    until(lambda: "state has cleanup.policy=delete" in str(checks(kafka_settings)))
    absent = KafkaSettings(servers=kafka.servers, prefix="absent.")
    assert [check.status for check in checks(absent)] == ["ok", "failed"]
    with closing(KafkaBus(absent)) as bus, pytest.raises(BusError, match="run `condor-triage topics`"):
        bus.publish([Outgoing(Topic.OBSERVATIONS, "a", b"x")])


def test_topics_take_no_harmful_setting_from_the_broker(kafka):
    settings = KafkaSettings(servers=kafka.servers, prefix="inheriting.", partitions=1)
    harmful = {"compression.type": "snappy", "message.max.bytes": "100000"}
    with admin_of(settings) as (_, admin):
        broker = str(admin.describe_cluster()["brokers"][0]["broker_id"])
        admin.alter_configs([ConfigResource("BROKER", broker, harmful)])
        try:
            admin.create_topics({"inheriting.control": {"num_partitions": 3, "replication_factor": 1}})
            until(lambda: "control has compression.type=snappy, which makes" in str(checks(settings)))
            assert "max.message.bytes=100000" in str(checks(settings))
            ensure_topics(settings)
            until(lambda: {check.status for check in checks(settings)} == {"ok"})
            with closing(KafkaBus(settings)) as bus:
                for topic in Topic.CONTROL, Topic.INCIDENTS:
                    bus.publish([Outgoing(topic, "key", value := os.urandom(800_000))])
                    assert bus.latest(topic) == {"key": value}
        finally:
            admin.reset_configs([ConfigResource("BROKER", broker, dict.fromkeys(harmful))])


def test_records_that_a_broker_packed_with_lz4_are_read(kafka_settings):
    with admin_of(kafka_settings) as (_, admin), closing(KafkaBus(kafka_settings)) as bus:
        admin.alter_configs([ConfigResource("TOPIC", f"{kafka_settings.prefix}control", {"compression.type": "lz4"})])
        until(lambda: configs_of(admin, kafka_settings, ["control"])["control"]["compression.type"].value == "lz4")
        bus.publish([Outgoing(Topic.CONTROL, "key", b"text " * 1000)])
        assert bus.latest(Topic.CONTROL) == {"key": b"text " * 1000}


def test_a_broker_that_is_away_gives_an_error_and_leaves_no_thread(monkeypatch):
    monkeypatch.setattr(clients, "CONNECT_SECONDS", 0.3)
    before = set(threading.enumerate())
    with closing(KafkaBus(KafkaSettings(servers=[f"127.0.0.1:{free_port()}"]))) as bus:
        calls = [
            lambda: bus.publish([Outgoing(Topic.CONTROL, "a", b"x")]),
            lambda: bus.latest(Topic.CONTROL),
            lambda: bus.consumer("group", [Topic.RAW]),
            lambda: bus.reader([Topic.RAW]).poll(0),
        ]
        for call in calls:
            with pytest.raises(BusError, match=r"Kafka at 127\.0\.0\.1"):
                call()
    until(lambda: set(threading.enumerate()) <= before)
