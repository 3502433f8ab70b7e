"""A private HTCondor pool, seen from outside."""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

from tests.lab.pool import Pool
from tests.lab.relay import Relay
from tests.lab.root import DEFAULT_SERIES, condor_root

HERE = Path(__file__).parent
SCENARIOS = HERE / "scenarios"
OWN_NETWORK = f"/proc/{os.getpid()}/ns/net"
CONFIG_FILE = "/srv/condor_config"


class Lab(Pool):
    """Real daemons with their own loopback, pids, mounts and host name, so that several pools can run at once.

    The pool and all that was started in it end with `close`, or with this process.
    """

    def __init__(self, out: Path, scenario: Path, series: str = DEFAULT_SERIES):
        self.out = out.resolve()
        self.out.mkdir(parents=True, exist_ok=True)
        namespaces = ["--net", "--mount", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]
        self._boot = subprocess.Popen(
            ["unshare", *namespaces, "sh", HERE / "boot.sh", condor_root(series), scenario.resolve(), self.out],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self._relays = []
        self._namespaces = f"/proc/{self._boot.pid}/ns"
        inner_pid, host, zone = self._expect("ready")
        super().__init__(host)
        self._variables = {"CONDOR_CONFIG": CONFIG_FILE, "TZ": zone}
        variables = [f"{name}={value}" for name, value in self._variables.items()]
        self._in_root = [
            "nsenter",
            "--mount",
            "--target",
            inner_pid,
            "env",
            "-i",
            "PATH=/usr/sbin:/usr/bin",
            *variables,
        ]
        for tool in ("condor_config_val", "condor_status"):
            wrapper = self.path(f"/srv/.bin/{tool}")
            wrapper.write_text(f'#!/bin/sh\nexec {shlex.join(self._in_root)} {tool} "$@"\n')
            wrapper.chmod(0o755)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.done.set()
        for relay in self._relays:
            relay.close()
        self._boot.communicate(timeout=60)

    def path(self, inside: str) -> Path:
        """Where this process finds a file of the pool's /srv."""
        return Path(f"/proc/{self._boot.pid}/root{inside}")

    def beside(self, *command) -> list[str]:
        """A command line that runs one of this machine's programs as if it were installed on the pool's host."""
        variables = {**self._variables, "PATH": f"/srv/.bin:{os.environ['PATH']}"}
        return [
            *("nsenter", "--target", str(self._boot.pid), "--net", "--mount", "--uts", "--wd"),
            f"--pid={self._namespaces}/pid_for_children",
            "env",
            *(f"{name}={value}" for name, value in variables.items()),
            *map(str, command),
        ]

    def triage(self, *arguments, **options) -> subprocess.CompletedProcess:
        """Runs condor-triage on the pool's host, to its end."""
        command = self.beside(sys.executable, "-m", "condor_triage", *arguments)
        return subprocess.run(command, capture_output=True, text=True, **{"timeout": 120, **options})

    @contextlib.contextmanager
    def running(self, *arguments, under=(), **options):
        """Keeps a condor-triage service running on the pool's host, perhaps `under` a command. Signal its group."""
        command = self.beside(*under, sys.executable, "-m", "condor_triage", *arguments)
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True, **options) as process:
            try:
                yield process
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def let_in(self, port: int) -> None:
        """Makes a server on this machine's 127.0.0.1 answer at the same address in the pool."""
        self._relays.append(Relay(f"{self._namespaces}/net", port, OWN_NETWORK, port))

    def let_out(self, port: int = 9618) -> int:
        """Returns a port on this machine's 127.0.0.1 that leads to one in the pool."""
        self._relays.append(Relay(OWN_NETWORK, 0, f"{self._namespaces}/net", port))
        return self._relays[-1].port

    def play(self) -> None:
        """Runs the scenario. Afterwards `out` holds the recording, and the pool is still up."""
        print(file=self._boot.stdin, flush=True)
        self._expect("done")

    def _expect(self, word):
        reply = self._boot.stdout.readline().split()
        if reply[:1] != [word]:
            self._boot.communicate()
            raise RuntimeError(f"the pool ended before it was {word}; its error is on standard error")
        return reply[1:]

    def _as(self, user, command):
        return self.beside(*self._in_root, *super()._as(user, command))
