"""The image, and the whole Compose stack, in real containers."""

import json

import pytest

from tests.deploy.manifests import RECEIVER_KEY, compose
from tests.deploy.podman import Podman
from tests.lab import wait_for
from tests.support import recordings
from tests.support.conda import program

pytestmark = [pytest.mark.slow, pytest.mark.timeout(2400)]
HARDENED = "--pull=never --network=none --read-only --tmpfs=/tmp --cap-drop=ALL --security-opt=no-new-privileges"


@pytest.fixture(scope="module")
def podman(tmp_path_factory):
    with Podman(tmp_path_factory.mktemp("podman")) as podman:
        podman.build_product()
        yield podman


def test_the_image_diagnoses_watches_and_stops_cleanly_without_privileges(podman):
    inputs = recordings.inputs("job_queue_corrupt")
    run = ["podman", "run", *HARDENED.split(), f"--volume={inputs}:/in:ro"]
    image = compose()["correlator"]["image"]
    answer = podman.run(*run, "--rm", image, "analyze", "/in", "--timezone=UTC", "--format=json").stdout
    assert "job_queue_corrupt" in [incident["kind"] for incident in json.loads(answer)["incidents"]]

    podman.run(*run, "-d", "--name=watch", "--volume=state:/var/lib/condor-triage", image, "watch", "--logs=/in/log")
    wait_for(lambda: podman.run("podman", "healthcheck", "run", "watch", check=False).returncode == 0, "health", 300, 2)
    assert podman.run("podman", "exec", "watch", "id", "-u").stdout == "10001\n"
    wait_for(lambda: "corrupt" in podman.run("podman", "exec", "watch", "condor-triage", "incidents").stdout, "it")
    podman.run("podman", "stop", "--time=30", "watch")
    assert podman.run("podman", "inspect", "--format={{.State.ExitCode}}", "watch").stdout == "0\n"


def test_the_compose_stack_mails_a_crashing_schedd(podman):
    podman.build_stand_ins()
    podman.serve_docker_api()
    stack = [f"CONDOR_TRIAGE_RECEIVER_SHARED_KEY={RECEIVER_KEY}", program("docker-compose", "docker-compose=5.5.1")]
    stack += ["--profile", "receiver"]
    podman.run(*stack, "up", "--no-build", "--pull=never", "--wait", "--wait-timeout=900")
    assert podman.network.get(8618, "/api/v1/incidents")[0] == 401

    def mailed():
        podman.run(*stack, "exec", "-T", "condor", "pkill", "-SEGV", "condor_schedd", check=False)
        inbox = json.loads(podman.network.get(8025, "/api/v1/messages")[1])["messages"]
        return any("crash" in message["Subject"] for message in inbox)

    wait_for(mailed, "a mail about the schedd", 400, every=15)
    podman.run(*stack, "down", "--volumes")
