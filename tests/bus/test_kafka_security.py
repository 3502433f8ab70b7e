"""TLS, SCRAM and the printed ACLs, on a broker that enforces them."""

import json
import shlex
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
import trustme
from cryptography.hazmat.primitives import serialization
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ResourcePattern,
    ResourceType,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from condor_triage.bus import checkpoints
from condor_triage.bus.interface import BusError, Outgoing, Topic
from condor_triage.bus.kafka import KafkaBus, clients
from condor_triage.bus.kafka.acls import ROLES, commands
from condor_triage.bus.kafka.checks import UNREACHABLE, checks
from condor_triage.bus.kafka.topics import admin_of
from condor_triage.config.bus import KafkaSettings
from condor_triage.errors import UserError
from tests.support.buses import read_all, until
from tests.support.kafka import Cluster, env
from tests.support.processes import DECISIVE_LINES, Service, append, listed_incidents
from tests.support.slack import HOOK_PATH, Slack

PASSWORD = "correct horse, battery=staple"
RESOURCES = {
    "--topic": ResourceType.TOPIC,
    "--group": ResourceType.GROUP,
    "--transactional-id": ResourceType.TRANSACTIONAL_ID,
}


def acls_in(script):
    for words in (shlex.split(line) for line in script if line.startswith("kafka-acls.sh")):
        options = list(zip(words[3::2], words[4::2], strict=True))
        named = dict(options)
        pattern = ACLResourcePatternType[named.get("--resource-pattern-type", "literal").upper()]
        for option, name in options:
            if option in RESOURCES:
                operation, resource = ACLOperation[named["--operation"].upper()], (RESOURCES[option], name, pattern)
                yield ACL(
                    named["--allow-principal"], "*", operation, ACLPermissionType.ALLOW, ResourcePattern(*resource)
                )


