import os
import subprocess

import httpx
import pytest
from pytest_docker.plugin import get_docker_services

from tests.deploy import manifests
from tests.lab import wait_for
from tests.support.kafka import COMPOSE_FILE, VERSION, docker_runs
from tests.support.ports import free_ports


def test_ports_are_on_loopback_and_images_are_pinned():
    services = manifests.compose()
    assert {port["host_ip"] for each in services.values() for port in each.get("ports", [])} == {"127.0.0.1"}
    assert [each["image"] for each in services.values() if each["image"].partition(":")[2].count(".") < 2] == []
    assert services["kafka"]["image"].endswith(f":{VERSION}")


@pytest.mark.timeout(1200)
def test_the_stack_mails_a_crashing_schedd(monkeypatch):
    if not docker_runs():
        pytest.skip("no Docker engine")
    ports = dict(zip(("KAFKA_PORT", "CONSOLE_PORT", "MAIL_PORT", "RECEIVER_PORT"), free_ports(4), strict=True))
    for name, value in (ports | {"CONDOR_TRIAGE_RECEIVER_SHARED_KEY": manifests.RECEIVER_KEY}).items():
        monkeypatch.setenv(name, str(value))
    compose, project = "docker compose --profile receiver", f"condor-triage-stack-{os.getpid()}"
    with get_docker_services(compose, str(COMPOSE_FILE), project, ["up --build --wait"], ["down -v"]):
        assert httpx.get(f"http://localhost:{ports['CONSOLE_PORT']}/api/v1/incidents").status_code == 401
        crash = ["exec", "-T", "condor", "sh", "-c", "kill -SEGV $(condor_who -quick | sed -n 's/^SCHEDD_PID = //p')"]

        def mailed():
            subprocess.run([*compose.split(), "-f", COMPOSE_FILE, "-p", project, *crash])
            inbox = httpx.get(f"http://127.0.0.1:{ports['MAIL_PORT']}/api/v1/messages").json()["messages"]
            return any("schedd" in message["Subject"] for message in inbox)

        wait_for(mailed, "a mail about the schedd", 300)
