"""What is published of each outcome. The queries themselves are tested on real daemons."""

import os
import threading
import time
from concurrent.futures import wait
from functools import partial
from types import SimpleNamespace

import pytest

from condor_triage.bus.interface import BusError
from condor_triage.collector import login, poller, service
from condor_triage.collector.deadline import NoAnswer, NotAsked, within
from condor_triage.collector.login import LoginDenied
from condor_triage.collector.pools import configured_pools
from condor_triage.collector.queries import PolledAds, Schedd
from condor_triage.config.collector import CollectorSettings, PoolSettings
from condor_triage.config.settings import Settings
from condor_triage.errors import UserError
from condor_triage.messages.snapshot import Ad, Snapshot
from condor_triage.runtime.stage import Stage

HUNG, REFUSED = NoAnswer("no answer within 10 s", 10), NoAnswer("Connection refused", 0.01)


@pytest.fixture
def pool(monkeypatch):
    pool = SimpleNamespace(listed=["ap1"], home="cm1", age=0, failing={}, asked=[])

    def answer(_seconds, _stopping, question, *_):
        address = question.args[0].address
        pool.asked.append(address)
        if address in pool.failing:
            raise pool.failing[address]
        heard = {"LastHeardFrom": int(time.time()) - pool.age}
        ads = [Ad(type="Scheduler", name=name, host=name, attributes=heard) for name in pool.listed]
        return PolledAds(ads, None, [Schedd(name, name, name, pool.home) for name in pool.listed]), 0.01

    def one_round():
        """Each target that was reported, with whether it failed."""
        sent.clear()
        polling._round()
        wait(polling._under_way.values())
        pool.sent = sent
        return {poll.target: bool(poll.error) for poll in sent if not poll.denied}

    monkeypatch.setattr(poller, "within", answer)
    sent, settings = [], PoolSettings(name="pool", address=["cm1", "cm2"])
    polling = poller.Poller(
        settings, CollectorSettings(slot_interval=0, queue_interval=0), "monitor", Stage("c"), sent.append, ["other"]
    )
    pool.round = one_round
    return pool


def test_it_stays_with_the_spare_when_the_first_collector_is_back(pool):
    pool.failing["cm1"] = HUNG
    assert pool.round() == {"cm1": True, "cm2": False, "ap1": False}
    pool.failing.clear()
    assert pool.round() == {"cm1": False, "cm2": False, "ap1": False}
    assert [poll.target for poll in pool.sent if poll.ads and poll.daemon == "collector"] == ["cm2"]


def test_schedds_are_asked_while_no_collector_answers(pool):
    pool.round()
    pool.failing = {"cm1": HUNG, "cm2": REFUSED}
    assert pool.round() == {"cm1": True, "cm2": True, "ap1": False}


def test_an_unlisted_schedd_is_asked_while_it_hangs_and_forgotten_once_it_is_gone(pool):
    pool.round()
    pool.listed, pool.failing["ap1"] = [], HUNG
    assert pool.round()["ap1"] is pool.round()["ap1"] is True
    pool.failing["ap1"] = REFUSED
    assert "ap1" not in pool.round()
    pool.asked.clear()
    pool.round()
    assert "ap1" not in pool.asked


@pytest.mark.parametrize(("age", "reported"), [(0, False), (600, True)])
def test_a_schedd_that_never_answered_is_behind_a_firewall_unless_its_ad_is_overdue(pool, age, reported):
    pool.age, pool.failing["ap1"] = age, HUNG
    assert ("ap1" in pool.round()) is reported


def test_a_schedd_that_flocks_here_is_left_to_its_own_pool(pool):
    pool.home = "other:9618"
    assert "ap1" not in pool.round()
    assert not any(poll.ads for poll in pool.sent)


def test_denials_are_not_the_pools_fault_and_are_not_repeated_for_ever(pool):
    pool.failing = {"cm1": LoginDenied("no"), "cm2": LoginDenied("no")}
    assert (pool.round(), [poll.target for poll in pool.sent if poll.denied]) == ({}, ["cm1", "cm2"])
    assert [pool.round() for _ in range(10)] == [{}] * 10
    assert pool.asked.count("cm1") == poller.MAX_DENIALS


def test_the_deadline_ends_a_call_and_a_crash_is_our_own_trouble():
    with pytest.raises(NoAnswer, match=r"within 0\.2 s"):
        within(0.2, threading.Event(), partial(time.sleep, 600))
    with pytest.raises(NotAsked, match="without an answer"):
        within(60, threading.Event(), partial(os._exit, 1))


def test_polls_wait_for_the_bus_within_a_bound(monkeypatch):
    published, stage = [], Stage("collector")
    stage.stopping.set()

    def away(_records):
        raise BusError("away")

    bus = SimpleNamespace(publish=away)
    polls = [Snapshot(pool="pool", source="test", at=at) for at in range(5)]
    monkeypatch.setattr(service, "MAX_WAITING_BYTES", 3 * len(polls[0].encode()))
    outbox = service.Outbox(bus, stage)
    for poll in polls[:4]:
        outbox.put(poll)
        assert not outbox.publish()
    bus.publish = published.extend
    outbox.put(polls[4])
    assert outbox.publish()
    assert [record.value for record in published] == [poll.encode() for poll in polls[2:]]
    assert stage.counters["dropped", (("reason", "snapshot waited too long for the bus"),)] == 2


def test_settings_and_token_files(tmp_path):
    twins = {"pools": [{"address": "cm.example.org:9618"}, {"address": "CM.example.org:9619"}]}
    with pytest.raises(UserError, match=r"2 pools are named 'cm\.example\.org'"):
        configured_pools(Settings(collector=twins))
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbf# mine\r\n\r\n a.b.c \r\n")
    assert login.read_token(tmp_path / "token") == "a.b.c"
    (tmp_path / "token").write_text("hunter2")
    with pytest.raises(NotAsked, match="holds no token") as refusal:
        login.read_token(tmp_path / "token")
    assert "hunter2" not in str(refusal.value)
