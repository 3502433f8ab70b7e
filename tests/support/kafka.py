"""Real Kafka brokers: the project's Compose service where a Docker engine runs, else Apache's jars on Java."""

import base64
import contextlib
import fcntl
import os
import shutil
import subprocess
import time
import uuid
from pathlib import Path

import pytest
from pytest_docker.plugin import get_docker_services

from condor_triage.bus.interface import BusError
from condor_triage.bus.kafka.topics import admin_of, ensure_topics
from condor_triage.config.bus import KafkaSettings
from tests.support.needs import TOOLS, unavailable
from tests.support.ports import free_port, free_ports

VERSION = "4.3.1"
_BROKER = pytest.StashKey()
COMPOSE_FILE = Path(__file__).parents[2] / "docker-compose.yml"
POM = f"""<project><modelVersion>4.0.0</modelVersion>
<groupId>tests</groupId><artifactId>broker</artifactId><version>1</version><dependencies>
<dependency><groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>{VERSION}</version></dependency>
<dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
</dependencies></project>"""


def jars():
    libs = TOOLS / f"kafka-{VERSION}"
    if not shutil.which("java") or not (libs.exists() or shutil.which("mvn")):
        unavailable("a Kafka broker needs Java 17 and Maven, or a Docker engine")
    TOOLS.mkdir(parents=True, exist_ok=True)
    with open(TOOLS / "kafka.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not libs.exists():
            work = TOOLS / "kafka-download"
            shutil.rmtree(work, ignore_errors=True)
            work.mkdir()
            (work / "pom.xml").write_text(POM)
            command = "mvn -q -B dependency:copy-dependencies -DincludeScope=runtime -DoutputDirectory=libs"
            done = subprocess.run(command.split(), cwd=work, capture_output=True, text=True)
            if done.returncode:
                unavailable(f"Maven could not fetch Kafka {VERSION}: {done.stdout[-500:]}")
            (work / "libs").rename(libs)
    return libs


class Brokers:
    """`servers` and `ports` are those of the plaintext listeners."""

    ports: list[int]

    @property
    def servers(self):
        return [f"127.0.0.1:{port}" for port in self.ports]

    def new_settings(self, **changes):
        """Settings with a prefix of their own, whose topics have been made."""
        settings = KafkaSettings(**{"servers": self.servers, "prefix": f"t{uuid.uuid4().hex[:8]}.", **changes})
        ensure_topics(settings)
        return settings

    def wait_until_up(self, brokers):
        deadline = time.monotonic() + 180
        while time.monotonic() < deadline:
            self.check_alive()
            with contextlib.suppress(BusError), admin_of(KafkaSettings(servers=self.servers)) as (clients, admin):
                if len(clients.bounded(admin.describe_cluster)["brokers"]) >= brokers:
                    return
            time.sleep(0.3)
        raise TimeoutError("Kafka did not start")

    def check_alive(self):
        pass


class Cluster(Brokers):
    """Brokers on loopback, each a controller too. With `keystore` (PEM), they also take SASL over TLS, with ACLs."""

    def __init__(self, directory, size=1, keystore=None, quick_start=True):
        self.directory, self.size, self.keystore = Path(directory), size, keystore
        ports = free_ports(3 * size)
        self.ports, self.secure_ports, self.controller_ports = ports[0::3], ports[1::3], ports[2::3]
        self.processes = {}
        self.java = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-cp", f"{jars()}/*"]
        self.java += ["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Dorg.slf4j.simpleLogger.showDateTime=true"]
        self.java += ["-XX:TieredStopAtLevel=1"] * quick_start

    def __enter__(self):
        self.directory.mkdir(parents=True, exist_ok=True)
        cluster_id = base64.urlsafe_b64encode(b"condor-triage-id").decode().rstrip("=")
        try:
            for node in range(self.size):
                config = self.directory / f"{node}.properties"
                config.write_text("".join(f"{key}={value}\n" for key, value in self._properties(node).items()))
                command = [*self.java, "kafka.tools.StorageTool", "format", "-t", cluster_id, "-c", config]
                done = subprocess.run(command, capture_output=True, text=True)
                assert done.returncode == 0, done.stdout + done.stderr
                self._launch(node)
            self.wait_until_up(self.size)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for node in list(self.processes):
            self.stop(node, kill=True)

    def stop(self, node=0, kill=False):
        process = self.processes.pop(node)
        process.kill() if kill else process.terminate()
        process.wait(120)

    def start(self, node=0):
        self._launch(node)
        self.wait_until_up(len(self.processes))

    def check_alive(self):
        for node, process in self.processes.items():
            assert process.poll() is None, (self.directory / f"{node}.log").read_text()[-3000:]

    def _launch(self, node):
        with open(self.directory / f"{node}.log", "ab") as log:
            command = [*self.java, "kafka.Kafka", self.directory / f"{node}.properties"]
            self.processes[node] = subprocess.Popen(command, stdout=log, stderr=log, stdin=subprocess.DEVNULL)

    def _properties(self, node):
        listeners = f"PLAINTEXT://127.0.0.1:{self.ports[node]},CONTROLLER://127.0.0.1:{self.controller_ports[node]}"
        secure = {}
        if self.keystore:
            listeners += f",SASL_SSL://127.0.0.1:{self.secure_ports[node]}"
            scram = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
            secure = {
                "ssl.keystore.type": "PEM",
                "ssl.keystore.location": self.keystore,
                "sasl.enabled.mechanisms": "SCRAM-SHA-512,SCRAM-SHA-256",
                "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": scram,
                "listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config": scram,
                "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
                "super.users": "User:ANONYMOUS",
            }
        return {
            "process.roles": "broker,controller",
            "node.id": node,
            "controller.quorum.voters": ",".join(f"{n}@127.0.0.1:{p}" for n, p in enumerate(self.controller_ports)),
            "controller.listener.names": "CONTROLLER",
            "listeners": listeners,
            "advertised.listeners": listeners,
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL",
            "log.dirs": self.directory / f"data{node}",
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": self.size,
            "offsets.topic.num.partitions": self.size,
            "transaction.state.log.replication.factor": self.size,
            "transaction.state.log.min.isr": max(self.size - 1, 1),
            "transaction.state.log.num.partitions": self.size,
            "group.initial.rebalance.delay.ms": 0,
            "log.cleaner.dedupe.buffer.size": 2**23,
            **secure,
        }


class ComposeBroker(Brokers):
    def __init__(self, port, project):
        self.ports = [port]
        self.compose = ["docker", "compose", "-f", COMPOSE_FILE, "-p", project]

    def stop(self, node=0, kill=False):
        subprocess.run([*self.compose, "kill" if kill else "stop", "kafka"], check=True)

    def start(self, node=0):
        subprocess.run([*self.compose, "start", "kafka"], check=True)
        self.wait_until_up(1)


def docker_runs():
    return bool(shutil.which("docker")) and subprocess.run(["docker", "info"], capture_output=True).returncode == 0


@contextlib.contextmanager
def broker(directory):
    if not (COMPOSE_FILE.exists() and docker_runs()):
        with Cluster(directory) as cluster:
            yield cluster
        return
    port, project = free_port(), f"condor-triage-test-{os.getpid()}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KAFKA_PORT", str(port))
        with get_docker_services("docker compose", str(COMPOSE_FILE), project, ["up --wait kafka"], ["down -v"]):
            found = ComposeBroker(port, project)
            found.wait_until_up(1)
            yield found


@pytest.fixture(scope="session")
def kafka(request, tmp_path_factory):
    """One broker for the whole run. A test that stops it starts it again."""
    # Each module that imports a fixture gets a definition of its own; the stash lets them share one broker.
    if _BROKER not in request.config.stash:
        stack = contextlib.ExitStack()
        request.config.add_cleanup(stack.close)
        request.config.stash[_BROKER] = stack.enter_context(broker(tmp_path_factory.mktemp("kafka")))
    return request.config.stash[_BROKER]


@pytest.fixture
def kafka_settings(kafka):
    return kafka.new_settings(partitions=4)


def env(settings):
    """The variables that point a service at these topics."""
    return {"CONDOR_TRIAGE_KAFKA_SERVERS": ",".join(settings.servers), "CONDOR_TRIAGE_KAFKA_PREFIX": settings.prefix}
