"""How often a schedd is asked for its jobs."""

from types import SimpleNamespace

import pytest

from condor_triage.collector import queue_poller, queue_queries
from condor_triage.collector.deadline import NoAnswer
from condor_triage.collector.queries import Schedd
from condor_triage.config.collector import CollectorSettings
from condor_triage.messages.queue import Queue
from condor_triage.messages.snapshot import Ad, Snapshot
from condor_triage.runtime.stage import Stage


@pytest.fixture
def schedd(monkeypatch):
    schedd = SimpleNamespace(now=0, seconds=0.1, duty=0.2, fails=False, reads={"project"}, asked=[], sent=[])

    def answer(_seconds, _stopping, question, *_):
        if question.func is queue_queries.judged:
            more = schedd.reads - question.args[2]
            return ({} if more else {"ap1": Queue()}, more), 0.1
        schedd.asked.append(schedd.now)
        if schedd.fails:
            raise NoAnswer("no answer", 0.1)
        return ("", ""), schedd.seconds

    def run(seconds):
        polling = queue_poller.QueuePoller("pool", None, CollectorSettings(), "monitor", Stage("collector"))
        for schedd.now in range(0, seconds, 20):
            ad = Ad(type="Scheduler", name="ap1", host="ap1", attributes={"RecentDaemonCoreDutyCycle": schedd.duty})
            snapshot = Snapshot(pool="pool", source="collector", at=schedd.now, ads=[ad])
            polling.attach(Schedd("ap1", "ap1", "ap1", ""), None, snapshot)
            schedd.sent += [schedd.now] * bool(snapshot.queue)
            polling.look("cm")
        return schedd.asked

    monkeypatch.setattr(queue_poller, "within", answer)
    monkeypatch.setattr(queue_poller, "time", SimpleNamespace(monotonic=lambda: schedd.now, time=lambda: schedd.now))
    schedd.run = run
    return schedd


def test_it_learns_what_the_slots_read_and_then_asks_every_two_minutes(schedd):
    assert schedd.run(400) == [0, 20, 140, 260, 380]
    assert schedd.sent == [40, 160, 280]


def test_a_slow_answer_is_asked_for_less_often(schedd):
    schedd.seconds, schedd.reads = 5, set()
    assert schedd.run(2100) == [0, 1000, 2000]


def test_it_backs_off_from_a_schedd_that_fails(schedd):
    schedd.fails = True
    assert schedd.run(2000) == [0, 240, 720, 1680]


def test_a_busy_schedd_is_left_alone(schedd):
    schedd.duty = 0.95
    assert schedd.run(2000) == []
