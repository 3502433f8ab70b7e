from contextlib import ExitStack, closing

import pytest

from condor_triage.bus.opening import open_bus
from condor_triage.config.settings import Settings
from condor_triage.receiver import service
from tests.support.forward import KEY
from tests.support.ports import free_port
from tests.support.stages import serving

USUAL = {"min_free": 0, "budget": 2**27, "timezone": "UTC", "pool": "physics", "host": "monitor.example.org"}


@pytest.fixture
def bus(tmp_path):
    with closing(open_bus(Settings(state=tmp_path / "state", **USUAL))) as opened:
        yield opened


@pytest.fixture
def receiver(bus, monkeypatch):
    """Starts one, and gives its port and stage."""
    monkeypatch.setattr(service, "ACCEPT_WAIT", 0.02)
    with ExitStack() as stack:

        def start(on=bus, **own):
            port = free_port()
            settings = Settings(receiver={"listen": f"127.0.0.1:{port}", "shared_key": KEY} | own, **USUAL)
            return port, stack.enter_context(serving(service.run, settings, on))

        yield start
