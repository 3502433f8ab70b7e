"""The commands as users run them, through a full disk, a lost host and a dead broker."""

import contextlib
import errno
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from condor_triage.bus.interface import Topic
from condor_triage.bus.kafka import KafkaBus
from tests.notifier.incidents import ended, incident, publish
from tests.support.buses import until
from tests.support.kafka import env
from tests.support.needs import unavailable
from tests.support.ports import free_port
from tests.support.processes import DECISIVE_LINES, TRIAGE, Service, append, triage
from tests.support.slack import TOKEN


def bot(slack):
    return {f"CONDOR_TRIAGE_SLACK_{name.upper()}": value for name, value in slack.bot_settings().items()}


@contextlib.contextmanager
def paused(service):
    service.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        service.process.send_signal(signal.SIGCONT)


def test_with_only_a_webhook_watch_delivers_also_when_its_disk_is_full(slack, tmp_path):
    disk, logs = tmp_path / "disk", tmp_path / "logs"
    disk.mkdir()
    logs.mkdir()
    mount = f'{shutil.which("mount")} -t tmpfs -o size=96m tmpfs "$0" && exec "$@"'
    on_own_disk = [shutil.which("unshare") or "false", "--map-root-user", "--mount", "/bin/sh", "-c", mount, str(disk)]
    if subprocess.run([*on_own_disk, "true"], capture_output=True).returncode:
        unavailable("needs a mount namespace, for a small disk")
    for name, _ in DECISIVE_LINES[:3]:
        append(logs / name, "all is well")
    arguments = ["watch", "--logs", logs, "--state", disk / "state"]
    variables = {"CONDOR_TRIAGE_SLACK_WEBHOOK": slack.webhook}
    with Service(tmp_path / "log", *arguments, env=variables, program=[*on_own_disk, *TRIAGE]) as watch:
        for count, (name, line) in enumerate(DECISIVE_LINES[:3], 1):
            append(logs / name, line)
            until(lambda count=count: watch.said("told slack") == count)
            with pytest.raises(OSError) as full, open(f"/proc/{watch.process.pid}/root{disk}/filler", "ab", 0) as file:
                for _ in range(100):
                    file.write(bytes(2**20))
            assert full.value.errno == errno.ENOSPC
        assert watch.stop() == 0
    assert [len(slack.about(line[:20].split('"')[-1])) for _, line in DECISIVE_LINES[:3]] == [1, 1, 1]
    assert "secretOfTheHook" not in Path(watch.log).read_text()


def test_on_kafka_threads_silences_and_deliveries_survive_the_loss_of_the_host(slack, kafka_settings, tmp_path):
    variables = env(kafka_settings) | bot(slack)
    hosts = [Service(tmp_path / "log", "notify", "--state", tmp_path / name, env=variables) for name in "ab"]
    assert triage("silence", "--host", "ap9.*", "--for", "1h", env=variables).returncode == 0
    with contextlib.closing(KafkaBus(kafka_settings)) as bus:
        with hosts[0]:
            publish(bus, first := incident("i1"), incident("i2"), incident("hushed", host="ap9.example.org"))
            until(lambda: len(bus.latest(Topic.CONTROL, "notifier/told/")) == 2)
        publish(bus, ended(first), incident("i3"))
        with hosts[1]:
            until(lambda: slack.about("Resolved") and slack.about("incident i3"))
            assert hosts[1].stop() == 0
    assert len(slack.posts) == 4
    assert slack.about("Resolved")[0].body["thread_ts"] == slack.about("incident i1")[0].ts
    assert TOKEN not in (tmp_path / "log").read_text()


@pytest.mark.slow
def test_a_dead_broker_is_reported_and_so_is_its_return(slack, kafka, kafka_settings, tmp_path):
    variables = env(kafka_settings) | bot(slack) | {"CONDOR_TRIAGE_NOTIFY_BUS_TIMEOUT": "10"}
    with Service(tmp_path / "log", "notify", env=variables), contextlib.closing(KafkaBus(kafka_settings)) as bus:
        publish(bus, incident("i1"))
        until(lambda: bus.latest(Topic.CONTROL, "notifier/told/") and slack.about("incident i1"))
        kafka.stop(kill=True)
        try:
            until(lambda: slack.about("Critical: condor-triage cannot use its bus"))
        finally:
            kafka.start()
        until(lambda: slack.about("Resolved: condor-triage cannot use its bus"))
        publish(bus, incident("i2"))
        until(lambda: slack.about("incident i2"))
    assert len(slack.about("incident i1")) == 1


def test_a_pause_is_no_outage(slack, tmp_path, bus, settings_with):
    variables = bot(slack) | {"CONDOR_TRIAGE_NOTIFY_BUS_TIMEOUT": "5"}
    with Service(tmp_path / "log", "notify", "--state", settings_with().state, env=variables) as notifier:
        publish(bus, incident("before"))
        until(lambda: bus.latest(Topic.CONTROL, "notifier/told/slack/before"))
        with paused(notifier):
            time.sleep(6)
        publish(bus, incident("after"))
        until(lambda: slack.about("incident after"))
        assert notifier.stop() == 0
    assert len(slack.posts) == 2


def test_on_kafka_a_paused_notifier_repeats_nothing_that_the_standby_sent(slack, kafka_settings, tmp_path):
    variables = env(kafka_settings) | bot(slack)
    first, second = (Service(tmp_path / name, "notify", env=variables) for name in "ab")
    with contextlib.closing(KafkaBus(kafka_settings)) as bus, first:
        publish(bus, early := incident("i1"))
        until(lambda: bus.latest(Topic.CONTROL, "notifier/told/"))
        with second:
            with paused(first):
                publish(bus, ended(early), incident("i2"))
                until(lambda: slack.about("Resolved") and bus.latest(Topic.CONTROL, "notifier/told/slack/i2"))
            assert second.stop() == 0
        publish(bus, incident("i3"))
        until(lambda: slack.about("incident i3"))
    assert len(slack.posts) == 4


@pytest.mark.slow
def test_two_notifiers_announce_one_outage_once(slack, kafka, kafka_settings, tmp_path):
    variables = env(kafka_settings) | bot(slack) | {"CONDOR_TRIAGE_NOTIFY_BUS_TIMEOUT": "15"}
    first, second = (Service(tmp_path / name, "notify", env=variables) for name in "ab")
    with first, second, contextlib.closing(KafkaBus(kafka_settings)) as bus:
        publish(bus, incident("i1"))
        until(lambda: slack.about("incident i1"))
        time.sleep(15)  # for the standby to see the other's probes
        kafka.stop(kill=True)
        try:
            until(lambda: slack.about("Critical: condor-triage cannot use its bus"))
            time.sleep(15)
        finally:
            kafka.start()
        until(lambda: slack.about("Resolved: condor-triage cannot use its bus"), 150)
        publish(bus, incident("i2"))
        until(lambda: slack.about("incident i2"))
    assert len(slack.about("cannot use its bus")) == 2


def test_a_broker_that_is_down_from_the_start_is_reported(slack, tmp_path):
    variables = {
        "CONDOR_TRIAGE_KAFKA_SERVERS": f"127.0.0.1:{free_port()}",
        "CONDOR_TRIAGE_NOTIFY_BUS_TIMEOUT": "0.5",
    }
    with Service(tmp_path / "log", "notify", env=variables | bot(slack)):
        assert "Critical: condor-triage cannot use its bus" in until(lambda: slack.posts)[0].words
