from contextlib import closing

import pytest

from condor_triage.bus.opening import open_bus
from condor_triage.config.settings import Settings
from condor_triage.notifier import sender, service
from tests.support.slack import Slack


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    monkeypatch.setattr(sender, "FIRST_RETRY", 0.02)
    monkeypatch.setattr(service, "LOOK_EVERY", 0.02)
    monkeypatch.setattr(service, "MAIL_EVERY", 0.02)


@pytest.fixture
def slack():
    with Slack() as server:
        yield server


@pytest.fixture
def settings_with(tmp_path):
    usual = {"state": tmp_path / "state", "min_free": 0, "budget": 2**27, "timezone": "UTC"}
    return lambda **sections: Settings(**usual, pool="physics", host="monitor.example.org", **sections)


@pytest.fixture
def bus(settings_with):
    with closing(open_bus(settings_with())) as opened:
        yield opened
