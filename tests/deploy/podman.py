"""Real containers without a Docker engine or a registry: podman in a network of its own, on stand-in images."""

import contextlib
import os
import shutil
import subprocess
import threading
from pathlib import Path

from tests.deploy.containers import Network
from tests.deploy.manifests import ROOT, compose
from tests.lab import wait_for
from tests.lab.root import condor_root, debian_root
from tests.support.conda import program
from tests.support.kafka import jars
from tests.support.needs import unavailable

PROGRAMS = ("podman", "buildah", "runc", "catatonit", "iptables")
BASE = """
debootstrap --variant=minbase --include=python3,python3-venv,python-is-python3,ca-certificates bookworm "$0"
chroot "$0" apt-get clean
"""
# runc, since crun refuses hybrid cgroups; low limits, since podman's own exceed those of some machines.
CONTAINERS_CONF = """
[containers]
base_hosts_file = "none"
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
[network]
network_backend = "netavark"
network_config_dir = "{0}/networks"
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
tmp_dir = "{0}/tmp"
"""
STORAGE_CONF = '[storage]\ndriver = "overlay"\ngraphroot = "{0}/images"\nrunroot = "{0}/run"\n'
START_BROKER = """#!/bin/sh -e
env | sed -n 's/^KAFKA_//p' | awk -F= '{key = tolower($1); gsub("_", ".", key); print key "=" $2}' >/tmp/broker
java -cp '/opt/kafka/libs/*' kafka.tools.StorageTool format -g -t Y29uZG9yLXRyaWFnZS1pZA -c /tmp/broker
exec java -Xmx512m -XX:TieredStopAtLevel=1 -cp '/opt/kafka/libs/*' kafka.Kafka /tmp/broker
"""
ASK_BROKER = "#!/bin/bash\nexec 3<>/dev/tcp/${2%:*}/${2#*:}\n"
ONE_MACHINE_POOL = """ENABLE_KERNEL_TUNING = false
CONDOR_HOST = 127.0.0.1
NETWORK_INTERFACE = 127.0.0.1
DAEMON_LIST = MASTER, COLLECTOR, NEGOTIATOR, SCHEDD, STARTD
RunBenchmarks = false
BASE_CGROUP =
"""


class Podman(contextlib.ExitStack):
    """Images are built with this machine's network, and containers run without it."""

    def __init__(self, folder):
        super().__init__()
        if missing := [name for name in PROGRAMS if not shutil.which(name)]:
            unavailable(f"real containers need {', '.join(missing)}")
        self._folder, self.network = folder, self.enter_context(Network(folder, lifetime=3600))
        self._variables = [f"DOCKER_HOST=unix://{folder}/api.sock"]
        for name, text in ("CONTAINERS_CONF", CONTAINERS_CONF), ("CONTAINERS_STORAGE_CONF", STORAGE_CONF):
            (folder / name).write_text(text.format(folder))
            self._variables.append(f"{name}={folder / name}")
        # Its name server keeps state there, which one that an interrupted run left behind would answer for.
        self.run("mount", "--mkdir", "-t", "tmpfs", "tmpfs", "/run/containers")
        self.callback(self.run, "podman", "rm", "--all", "--force", "--depend", "--time=0", check=False)

    def run(self, *command, check=True):
        done = self.network.run("env", "-C", ROOT, *self._variables, *command)
        assert not (check and done.returncode), f"{command}: {done.stdout[-3000:]}{done.stderr[-3000:]}"
        return done

    def build_product(self):
        """The Dockerfile as it is, on Debian's Python under the name of its base image."""
        trusted = os.environ.get("PIP_CERT", "/etc/ssl/certs/ca-certificates.crt")
        name = (ROOT / "Dockerfile").read_text().partition("\n")[0].removeprefix("ARG PYTHON_IMAGE=")
        config = ["--env=PIP_CERT=/etc/pip-ca.crt", "--env=PATH=/usr/local/bin:/usr/sbin:/usr/bin"]
        self._image(name, {"/": debian_root("bookworm", BASE), "/etc/pip-ca.crt": trusted}, config)
        image = compose()["correlator"]["image"]
        self._buildah("build", "--pull-never", "--isolation=chroot", "--format=docker", "-t", image, ROOT)
        return image

    def build_stand_ins(self):
        """The real broker, HTCondor and mail catcher, under the names of their makers' images."""
        images, base = {name: each["image"] for name, each in compose().items()}, debian_root("bookworm", BASE)
        java = 'cp -a "$1" "$0"; mount -t proc proc "$0/proc"; chroot "$0" apt-get install -y default-jre-headless'
        broker = {
            "/": debian_root("bookworm-java", java, base),
            "/opt/kafka/libs": jars(),
            "/start": self._file(START_BROKER),
            "/opt/kafka/bin/kafka-broker-api-versions.sh": self._file(ASK_BROKER),
        }
        self._image(images["kafka"], broker, ["--cmd=/start"])
        pool = {"/": condor_root(), "/etc/condor/config.d/50-mini": self._file(ONE_MACHINE_POOL)}
        start = (
            "mkdir -p /run/condor /run/lock/condor; chown -R condor /run/condor /var/*/condor; exec condor_master -f"
        )
        self._image(images["condor"], pool, [f'--cmd=["sh", "-c", "{start}"]'])
        self._image(images["mail"], {"/": base, "/mailpit": program("mailpit", "mailpit=1.30.1")}, ["--cmd=/mailpit"])

    def serve_docker_api(self):
        """With the health checks that systemd would otherwise time."""
        self.network.start("env", *self._variables, "podman", "system", "service", "--time=0", self._socket_url)
        wait_for((self._folder / "api.sock").exists, "podman's API")
        done = threading.Event()

        def check_health():
            while not done.wait(10):
                for name in self.run("podman", "ps", "-q", "--filter=health=starting", check=False).stdout.split():
                    self.run("podman", "healthcheck", "run", name, check=False)

        threading.Thread(target=check_health, daemon=True).start()
        self.callback(done.set)

    @property
    def _socket_url(self):
        return self._variables[0].partition("=")[2]

    def _file(self, text):
        path = self._folder / f"file{len(list(self._folder.glob('file*')))}"
        path.write_text(text)
        path.chmod(0o755)
        return path

    def _image(self, name, content, config):
        draft = self._buildah("from", "scratch")
        for inside, outside in content.items():
            self._buildah("copy", "-q", draft, Path(outside).resolve(), inside)
        self._buildah("config", *config, draft)
        library = "" if "/" in name else "library/"
        self._buildah("commit", "-q", "--rm", "--format=docker", draft, f"docker.io/{library}{name}")

    def _buildah(self, *arguments):
        command = ["unshare", "--mount", "env", *self._variables, "buildah", *arguments]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout.strip()
