"""The whole catalogue on a simulated, very large pool."""

import gc

import pytest

from tests.support.engine_runs import revisions
from tests.support.large_pool import ACCESS_POINTS, DAY, HOUR, USERS, LargePool


@pytest.fixture(autouse=True)
def rare_garbage_collection():
    usual = gc.get_threshold()
    gc.set_threshold(100_000)
    yield
    gc.set_threshold(*usual)


def pages(pool, seconds):
    """All that would ever have notified someone, even if it was withdrawn later."""
    loud = {update.id: update for update in revisions(pool.observations(seconds)) if update.severity != "info"}
    return list(loud.values())


@pytest.mark.parametrize(
    "seconds", [pytest.param(30 * DAY, marks=[pytest.mark.slow, pytest.mark.timeout(0)]), 6 * HOUR]
)
def test_a_healthy_pool_notifies_nobody(seconds):
    assert [(page.started_at, page.kind, page.summary) for page in pages(LargePool(), seconds)] == []


def test_faults_still_stand_out_from_its_background():
    pool, [first, second, _] = LargePool(), ACCESS_POINTS
    for turn in range(600):
        pool.run(HOUR + turn, first, "n7.example.org", USERS[turn % 3], "fails", 1)
        pool.run(HOUR + turn, second, f"n{turn}.example.org", USERS[turn % 20], "excepts", 1)
    assert {(page.kind, page.host) for page in pages(pool, 2 * HOUR)} == {
        ("black_hole_node", "n7.example.org"),
        ("shadow_exception_storm", second),
    }
