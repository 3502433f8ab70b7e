import os

import pytest
from hypothesis import settings

pytest_plugins = ["tests.support.kafka"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

for variable in [name for name in os.environ if name.startswith("CONDOR_TRIAGE_")]:
    del os.environ[variable]  # a contributor's own settings must not send test incidents to their Slack


@pytest.fixture
def story(tmp_path):
    from tests.support.story import Story

    return Story(tmp_path / "input")