class Site:
    def __init__(self, cluster, ca_file):
        self.cluster, self.ca_file, self.admin = cluster, ca_file, cluster.new_settings(partitions=2)

    def settings(self, service, **changes):
        user = {"username": f"triage-{service}", "password": PASSWORD, "ca_file": self.ca_file}
        servers = [f"127.0.0.1:{self.cluster.secure_ports[0]}"]
        return KafkaSettings(**{"servers": servers, "prefix": self.admin.prefix, **user, **changes})

    def env(self, service):
        user = {"USERNAME": f"triage-{service}", "PASSWORD": PASSWORD, "CA_FILE": str(self.ca_file)}
        return env(self.settings(service)) | {f"CONDOR_TRIAGE_KAFKA_{key}": value for key, value in user.items()}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("secure-kafka"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    issued = authority.issue_cert("127.0.0.1")
    key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (folder / "broker.pem").write_bytes(key + issued.cert_chain_pems[0].bytes())
    with Cluster(folder, keystore=folder / "broker.pem") as cluster:
        site = Site(cluster, folder / "ca.pem")
        with admin_of(site.admin) as (_, admin):
            for mechanism in (ScramMechanism.SCRAM_SHA_512, ScramMechanism.SCRAM_SHA_256):
                users = [UserScramCredentialUpsertion(f"triage-{name}", mechanism, PASSWORD) for name in ROLES]
                assert not any(admin.alter_user_scram_credentials(users).values())
            assert not admin.create_acls(list(acls_in(commands(site.admin.prefix))))["failed"]
        until(lambda: {check.status for check in checks(site.settings("serve"))} == {"ok"})
        yield site


def test_every_service_works_with_just_its_printed_rights(site, tmp_path):
    (tmp_path / "log").mkdir()
    name, line = DECISIVE_LINES[0]
    append(tmp_path / "log" / name, line)
    flags = {"ship": ["--logs", tmp_path / "log"], "correlate": [], "notify": [], "archive": [], "serve": []}
    with ExitStack() as stack, closing(KafkaBus(site.admin)) as bus, Slack() as slack:
        hook = {"CONDOR_TRIAGE_SLACK_WEBHOOK": slack.url + HOOK_PATH}
        services = [
            stack.enter_context(
                Service(tmp_path / name, name, *more, "--state", tmp_path / "state", env=site.env(name) | hook)
            )
            for name, more in flags.items()
        ]
        until(lambda: services[1].said("job_queue_corrupt"))
        assert [incident.kind for incident in listed_incidents(env=site.env("serve"))] == ["job_queue_corrupt"]
        bus.publish([Outgoing(Topic.RAW, "campus/ap1", b"for the archiver's dead letters")])
        until(lambda: slack.posts and bus.latest(Topic.CONTROL, "notifier/told"))
        with ThreadPoolExecutor(len(services)) as threads:
            assert set(threads.map(Service.stop, services)) == {0}
        for service in services:
            said = [json.loads(line) for line in service.log.read_text().splitlines()]
            assert not [entry for entry in said if "Kafka" in entry["message"] or PASSWORD in entry["message"]]
        assert bus.latest(Topic.DEAD_LETTERS)
    with closing(KafkaBus(site.settings("archive"))) as bus:
        assert checkpoints.load(bus, "campus")
    for service in ("collect", "receive"):
        with closing(KafkaBus(site.settings(service, mechanism="SCRAM-SHA-256"))) as bus:
            bus.publish([Outgoing(Topic.OBSERVATIONS, f"new to {service}", b"{}")])
            assert list(bus.latest(Topic.CONTROL, "rules")) == ["rules"]


def test_a_shipper_can_neither_read_logs_nor_silence_incidents(site):
    with closing(KafkaBus(site.settings("ship"))) as bus:
        with pytest.raises(BusError, match="--acls"):
            read_all(bus, Topic.RAW)
        for topic in (Topic.CONTROL, Topic.INCIDENTS):
            with pytest.raises(BusError, match="--acls"):
                bus.publish([Outgoing(topic, "silence/all", b"{}")])


@pytest.mark.parametrize(
    ("changes", "remedy"),
    [({"password": "wrong"}, "kafka.password"), ({"ca_file": None}, "kafka.ca_file"), ({"tls": False}, "kafka.tls")],
)
def test_check_names_what_is_wrong_with_the_connection(site, monkeypatch, changes, remedy):
    monkeypatch.setattr(clients, "CONNECT_SECONDS", 2)
    failed = checks(site.settings("ship", **changes))[0]
    assert (failed.status, remedy in failed.remedy) == ("failed", True), failed


def test_an_attempt_that_runs_out_of_time_does_not_hide_an_earlier_refusal(monkeypatch):
    monkeypatch.setattr(clients, "CONNECT_SECONDS", 2)
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as thread:
        listener.settimeout(30)
        checked = thread.submit(checks, KafkaSettings(servers=[f"127.0.0.1:{listener.getsockname()[1]}"]))
        with listener.accept()[0] as first:  # later attempts get no answer
            first.recv(65536)
        assert "kafka.password" in checked.result()[0].remedy


def test_a_listener_that_never_answers_is_not_blamed_on_the_password(monkeypatch):
    monkeypatch.setattr(clients, "CONNECT_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        failed = checks(KafkaSettings(servers=[f"127.0.0.1:{listener.getsockname()[1]}"]))[0]
    assert (failed.status, failed.remedy) == ("failed", UNREACHABLE)


def test_a_certificate_file_that_cannot_be_used_is_named(tmp_path):
    (tmp_path / "ca.pem").write_text("not a certificate")
    for name, cause in (("ca.pem", "not PEM"), ("absent.pem", "No such file")):
        with pytest.raises(UserError, match=f"kafka.ca_file: .*{name}: {cause}"):
            KafkaBus(KafkaSettings(servers=["127.0.0.1:9"], ca_file=tmp_path / name))
