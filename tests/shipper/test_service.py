"""The whole shipper, with its threads, on real buses."""

import contextlib
import os
import subprocess
import sys
import threading
import time

import pytest

from condor_triage.bus.interface import Outgoing, Topic
from condor_triage.bus.opening import open_bus
from condor_triage.config.settings import Settings
from condor_triage.errors import UserError
from condor_triage.messages.control import RULE_SETTINGS_KEY
from condor_triage.messages.observations import decode_observation
from condor_triage.messages.rule_settings import RuleSettings
from condor_triage.runtime.condor_host import condor_host, pool_of_collector
from condor_triage.runtime.stage import Stage
from condor_triage.shipper import service
from condor_triage.shipper.checks import checks
from condor_triage.shipper.listing import LogLister
from tests.shipper.rig import stamp
from tests.support.buses import read_all, until
from tests.support.kafka import Cluster, env


@pytest.fixture
def settings(tmp_path):
    (tmp_path / "log").mkdir()
    shipper = {"logs": [str(tmp_path / "log")], "probe": False}
    return Settings(state=tmp_path / "state", pool="pool", host="ap1", timezone="UTC", min_free=0, shipper=shipper)


@pytest.fixture
def no_condor(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    condor_host.cache_clear()
    yield
    condor_host.cache_clear()


def log(settings, message, offset=0):
    with open(f"{settings.shipper.logs[0]}/SchedLog", "a") as file:
        file.write(f"{stamp(time.time() + offset)} {message}\n")


def sent(bus, kind):
    values = dict.fromkeys(record.value for record in read_all(bus, Topic.OBSERVATIONS))
    return [each for each in map(decode_observation, values) if each.type == kind]


@contextlib.contextmanager
def shipping(settings):
    stage = Stage("shipper")
    with contextlib.closing(open_bus(settings)) as bus:
        thread = threading.Thread(target=service.run, args=(settings, bus, stage))
        thread.start()
        try:
            yield bus, stage
        finally:
            stage.stopping.set()
            thread.join()


def test_a_site_signature_takes_effect_without_a_restart(settings, monkeypatch):
    monkeypatch.setattr(service, "RULES_EVERY", 0.1)
    rules = RuleSettings(signatures={"licence": {"match": "licence server is down"}})
    with shipping(settings) as (bus, _):
        until(lambda: sent(bus, "heartbeat"))
        bus.publish([Outgoing(Topic.CONTROL, RULE_SETTINGS_KEY, rules.model_dump_json().encode())])

        def matched():
            log(settings, "licence server is down")
            return any("licence" in name for batch in sent(bus, "log_batch") for name in batch.events)

        until(matched)


def test_it_sends_what_it_holds_and_says_goodbye_when_stopped(settings):
    with shipping(settings) as (bus, _):
        until(lambda: sent(bus, "heartbeat"))
        with pytest.raises(UserError, match="already running"):
            service.run(settings, bus, Stage("second"))
        log(settings, "nothing special")
    with contextlib.closing(open_bus(settings)) as bus:
        assert [batch.lines for batch in sent(bus, "log_batch")] == [1]
        assert sent(bus, "heartbeat")[-1].stopping
        assert b"nothing special" in read_all(bus, Topic.RAW)[0].value


def test_with_its_log_directory_stalled_it_stays_alive_and_vouches_for_no_log(settings, monkeypatch):
    over = threading.Event()
    log(settings, "nothing special")
    monkeypatch.setattr(LogLister, "version", lambda _: over.wait())
    monkeypatch.setattr(service, "HEARTBEAT_EVERY", 1)
    with shipping(settings) as (bus, _):
        assert until(lambda: sent(bus, "heartbeat"))[0].logs == []
        over.set()


@pytest.mark.slow
def test_it_outlasts_a_real_broker_and_its_own_death(settings, tmp_path):
    with Cluster(tmp_path / "kafka") as broker, contextlib.ExitStack() as running:
        kafka = broker.new_settings(partitions=1)
        command = [sys.executable, "-m", "condor_triage", "ship", "--logs", *settings.shipper.logs]

        def ship():
            process = subprocess.Popen([*command, "--state", settings.state], env=os.environ | env(kafka))
            running.callback(process.kill)
            return process

        log(settings, "line 0")
        shipper = ship()
        with contextlib.closing(open_bus(Settings(kafka=kafka))) as bus:
            until(lambda: read_all(bus, Topic.RAW))
        broker.stop(kill=True)
        for number in range(1, 21):
            os.replace(tmp_path / "log/SchedLog", tmp_path / "log/SchedLog.old")
            log(settings, f"line {number}")
            time.sleep(2)
        shipper.kill()
        shipper.wait()
        ship()
        broker.start()
        with contextlib.closing(open_bus(Settings(kafka=kafka))) as bus:
            until(lambda: len({record.value for record in read_all(bus, Topic.RAW)}) >= 21)
            assert (sum(batch.lines for batch in sent(bus, "log_batch")), sent(bus, "gap")) == (21, [])


def test_check_finds_a_wrong_time_zone_and_a_missing_directory(settings):
    log(settings, "nothing special")
    assert [(check.subject, check.status) for check in checks(settings)] == [("logs", "ok")]
    log(settings, "nothing special", offset=-6 * 3600)
    settings.shipper.logs.append("/no/such/directory")
    missing, _, zone = checks(settings)
    assert (missing.status, zone.subject, "in UTC-06:00, not in UTC" in zone.detail) == ("failed", "time zone", True)


def test_without_htcondor_it_asks_for_a_directory(no_condor, tmp_path):
    with pytest.raises(UserError, match=r"condor_config_val cannot be run.*--logs"):
        service.run(Settings(state=tmp_path), None, Stage("shipper"))


@pytest.mark.parametrize(
    ("address", "pool"),
    [
        ("CM.example.org:9618?sock=collector", "cm.example.org"),
        ("<192.0.2.1:9618>", "192.0.2.1"),
        ("[::1]:9618", "::1"),
    ],
)
def test_a_pool_is_named_after_its_collector(address, pool):
    assert pool_of_collector(address) == pool
