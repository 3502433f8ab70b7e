"""A schedd that does not share its pool's key refuses our token, and may still let anyone read."""

from concurrent.futures import wait

from condor_triage.collector import checks, poller
from condor_triage.collector.login import LoginDenied
from condor_triage.collector.queries import PolledAds, Schedd
from condor_triage.config.collector import CollectorSettings, PoolSettings
from condor_triage.config.settings import Settings
from condor_triage.runtime.stage import Stage

POOL = PoolSettings(name="pool", address=["cm"], token_file="/pool.token")


def answer(_seconds, _stopping, question, *_):
    daemon = question.args[0]
    if daemon.address == "ap" and daemon.token_file:
        raise LoginDenied("no")
    return PolledAds(schedds=[Schedd("ap", "ap", "ap", "cm")]), 0.01


def test_it_is_polled_without_the_token_after_one_refusal(monkeypatch):
    monkeypatch.setattr(poller, "within", answer)
    sent, settings = [], CollectorSettings(slot_interval=0, queue_interval=0)
    polling = poller.Poller(POOL, settings, "monitor", Stage("collector"), sent.append)
    for _ in range(4):
        polling._round()
        wait(polling._under_way.values())
    assert [poll.denied for poll in sent if getattr(poll, "target", "") == "ap"] == [True, False, False, False]


def test_check_finds_no_fault_with_it(monkeypatch):
    monkeypatch.setattr(checks, "within", answer)
    assert [check.status for check in checks.checks(Settings(collector={"pools": [POOL]}))] == ["ok", "ok"]
