"""Two mounts stall under real daemons with their default timers: one holds shadows, the other the schedd.

One pool is watched three ways at once: by `watch`, by separate services over Kafka, and by `watch` without privileges.
"""

import contextlib
import json
import os
import sys
import time
from dataclasses import dataclass, field

import pytest

from condor_triage.config.settings import Settings
from tests.lab import start_lab, wait_for
from tests.live.watching import alarms, coverage
from tests.support.kafka import env, kafka  # noqa: F401

SHADOWS, SCHEDD = "shadows_hung_on_filesystem", "schedd_blocked_on_filesystem"
CULPRITS = {SHADOWS: ("/srv/nfs/home", "alice"), SCHEDD: ("/srv/nfs/data", "bob")}
WITHIN = 60
pytestmark = pytest.mark.xdist_group("stalled_mount")


@dataclass
class Watcher:
    settings: Settings
    first: dict = field(default_factory=dict)
    """By kind: the incident as it was first listed, and how long after its mount stalled."""
    last: list = field(default_factory=list)

    def look(self, stalled_at):
        self.last = alarms(self.settings)
        for incident in self.last:
            self.first.setdefault(incident.kind, (incident, time.time() - stalled_at.get(incident.kind, 0)))
        return self.last


def _opened(name, found):
    """Without privileges it cannot tell which of two dead mounts holds whom, and makes one incident of them."""
    kinds = {each.kind for each in found if each.culprits.get("path")}
    return kinds >= ({SCHEDD} if name == "unprivileged" else CULPRITS.keys())


def _ended(_name, found):
    return all(each.ended_at for each in found)


@pytest.fixture(scope="module")
def outcome(tmp_path_factory, request):
    folder = tmp_path_factory.mktemp("stalled")
    watchers = {name: Watcher(Settings(state=folder / name)) for name in ("watch", "unprivileged")}
    with start_lab(folder, stock_timers=True) as lab, contextlib.ExitStack() as running:
        home, data = lab.shared_mount("/srv/nfs/home"), lab.shared_mount("/srv/nfs/data")
        lab.submit("alice", "executable=/bin/sleep\narguments=3600\nlog=/srv/nfs/home/jobs.log\nqueue 4\n")
        lab.submit("bob", "executable=/bin/sleep\narguments=5\nhold=true\nlog=/srv/nfs/data/jobs.log\nqueue 2\n")
        running.enter_context(lab.running("watch", "--state", folder / "watch"))
        no_ptrace = ("setpriv", "--bounding-set=-sys_ptrace,-sys_admin")
        arguments = ("watch", "--state", folder / "unprivileged", "--listen", "127.0.0.1:8619")
        arguments += ("--logs", "/srv/condor/log", "--collector", lab.host)  # the lab's tools need those privileges
        running.enter_context(lab.running(*arguments, under=no_ptrace))
        with contextlib.suppress(pytest.skip.Exception):
            broker = request.getfixturevalue("kafka")
            watchers["kafka"] = Watcher(Settings(kafka=broker.new_settings(partitions=1)))
            lab.let_in(broker.ports[0])
            variables = os.environ | env(watchers["kafka"].settings.kafka) | {"CONDOR_TRIAGE_STATE": str(folder / "s")}
            for service in ("ship", "collect", "correlate"):
                running.enter_context(lab.running(service, env=variables))
        wait_for(lambda: lab.sh("grep -c 'Job executing' /srv/nfs/home/jobs.log") == "4\n", "running jobs", every=1)
        wait_for(lambda: all(coverage(each.settings) for each in watchers.values()), "the services", every=1)

        def all_see(condition):
            return lambda: all([condition(name, each.look(stalled_at)) for name, each in watchers.items()])  # noqa: C419

        stalled_at = {}
        with lab.stalled(home), lab.stalled(data):
            stalled_at[SHADOWS] = time.time()
            lab.sh("pkill -u alice -x sleep")  # her jobs end, and their shadows log that
            stalled_at[SCHEDD] = time.time()
            lab.spawn("condor_rm bob", "bob")
            with contextlib.suppress(TimeoutError):
                wait_for(all_see(_opened), "incidents", seconds=WITHIN + 10, every=2)
            listed = lab.triage("incidents", "--state", folder / "watch", "--format", "json")
            checked = lab.triage("check", "--state", folder / "watch")
        with contextlib.suppress(TimeoutError):
            wait_for(all_see(_ended), "recovery", seconds=180, every=3)
    return watchers, json.loads(listed.stdout), checked.stdout


@pytest.mark.parametrize("kind", CULPRITS)
@pytest.mark.parametrize("how", ["watch", "kafka"])
def test_the_mount_is_named_within_a_minute_and_the_incident_resolves(outcome, how, kind):
    watcher = outcome[0].get(how) or pytest.skip("this machine cannot run Kafka")
    incident, seconds = watcher.first[kind]
    print(f"{how}: {kind} after {seconds:.0f} s: {incident.summary}", file=sys.stderr)
    assert seconds <= WITHIN
    assert (incident.culprits["path"][0], *incident.culprits["user"]) == CULPRITS[kind]
    assert (incident.confidence, incident.late) == ("high", False)
    assert sorted(each.kind for each in watcher.last) == sorted(CULPRITS)
    assert [each.id for each in watcher.last if each.kind == kind and each.ended_at] == [incident.id]


def test_incidents_and_check_answer_during_the_stall(outcome):
    _, listed, checked = outcome
    assert {each["kind"] for each in listed["incidents"] if not each["ended_at"]} >= CULPRITS.keys()
    assert "it sees into" in checked


def test_without_privileges_a_stalled_mount_is_still_named_and_the_blind_spot_told(outcome):
    watcher = outcome[0]["unprivileged"]
    incident, seconds = watcher.first[SCHEDD]
    assert (seconds <= WITHIN, incident.confidence, incident.culprits["user"]) == (True, "medium", ["bob"])
    assert sorted(incident.culprits["path"]) == ["/srv/nfs/data", "/srv/nfs/home"]
    assert any("CAP_SYS_PTRACE" in spot.reason for spot in coverage(watcher.settings).blind_spots)
