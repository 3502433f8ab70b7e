"""watch, incidents, check, forget and dead-letters as an administrator uses them."""

import json
import socket
import time
from contextlib import closing

import pytest
from click.testing import CliRunner

from condor_triage.bus.dead_letters import unsendable
from condor_triage.bus.interface import Outgoing, Topic
from condor_triage.bus.opening import open_bus
from condor_triage.cli.main import main
from condor_triage.config.settings import Settings
from condor_triage.messages.control import OWN_INCIDENT_PREFIX
from condor_triage.messages.coverage import Coverage, SourceCoverage
from condor_triage.messages.incident import Incident
from condor_triage.messages.observations import decode_observation
from tests.support.buses import read_all, until
from tests.support.console import incident
from tests.support.processes import DECISIVE_LINES, Service, append, listed_incidents, triage


@pytest.fixture
def bus(tmp_path):
    with closing(open_bus(Settings(state=tmp_path))) as bus:
        yield bus


@pytest.fixture
def run(tmp_path):
    return lambda *arguments: CliRunner().invoke(main, [*arguments, "--state", str(tmp_path)])


def store(bus, name, pool="campus", **changes):
    times = dict.fromkeys(("started_at", "detected_at", "updated_at"), "2026-03-02T09:00:00Z")
    fields = {
        "kind": "disk_full",
        "host": "ap1",
        "severity": "critical",
        "confidence": "high",
        "summary": f"Is {name}.",
    }
    incident = Incident.model_validate({"id": name, "pool": pool, **fields, **times, **changes})
    bus.publish([Outgoing(Topic.INCIDENTS, name, incident.encode())])


def cover(bus, pool, *hosts, age=0):
    sources = [SourceCoverage(name=f"shipper@{host}", host=host, heard=0, interval=10) for host in hosts]
    coverage = Coverage(pool=pool, at=int(time.time()) - age, sources=sources)
    bus.publish([Outgoing(Topic.CONTROL, f"coverage/{pool}", coverage.encode())])


def test_watch_runs_once_per_state_despite_a_busy_console_port_and_stops_cleanly(tmp_path):
    logs, state = tmp_path / "log", tmp_path / "state"
    logs.mkdir()
    append(logs / DECISIVE_LINES[0][0], DECISIVE_LINES[0][1])
    with socket.create_server(("127.0.0.1", 0)) as taken:
        flags = ["--logs", logs, "--state", state, "--listen", f"127.0.0.1:{taken.getsockname()[1]}"]
        with Service(tmp_path / "watch.log", "watch", *flags) as watch:
            until(lambda: watch.said("job_queue_corrupt"))
            second = triage("watch", *flags)
            assert (second.returncode, "already running" in second.stderr) == (2, True)
            assert watch.stop() == 0
    assert [(item.kind, item.late) for item in listed_incidents("--state", state)] == [("job_queue_corrupt", False)]
    assert [path for path in (state, *state.rglob("*")) if path.stat().st_mode & 0o077] == []


def test_watch_says_what_it_lacks(tmp_path):
    done = triage("watch", "--state", tmp_path)
    assert (done.returncode, "give --logs DIR, --collector" in done.stderr) == (2, True)
    (tmp_path / "site.toml").write_text("[rules.thresholds.source_lots]\nseconds = 1\n")
    done = triage("watch", "--config", tmp_path / "site.toml")
    assert (done.returncode, "did you mean source_lost?" in done.stderr) == (2, True)


