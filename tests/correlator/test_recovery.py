"""Whatever happens to correlators, the incidents topic holds exactly what one undisturbed engine would publish."""

import random
import signal
import sys
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import pytest

from condor_triage.bus.interface import BusError, Topic
from condor_triage.bus.kafka import KafkaBus
from condor_triage.bus.kafka.topics import ensure_topics
from condor_triage.bus.sqlite import SqliteBus, following
from condor_triage.correlator import shard
from condor_triage.correlator.session import Correlator
from condor_triage.messages import checkpoint
from condor_triage.messages.rule_settings import RuleSettings
from condor_triage.runtime.stage import Stage
from tests.correlator.sequences import POOLS, expected, published, slices
from tests.support.buses import read_all, until
from tests.support.kafka import env
from tests.support.processes import Service

PROGRAM = (sys.executable, Path(__file__).with_name("without_clock.py"))


@pytest.mark.parametrize("seed", range(3))
def test_crashes_before_and_after_commits_lose_and_repeat_nothing(tmp_path, monkeypatch, seed):
    rng, commit, crashes = random.Random(seed), following.SqliteConsumer.commit, []

    def unreliable(*arguments):
        fate = rng.choices(["kept", "lost", "unconfirmed"], [6, 1, 1])[0]
        if fate != "lost":
            commit(*arguments)
        if fate != "kept":
            crashes.append(fate)
            raise BusError(fate)

    monkeypatch.setattr(following.SqliteConsumer, "commit", unreliable)
    monkeypatch.setattr(following, "MAX_RECORDS", 11)
    monkeypatch.setattr(checkpoint, "PART_BYTES", 3000)
    monkeypatch.setattr(shard.Shard, "checkpoint_due", property(lambda own: own.has_news and rng.random() < 0.15))
    with closing(SqliteBus(tmp_path, 2**28)) as bus:
        for records in slices(20):
            bus.publish(records)
        done = False
        while not done:
            with suppress(BusError), closing(Correlator(RuleSettings(), bus, stage := Stage("test"), None)) as session:
                while not done:
                    before = dict(stage.counters)
                    session.step(0)
                    done = stage.counters == before
        assert set(crashes) == {"lost", "unconfirmed"}
        assert published(bus) == expected()


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 6))])
def test_correlators_come_and_go_and_the_broker_restarts(tmp_path, kafka, seed):
    rng, settings = random.Random(seed), kafka.new_settings(partitions=2)
    one, other = (Service(tmp_path / f"{name}.log", env=env(settings), program=PROGRAM) for name in "ab")
    rounds = slices(24)

    def feed(count):
        for _, records in zip(range(count), rounds, strict=False):
            bus.publish(records)
            time.sleep(rng.uniform(0, 0.3))

    with closing(KafkaBus(settings)) as bus, ExitStack() as stack:
        stack.enter_context(one)
        feed(4)
        until(lambda: bus.latest(Topic.STATE))
        stack.enter_context(other)
        feed(4)
        until(lambda: other.said("has 1 partition"))
        feed(4)
        killed, survivor = rng.sample([one, other], 2)
        killed.kill()
        feed(3)
        killed.start()
        ensure_topics(settings.model_copy(update={"partitions": 5}), grow=True)
        feed(3)
        kafka.stop(kill=seed % 2 == 0)
        kafka.start()
        with closing(KafkaBus(settings)) as bus:
            feed(3)
            assert survivor.stop() == 0
            feed(3)
            count = sum(map(len, expected().values()))
            until(lambda: len(read_all(bus, Topic.INCIDENTS)) >= count)
            assert killed.stop() == 0
            assert published(bus) == expected()
            assert [bus.partition_of(name).number for name in POOLS] == [0, 1, 0]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_a_correlator_that_freezes_and_wakes_publishes_nothing_twice(tmp_path, kafka, seed):
    rng, settings = random.Random(seed), kafka.new_settings(partitions=2)
    sleeper, other = (Service(tmp_path / f"{name}.log", env=env(settings), program=PROGRAM) for name in "ab")
    rounds = list(slices(12))
    with closing(KafkaBus(settings)) as bus, sleeper, other:
        until(lambda: sleeper.said("has 1 partition") and other.said("has 1 partition"))
        for records in rounds[:6]:
            bus.publish(records)
        time.sleep(rng.uniform(0, 0.3))
        whole = other.said("has 2 partition")
        sleeper.process.send_signal(signal.SIGSTOP)
        until(lambda: other.said("has 2 partition") > whole)
        for records in rounds[6:9]:
            bus.publish(records)
        shared = other.said("has 1 partition")
        sleeper.process.send_signal(signal.SIGCONT)
        until(lambda: other.said("has 1 partition") > shared)
        for records in rounds[9:]:
            bus.publish(records)
        until(lambda: len(read_all(bus, Topic.INCIDENTS)) >= sum(map(len, expected().values())))
        assert (sleeper.stop(), other.stop()) == (0, 0)
        assert published(bus) == expected()
