"""An hour of a pool's ordinary life, in a new order each time, pages nobody. TRIAGE_TEST_SEED repeats a run."""

import os
import secrets

import pytest

from tests.lab import SUITES
from tests.live.test_scenarios import played

pytestmark = [pytest.mark.slow, pytest.mark.timeout(5400)]


@pytest.mark.parametrize("series", SUITES)
@pytest.mark.parametrize("hour", range(3))
def test_ordinary_life_pages_nobody(series, hour, tmp_path):
    seed = int(os.environ.get("TRIAGE_TEST_SEED") or secrets.randbelow(10**9))
    minutes = int(os.environ.get("TRIAGE_TEST_MINUTES", "60"))
    scenario = tmp_path / "life.py"
    scenario.write_text(f"from ordinary_life import scenario\n\nglobals().update(scenario({seed}, {minutes}))\n")
    truth, _, messages = played(scenario, tmp_path, series)
    assert messages == [], f"seed {seed}. {truth['note']}"
