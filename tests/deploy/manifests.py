"""The deployment files, as their own tools read them."""

import json
import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

import yaml

from tests.support.conda import program

ROOT = Path(__file__).parents[2]
RECEIVER_KEY = "a-key-for-this-test-only"
ACCESS_POINT = """
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: access-point, labels: {condor-triage/ship: "true"}}
spec:
  selector: {matchLabels: {app: access-point}}
  template:
    metadata: {labels: {app: access-point}}
    spec:
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: condor
          image: access-point
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      volumes: [{name: condor-log, emptyDir: {}}]
"""


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@cache
def compose():
    command = [program("docker-compose", "docker-compose=5.5.1"), "--profile", "receiver", "config", "--format", "json"]
    return json.loads(output(*command, cwd=ROOT, env={"CONDOR_TRIAGE_RECEIVER_SHARED_KEY": RECEIVER_KEY}))["services"]


@cache
def kustomized(folder=ROOT / "k8s"):
    return list(yaml.safe_load_all(output(program("kustomize", "kustomize=5.8.1"), "build", folder)))


def with_sidecar(folder, kind="StatefulSet"):
    """A site's own access point, after the component has added the shipper."""
    shutil.copytree(ROOT / "k8s/shipper-sidecar", folder / "sidecar")
    (folder / "ap.yaml").write_text(ACCESS_POINT.replace("StatefulSet", kind))
    site = "{namespace: condor-triage, resources: [ap.yaml], components: [sidecar]}"
    (folder / "kustomization.yaml").write_text(site)
    (workload,) = kustomized(folder)
    return workload


def workloads():
    return {each["metadata"]["name"]: each for each in kustomized() if "template" in each.get("spec", {})}


def dockerfile(instruction):
    """The arguments of each such instruction in the last stage."""
    text = (ROOT / "Dockerfile").read_text().replace("\\\n", "").rpartition("\nFROM ")[2]
    return re.findall(rf"^{instruction} (.*)", text, re.MULTILINE)


def image_environment():
    return dict(line.replace("$PATH", os.defpath).split("=", 1) for line in dockerfile("ENV"))
