"""The manifests on a real API server. There is no kubelet, so no pod runs."""

import contextlib
import secrets
import ssl
import subprocess

import httpx
import pytest
import trustme

from tests.deploy import manifests
from tests.lab import wait_for
from tests.support.conda import program
from tests.support.ports import free_ports

RESTRICTED = "condor-triage"


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    folder, token, (port, store, peer) = tmp_path_factory.mktemp("k8s"), secrets.token_hex(), free_ports(3)
    authority, trust = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(trust)
    issued = authority.issue_cert("127.0.0.1")
    issued.private_key_pem.write_to_path(key := folder / "key.pem")
    issued.cert_chain_pems[0].write_to_path(certificate := folder / "cert.pem")
    (folder / "tokens").write_text(f"{token},admin,1,system:masters\n")
    store, peer = f"http://127.0.0.1:{store}", f"http://127.0.0.1:{peer}"
    etcd = [program("etcd", "etcd=3.4.16"), f"--data-dir={folder}/etcd", f"--initial-cluster=default={peer}"]
    etcd += [f"--listen-client-urls={store}", f"--advertise-client-urls={store}"]
    etcd += [f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"]
    server = [program("kube-apiserver", "kubernetes-server=1.34.3"), f"--etcd-servers={store}", f"--secure-port={port}"]
    server += ["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"]
    server += [f"--tls-cert-file={certificate}", f"--tls-private-key-file={key}", f"--token-auth-file={folder}/tokens"]
    server += [f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}"]
    server += ["--service-account-issuer=test", "--service-cluster-ip-range=192.0.2.0/24", "--authorization-mode=RBAC"]
    server += ["--disable-admission-plugins=ServiceAccount"]  # no controller is there to make the default one
    with contextlib.ExitStack() as stack:
        log = stack.enter_context(open(folder / "log", "w"))
        for command in (etcd, server):
            stack.callback(stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log)).kill)
        options = {"headers": {"Authorization": f"Bearer {token}"}, "params": {"fieldValidation": "Strict"}}
        client = httpx.Client(
            base_url=f"https://127.0.0.1:{port}", verify=trust, trust_env=False, timeout=60, **options
        )
        stack.enter_context(client)

        def ready():
            with contextlib.suppress(httpx.TransportError):
                return client.get("/readyz").is_success

        wait_for(ready, f"the API server, whose log is {folder}/log")
        for namespace in (each for each in manifests.kustomized() if each["kind"] == "Namespace"):
            accept(client, namespace)
        yield client


def create(api, resource):
    version = resource["apiVersion"]
    group = f"/apis/{version}" if "/" in version else f"/api/{version}"
    plural = next(each["name"] for each in api.get(group).json()["resources"] if each["kind"] == resource["kind"])
    namespace = resource["metadata"].get("namespace")
    return api.post(f"{group}/namespaces/{namespace}/{plural}" if namespace else f"{group}/{plural}", json=resource)


def accept(api, resource):
    reply = create(api, resource)
    assert (reply.status_code, reply.headers.get("Warning")) == (201, None), reply.text


def pod_of(workload, namespace=None):
    """Pod Security only warns about a workload; it refuses the pods."""
    template, own = workload["spec"]["template"], workload["metadata"]
    metadata = template["metadata"] | {"generateName": f"{own['name']}-", "namespace": namespace or own["namespace"]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}


def test_every_resource_is_accepted_without_a_warning(api):
    for resource in manifests.kustomized():
        if resource["kind"] != "Namespace":
            accept(api, resource)


def test_the_central_pods_are_restricted(api):
    central = [each for each in manifests.workloads().values() if each["kind"] == "Deployment"]
    assert [each["metadata"]["namespace"] for each in central] == [RESTRICTED] * 6
    for workload in central:
        accept(api, pod_of(workload))


@pytest.mark.parametrize("kind", ["StatefulSet", "Deployment"])
def test_the_sidecar_keeps_a_pod_restricted(api, tmp_path, kind):
    workload = manifests.with_sidecar(tmp_path, kind)
    assert workload["spec"]["template"]["spec"]["initContainers"][0]["args"][0] == "ship"
    accept(api, workload)
    accept(api, pod_of(workload))


def test_the_daemon_set_is_allowed_in_its_own_namespace_only(api):
    shipper = manifests.workloads()["shipper"]
    accept(api, pod_of(shipper))
    refusal = create(api, pod_of(shipper, RESTRICTED))
    assert refusal.status_code == 403
    assert 'violates PodSecurity "restricted' in refusal.json()["message"]
