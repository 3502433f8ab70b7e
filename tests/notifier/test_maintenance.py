"""Real faults, diagnosed as they unfold, inside a window that ends soon after them."""

from datetime import datetime, timedelta

import pytest

from condor_triage.config.settings import Settings
from condor_triage.messages.control import Match, Silence
from condor_triage.notifier.backtest import Simulation
from tests.support import recordings
from tests.support.engine_runs import in_small_batches, observed, revisions

BEFORE, AFTER = timedelta(minutes=2), timedelta(seconds=45)


def told(name, *hosts):
    fault = recordings.truth(name)["expect"][0]
    start, end = datetime.fromisoformat(fault["start"]) - BEFORE, datetime.fromisoformat(fault["end"]) + AFTER
    simulation = Simulation(Settings())
    simulation.situation.silences["s"] = Silence(id="s", match=Match(host=hosts), starts_at=start, expires_at=end)
    looks = [(int(end.timestamp()) + second, None) for second in range(0, 900, 5)]
    changes = [(item.updated_at.timestamp(), item) for item in revisions(in_small_batches(observed(name), 30))]
    for at, incident in sorted(changes + looks, key=lambda pair: pair[0]):
        simulation.add([incident] if incident else [], at)
    return [notice for _, notice in simulation.sent]


def test_rebooted_nodes_page_only_if_one_of_them_is_not_in_maintenance():
    assert told("execute_nodes_lost", "ep3", "ep4", "ep5", "ep6") == []
    assert told("execute_nodes_lost", "ep3", "ep4", "ep5")[0].incidents[0].culprits["node"] == ["ep6.example.org"]


@pytest.mark.parametrize("name", ["daemon_crash_loop", "collector_unreachable", "disk_full"])
def test_a_fault_of_a_host_in_maintenance_is_not_told_when_the_window_ends(name):
    assert told(name, recordings.truth(name)["host"].partition(".")[0]) == []
    assert told(name, "another")