def test_incidents_shows_open_ones_in_full_and_follows_a_merged_id(bus, run):
    cover(bus, "campus")
    store(bus, "aaa", host="ap\x1b[2J")
    store(bus, "bbb", "grid", ended_at="2026-03-02T09:05:00Z")
    store(bus, "ccc", withdrawn=True, merged_into="bbb", ended_at="2026-03-02T09:05:00Z")
    listing = run("incidents")
    assert "Is aaa." in listing.stdout and "Is bbb." not in listing.stdout and "bbb" in listing.stdout
    assert "ccc" not in listing.stdout and "\x1b" not in listing.stdout and listing.stderr == ""
    assert "Is bbb." in run("incidents", "cc").stdout
    for flags, ids in (([], ["aaa", "bbb"]), (["--open"], ["aaa"]), (["--pool", "grid"], ["bbb"])):
        assert [
            item["id"] for item in json.loads(run("incidents", "--format", "json", *flags).stdout)["incidents"]
        ] == ids
    assert "there are: campus, grid" in run("incidents", "--pool", "gird").stderr


def test_incidents_lists_those_about_the_monitor_too(bus, run):
    own = incident("m1", kind="monitor_destination_failing", summary="slack refuses messages")
    bus.publish([Outgoing(Topic.CONTROL, OWN_INCIDENT_PREFIX + own.id, own.encode())])
    assert own.summary in run("incidents").stdout and own.summary in run("incidents", "m1").stdout
    assert "explain" not in run("incidents", "m1").stdout


def test_no_incidents_is_no_all_clear_while_nobody_watches(bus, run):
    assert "no all-clear" in run("incidents").stderr
    cover(bus, "campus", age=3600)
    assert "campus has not been watched for 60 min" in run("incidents").stderr
    assert "campus: not watched" in run("check").stdout


def test_a_mistyped_state_is_an_error_and_check_creates_nothing(tmp_path, run):
    assert (run("incidents").exit_code, "nothing has been watched under" in run("incidents").stderr) == (2, True)
    assert run("check").exit_code == 0
    assert list(tmp_path.iterdir()) == []


def test_check_reports_every_failure_with_status_2(tmp_path, run):
    (tmp_path / "site.toml").write_text("[rules.thresholds.nothing]\na = 1\n[slack]\nwebhook_file = '/absent'\n")
    done = run("check", "--config", str(tmp_path / "site.toml"), "--format", "json")
    failed = [check["detail"] for check in json.loads(done.stdout)["checks"] if check["status"] == "failed"]
    assert done.exit_code == 2 and "no such rule" in failed[0] and "slack.webhook_file" in failed[1]


def test_forget_takes_a_short_name_only_if_it_is_unambiguous(bus, run):
    cover(bus, "campus", "ap1.example.org", "ap2.example.org")
    cover(bus, "grid", "ap1.example.org", "ap2.example.net")
    assert "could be ap2.example.net or ap2.example.org" in run("forget", "ap2").stderr
    assert "no host named ap3" in run("forget", "ap3").stderr
    assert run("forget", "AP1").exit_code == run("forget", "ap2", "--pool", "grid").exit_code == 0
    sent = [decode_observation(record.value) for record in read_all(bus, Topic.OBSERVATIONS)]
    hosts = [("campus", "ap1.example.org"), ("grid", "ap1.example.org"), ("grid", "ap2.example.net")]
    assert [(item.pool, item.host) for item in sent] == hosts


def test_dead_letters_are_listed_and_fed_back_in(bus, run):
    values = {"0/1": b'{"type":"hologram"}\xff', "0/2": bytes(2_000_000)}
    bus.publish([unsendable(Outgoing(Topic.OBSERVATIONS, "campus", values[at]), "odd", "test", at) for at in values])
    assert run("dead-letters").stdout.count("refused by the test: odd") == 2
    assert "hologram" in json.loads(run("dead-letters", "--format", "json").stdout)["dead_letters"][0]["text"]
    assert "Fed 1 record back in" in run("dead-letters", "--retry").stdout
    assert [(item.key, item.value) for item in read_all(bus, Topic.OBSERVATIONS)] == [("campus", values["0/1"])]
    assert run("dead-letters", "observations/0/1").exit_code == 2
    assert run("dead-letters", "--discard", "observations/0/2").exit_code == 0
    assert run("dead-letters").stdout == "No dead letters.\n"
