"""What a container engine would do, near enough: a private network, a read-only root, the image's user."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from tests.deploy.manifests import ROOT, dockerfile, image_environment
from tests.lab import wait_for
from tests.support.conda import program
from tests.support.kafka import jars
from tests.support.needs import unavailable

NAMES = "localhost kafka mail kafka1.example.org kafka2.example.org kafka3.example.org"
POOLS = "cm1.example.org cm2.example.org cm.physics.example.org"
GET = """import http.client, sys
link = http.client.HTTPConnection("127.0.0.1", sys.argv[1], timeout=20)
link.request("GET", sys.argv[2])
reply = link.getresponse()
print(reply.status, reply.read().decode())"""


class Network(contextlib.ExitStack):
    """Loopback alone, on which every host name in the manifests is 127.0.0.1. Services take turns at the ports."""

    def __init__(self, folder, lifetime=900):
        super().__init__()
        if os.geteuid() or subprocess.run(["unshare", "--net", "--mount", "true"]).returncode:
            unavailable("a private network needs root")
        self.folder, self.hosts, self._inside = folder, folder / "hosts", []
        self.hosts.write_text(f"127.0.0.1 {NAMES} {POOLS} {os.uname().nodename}\n")
        script = f'ip link set lo up && mount --bind "$0" /etc/hosts && echo up && exec sleep {lifetime}'
        holder = self.start("unshare", "--net", "--mount", "sh", "-c", script, self.hosts, stdout=subprocess.PIPE)
        assert holder.stdout.readline() == b"up\n"
        self._inside = ["nsenter", "--target", str(holder.pid), "--net", "--mount"]

    def start(self, *command, **options):
        process = self.enter_context(subprocess.Popen([*self._inside, *command], stdin=subprocess.DEVNULL, **options))
        self.callback(process.kill)
        return process

    def run(self, *command):
        return subprocess.run([*self._inside, *command], capture_output=True, text=True)

    def get(self, port, path):
        """The status and the body; 0 if nothing answers."""
        status, _, body = self.run(sys.executable, "-IS", "-c", GET, str(port), path).stdout.partition(" ")
        return int(status or 0), body

    def start_broker(self, environment):
        """With the properties that Apache's image makes of these variables."""
        values = {name.removeprefix("KAFKA_").lower().replace("_", "."): text for name, text in environment.items()}
        config = self.folder / "broker.properties"
        config.write_text("".join(f"{k}={v}\n" for k, v in (values | {"log.dirs": self.folder / "kafka"}).items()))
        java = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", f"{jars()}/*"]
        done = self.run(*java, "kafka.tools.StorageTool", "format", "-t", "Y29uZG9yLXRyaWFnZS1pZA", "-c", config)
        assert done.returncode == 0, done.stdout + done.stderr
        log = self.folder / "broker.log"
        with log.open("w") as file:
            broker = self.start(*java, "kafka.Kafka", config, stdout=file, stderr=file)
        wait_for(lambda: broker.poll() is not None or "Kafka Server started" in log.read_text(), "the broker")
        assert broker.poll() is None, log.read_text()[-3000:]


class Container:
    """`mounts` has, for each path inside, the folder outside and whether it may be written."""

    def __init__(self, network, arguments, environment, mounts, user=None, capabilities=()):
        self._network, self.log = network, network.folder / f"{arguments[0]}-{time.monotonic_ns()}.log"
        user = dockerfile("USER")[0].partition(":")[0] if user is None else str(user)
        box = [program("bwrap", "bubblewrap=0.11.1"), "--die-with-parent", "--clearenv", "--chdir", "/"]
        for path in ("/etc", "/opt", "/run", "/var/log", "/var/lib/condor-triage"):
            box += ["--dir", path]
        box += ["--symlink", sys.prefix, "/opt/condor-triage", "--bind", "/proc", "/proc", "--dev", "/dev"]
        box += ["--symlink", "/usr/share/zoneinfo/Etc/UTC", "/etc/localtime"]
        for inside, (outside, writable) in mounts.items():
            if writable:
                os.chown(outside, int(user), int(user))
            box += ["--bind" if writable else "--ro-bind", outside, inside]
        # After the volumes, one of which is /tmp, where the checkout may be.
        system = ["/usr", "/bin", "/lib", "/lib64", "/etc/passwd", "/etc/ssl", "/etc/ld.so.cache", "/etc/hosts"]
        for path in map(Path, [*system, sys.base_prefix, sys.prefix, ROOT / "services"]):
            for parent in reversed(path.parents):
                box += ["--dir", parent]
            box += ["--ro-bind-try", path, path]
        for name, value in (image_environment() | environment).items():
            box += ["--setenv", name, value]
        kept = ",".join(["-all", *(f"+{name.lower()}" for name in capabilities)])
        box += ["--remount-ro", "/", "setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
        box += ["--no-new-privs", f"--bounding-set={kept}", "--inh-caps=-all"]
        with self.log.open("w") as log:
            self._box = network.start(*box, *json.loads(dockerfile("ENTRYPOINT")[0]), *arguments, stderr=log)

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        """Stops it as an engine does, and expects a clean end and nothing but JSON in its log."""
        if kind:
            self._box.kill()
            print(self.log.read_text())
            return
        os.kill(int(Path(f"/proc/{self._box.pid}/task/{self._box.pid}/children").read_text()), signal.SIGTERM)
        assert self._box.wait(30) == 0, self.log.read_text()
        lines = self.log.read_text().splitlines()
        assert [line for line in lines if not line.startswith("{")] == [], lines
        entries = list(map(json.loads, lines))
        assert entries[-1]["message"] == "stopped"
        complaints = ("is not a setting", "without waiting")
        assert [
            each for each in entries if each["level"] == "error" or any(map(each["message"].count, complaints))
        ] == []

    def wait_until(self, condition, what):
        def met():
            assert self._box.poll() is None, "it has exited"
            return condition()

        return wait_for(met, what, every=0.5)

    def wait_for_metric(self, text):
        self.wait_until(lambda: text in self._network.get(8619, "/metrics")[1], text)
