"""The real services of the site, and what is seen of them from outside."""

import contextlib
import json
import re
import sys
import threading
import time
from collections import Counter, defaultdict
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families

from condor_triage.bus.interface import Bus, BusError, Topic
from condor_triage.messages.incident import Incident
from tests.support.ports import free_port
from tests.support.processes import Service

# Checkpoints are archived every quarter of an hour, not every six hours, so that each soak sees what that costs.
PROGRAM = (
    sys.executable,
    "-c",
    "import sys\n"
    "if sys.argv[1] == 'archive': import condor_triage.archiver.checkpoints as module; module.EVERY = 900\n"
    "from condor_triage.cli.main import main; main()",
)
AS_IN_THE_IMAGE = {"MALLOC_ARENA_MAX": "1"}


class Measured(Service):
    def __init__(self, folder: Path, name: str, *arguments: object, env: dict[str, str]) -> None:
        self.name, self._address = name, f"127.0.0.1:{free_port()}"
        own = {"CONDOR_TRIAGE_SERVICE_LISTEN": self._address, "CONDOR_TRIAGE_STATE": str(folder / name)}
        super().__init__(folder / f"{name}.log", *arguments, env=AS_IN_THE_IMAGE | env | own, program=PROGRAM)

    def metrics(self) -> Counter[str]:
        """Summed over labels, and without the common prefix. Empty while it does not answer."""
        assert self.process.poll() is None, f"{self.name} has exited: {self.log.read_text()[-2000:]}"
        sums: Counter[str] = Counter()
        with contextlib.suppress(httpx.TransportError):
            text = httpx.get(f"http://{self._address}/metrics", trust_env=False, verify=False, timeout=20).text
            for family in text_string_to_metric_families(text):
                for sample in family.samples:
                    sums[sample.name.removeprefix("condor_triage_")] += sample.value
        return sums

    def megabytes(self) -> float:
        """Without the pages of libraries, which the kernel takes back when idle: that would hide growth."""
        assert self.process.poll() is None, f"{self.name} has exited"
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return sum(map(int, re.findall(r"(?:RssAnon|VmSwap):\s+(\d+)", status))) / 1024


class Witness:
    """Follows the incidents topic, and is the webhook to which the notifier delivers."""

    def __init__(self, bus: Bus) -> None:
        self.latest: dict[str, Incident] = {}
        self.first_seen: dict[str, float] = {}
        self.revisions: Counter[tuple[str, int]] = Counter()
        self.told: dict[str, list[str]] = defaultdict(list)
        """The events of the messages about each incident."""
        self._bus, self._stopping = bus, threading.Event()
        told = self.told

        class Hook(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                for incident in message["incidents"]:
                    told[incident["id"]].append(message["event"])
                self.send_response_only(204)
                self.end_headers()

        self._server = HTTPServer(("127.0.0.1", 0), Hook)
        self.url = f"http://127.0.0.1:{self._server.server_port}/"

    def __enter__(self) -> "Witness":
        for work in (self._server.serve_forever, self._follow):
            threading.Thread(target=work, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._server.shutdown()
        self._server.server_close()

    def _follow(self) -> None:
        offset = -1
        while not self._stopping.wait(0.1):
            with contextlib.suppress(BusError), contextlib.closing(self._bus.reader([Topic.INCIDENTS])) as reader:
                while not self._stopping.is_set():
                    for record in reader.poll(0.5):
                        if record.offset > offset:
                            offset, incident = record.offset, Incident.model_validate_json(record.value)
                            self.first_seen.setdefault(incident.id, time.time())
                            self.revisions[incident.id, incident.revision] += 1
                            self.latest[incident.id] = incident
