"""Scenarios played on real daemons under `watch`, and judged by the faults that they injected."""

import json
import os

import pytest

from condor_triage.config.settings import Settings
from tests.lab import SCENARIOS, start_lab, wait_for
from tests.lab.root import DEFAULT_SERIES
from tests.live.watching import alarms, coverage, incidents, slack
from tests.support.recordings import mistakes

pytestmark = [pytest.mark.slow, pytest.mark.timeout(4500)]
CAUSES = ("shared_port_saturated", "poor_autoclustering", "mass_job_state_change", "slow_spool_disk", "query_storm")
SEEN_BY_THE_PROBE_TOO = (
    "schedd_blocked_on_filesystem",
    "shadows_hung_on_filesystem",
    "log_directory_stalled",
    "daemon_hung",
    "negotiator_stalled",
    "disk_full",
    "file_descriptors_exhausted",
)


def played(scenario, folder, series=DEFAULT_SERIES):
    """Returns the injected faults, the incidents, and the messages that reached Slack."""
    settings = Settings(state=folder / "state")
    with start_lab(folder, scenario=scenario, series=series) as lab, slack() as (port, messages):
        lab.let_in(port)
        variables = os.environ | {"CONDOR_TRIAGE_SLACK_WEBHOOK": f"http://127.0.0.1:{port}/"}
        with lab.running("watch", "--state", settings.state, env=variables) as watch:
            wait_for(lambda: coverage(settings), "watch to start")
            lab.play()
            wait_for(lambda: all(each.ended_at for each in alarms(settings)), "recovery", seconds=600, every=5)
            assert watch.poll() is None
    assert coverage(settings).failed_rules == {}
    found = incidents(settings)
    for each in found:
        print(each.kind, each.severity, each.started_at, each.detected_at, each.culprits, each.symptoms, each.summary)
    return json.loads((lab.out / "truth.json").read_text()), found, messages


@pytest.mark.parametrize("name", ["access_point_returns", *CAUSES, *SEEN_BY_THE_PROBE_TOO])
def test_a_fault_is_one_incident_that_resolves(name, tmp_path):
    truth, found, messages = played(SCENARIOS / f"{name}.py", tmp_path)
    print(truth)
    assert mistakes(truth, found) == []
    assert messages or all(each.severity == "info" for each in found)


def test_an_hour_of_healthy_work_and_idleness_notifies_nobody(tmp_path):
    truth, found, messages = played(SCENARIOS / "healthy_hour.py", tmp_path)
    assert (mistakes(truth, found), messages) == ([], [])
