"""Each service as a local process with the command, environment, user and mounts that a manifest gives it."""

import json
import sys
import tempfile
from pathlib import Path

import pytest
import trustme

from tests.deploy import manifests
from tests.deploy.containers import Container, Network
from tests.support.processes import DECISIVE_LINES, append

SECRETS = {
    "console": {"CONDOR_TRIAGE_CONSOLE_TOKEN": "a-token-for-this-test-only"},
    "notifier": {"CONDOR_TRIAGE_SLACK_WEBHOOK": "http://127.0.0.1:1/hook"},
    "receiver": {"CONDOR_TRIAGE_RECEIVER_SHARED_KEY": manifests.RECEIVER_KEY},
}
"""What docs/deployment.md has an operator put into each Secret, less the Kafka login."""
METRICS = {
    "correlator": "condor_triage_open_incidents{",
    "collector": "condor_triage_polls_total{",
    "notifier": "condor_triage_in_charge{",
    "shipper": "condor_triage_spool_bytes{",
}


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    with Network(tmp_path_factory.mktemp("network")) as network:
        network.start_broker(manifests.compose()["kafka"]["environment"])
        with from_compose(network, "correlator"):  # which makes the topics
            pass
        yield network


def volume(network, name=None):
    folder = network.folder / "volumes" / name if name else Path(tempfile.mkdtemp(dir=network.folder))
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o755)
    return folder


def from_compose(network, name):
    service = manifests.compose()[name]
    mounts = {path: (volume(network), True) for path in service["tmpfs"]}
    for each in service.get("volumes", []):
        mounts[each["target"]] = volume(network, each["source"]), not each.get("read_only")
    container = Container(network, service["command"], service["environment"], mounts)
    _, *check = json.loads(manifests.dockerfile("HEALTHCHECK")[0].partition("CMD ")[2])
    try:
        container.wait_until(lambda: network.run(sys.executable, *check).returncode == 0, f"{name} to be healthy")
    except AssertionError as error:
        raise AssertionError(container.log.read_text()) from error
    return container


def test_a_fault_passes_through_the_compose_services_to_the_mail_catcher(network):
    with (network.folder / "mail").open("w") as mail:
        network.start(sys.executable, "-um", "aiosmtpd", "-n", "-l", "mail:1025", stdout=mail)
    log, line = DECISIVE_LINES[0]
    append(volume(network, "condor-log") / log, line)
    with from_compose(network, "shipper") as shipper:
        shipper.wait_for_metric('condor_triage_lines_total{daemon="schedd",stage="shipper"} 1.0')
    with from_compose(network, "correlator") as correlator:
        correlator.wait_for_metric('condor_triage_open_incidents{severity="critical",stage="correlator"} 1.0')
        correlator.wait_for_metric('condor_triage_lag{stage="correlator"}')
    with from_compose(network, "notifier") as notifier:
        notifier.wait_for_metric("condor_triage_messages_sent_total{")
    assert "mini.example.org" in (network.folder / "mail").read_text()
    with from_compose(network, "archiver"):
        assert (volume(network, "archive") / "archive").is_dir()
    with from_compose(network, "console"):
        assert network.get(8618, "/api/v1/incidents")[0] == 401
    with from_compose(network, "collector") as collector:
        collector.wait_for_metric('condor_triage_polls_total{outcome="failed",pool="demo"')
    with from_compose(network, "receiver") as receiver:
        assert "0.0.0.0:24224" in receiver.log.read_text()


def filled(network, source):
    folder = volume(network)
    if "configMap" in source:
        (found,) = (each for each in manifests.kustomized() if each["metadata"]["name"] == source["configMap"]["name"])
        for name, text in found["data"].items():
            (folder / name).write_text(text)
    elif source.get("secret", {}).get("secretName") == "receiver-tls":
        certificate = trustme.CA().issue_cert("receiver.example.org")
        certificate.cert_chain_pems[0].write_to_path(folder / "tls.crt")
        certificate.private_key_pem.write_to_path(folder / "tls.key")
    elif source.get("hostPath", {}).get("type") == "File":
        return source["hostPath"]["path"]
    return folder


def check_pod(network, name, pod, container, secret):
    environment = dict(secret)
    for variable in container.get("env", []):
        if key := variable.get("valueFrom", {}).get("secretKeyRef"):
            environment[variable["name"]] = SECRETS[key["name"]][key["key"]]
        else:
            environment[variable["name"]] = variable.get("value", "node1.example.org")
    volumes = {each["name"]: filled(network, each) for each in pod["volumes"]}
    mounts = {
        each["mountPath"]: (volumes[each["name"]], not each.get("readOnly")) for each in container["volumeMounts"]
    }
    security = pod.get("securityContext", {}) | container["securityContext"]
    ports = {each["name"]: each["containerPort"] for each in container["ports"]}
    added = security["capabilities"].get("add", ())
    with Container(network, container["args"], environment, mounts, security["runAsUser"], added) as running:
        for probe in (container[key]["httpGet"] for key in container if key.endswith("Probe")):
            port = ports.get(probe["port"], probe["port"])
            running.wait_until(lambda port=port, probe=probe: network.get(port, probe["path"])[0] == 200, probe)
        running.wait_for_metric(METRICS.get(name, f'condor_triage_ready{{stage="{name}"}} 1.0'))
        listening = network.run("ss", "-Hltn").stdout
        assert [port for port in ports.values() if f"0.0.0.0:{port} " not in listening] == []


@pytest.mark.parametrize("name", ["correlator", "notifier", "collector", "archiver", "console", "receiver", "shipper"])
def test_a_pod_passes_its_probes_and_stops_cleanly(network, name):
    pod = manifests.workloads()[name]["spec"]["template"]["spec"]
    check_pod(network, name, pod, pod["containers"][0], SECRETS.get(name, {}))


def test_the_sidecar_passes_its_probe_and_stops_cleanly(network, tmp_path):
    pod = manifests.with_sidecar(tmp_path)["spec"]["template"]["spec"]
    secret = {"CONDOR_TRIAGE_KAFKA_SERVERS": "kafka1.example.org:9092", "CONDOR_TRIAGE_POOL": "campus"}
    check_pod(network, "shipper", pod, pod["initContainers"][0], secret)
