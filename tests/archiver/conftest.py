from contextlib import closing

import pytest

from condor_triage.bus.opening import open_bus
from tests.archiver.rig import settings_in


@pytest.fixture
def settings(tmp_path):
    return settings_in(tmp_path)


@pytest.fixture
def bus(settings):
    with closing(open_bus(settings)) as opened:
        yield opened
