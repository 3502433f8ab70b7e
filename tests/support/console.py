"""A console on a free loopback port over a real embedded bus, and incidents to show in it."""

import threading
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import httpx

from condor_triage.bus.interface import Outgoing, Topic
from condor_triage.bus.opening import open_bus
from condor_triage.bus.results import table
from condor_triage.config.settings import Settings
from condor_triage.console import service
from condor_triage.messages.control import ACKNOWLEDGEMENT_PREFIX, Acknowledgement
from condor_triage.messages.coverage import Coverage, LogCoverage, SourceCoverage
from condor_triage.messages.incident import Chart, Evidence, Incident, Link, RuledOut
from condor_triage.oncall.view import View
from condor_triage.runtime.stage import Stage
from tests.support.buses import until
from tests.support.ports import free_port

TOKEN = "a-token-for-the-tests"
BEGAN = datetime(2027, 1, 2, 6, 10, tzinfo=UTC)
HOSTILE = '"></title></pre></svg><script>window.hit=1</script><img id=hit src=x onerror="window.hit=1">{{7*7}}'


def incident(id="a1", **changes):
    start = int(BEGAN.timestamp()) - 300
    line = Evidence(
        type="line",
        time=BEGAN,
        text="ERROR: Child pid 71 appears hung! Killing it hard.",
        host="ap1.example.org",
        file="/var/log/condor/SchedLog",
        line=812,
        before=["the line before"],
        after=["the line after"],
    )
    fields = {
        "id": id,
        "kind": "shadows_hung_on_filesystem",
        "title": "Shadows hang on a filesystem",
        "pool": "physics",
        "host": "ap1.example.org",
        "severity": "critical",
        "confidence": "high",
        "summary": "12 shadows of alice were killed as hung.",
        **dict.fromkeys(("started_at", "detected_at", "updated_at"), changes.get("started_at", BEGAN)),
        "culprits": {"user": ["alice"], "path": ["/nfs/home"]},
        "chain": [Link(cause="shadows_hung", kind="schedd_overloaded", host="ap1.example.org", summary="It is busy.")],
        "ruled_out": [RuledOut(kind="slow_dns", reason="No lookup was slow.")],
        "evidence": [line],
        "advice": ["Run `condor_sos condor_q` meanwhile."],
        "charts": [
            Chart(title="Shadows killed", unit="per minute", start=start, step=60, values=[0] * 5 + [4, 8] + [0] * 3),
            Chart(title="Duty cycle", start=start, step=60, values=[0.1] * 5 + [None] * 3 + [0.99, 0.2]),
        ],
        "condor_version": "23.9.6",
        "condor_platform": "X86_64-Debian_13",
    }
    return Incident(**fields | changes)


def ended(id, days_ago=1, **changes):
    began = BEGAN - timedelta(days=days_ago)
    return incident(id, started_at=began, ended_at=began + timedelta(minutes=2), **changes)


def hostile_incident():
    """Markup in every text that a log, an ad or a sender can fill."""
    text = HOSTILE
    return incident(
        "hostile",
        **dict.fromkeys(("kind", "title", "pool", "host", "subject", "summary", "condor_version"), text),
        external_cause=text,
        culprits={"user": [text]},
        alternatives=[text],
        advice=[f"{text} `{text}`"],
        chain=[Link(cause=text, kind=text, host=text, summary=text)],
        ruled_out=[RuledOut(kind=text, reason=text)],
        evidence=[Evidence(type="line", time=BEGAN, text=text, host=text, file=text, before=[text], after=[text])],
        charts=[Chart(title=text, unit=text, start=int(BEGAN.timestamp()), step=5, values=[1, 2])],
    )


def coverage(pool="physics", age=0, silences=(0,), **changes):
    """One shipper for each of `silences`, last heard that many seconds before the report."""
    at = int(time.time()) - age
    hosts = [f"ap{number + 1}.example.org" for number in range(len(silences))]
    fields = {
        "sources": [
            SourceCoverage(name=f"shipper@{host}", host=host, heard=at - silence, interval=10)
            for host, silence in zip(hosts, silences, strict=True)
        ],
        "logs": [LogCoverage(host=h, name="SchedLog", daemon="schedd", lines=9, first=at, through=at) for h in hosts],
    }
    return Coverage(pool=pool, at=at, **fields | changes)


def record(message):
    if isinstance(message, Incident):
        return Outgoing(Topic.INCIDENTS, message.id, message.encode())
    return Outgoing(Topic.CONTROL, f"coverage/{message.pool}", message.encode())


def acknowledged(bus):
    return [item.incident_id for item in table(bus, Topic.CONTROL, ACKNOWLEDGEMENT_PREFIX, Acknowledgement)]


def silences_on(bus):
    return View.of(bus).current_silences()


class Console:
    def __init__(self, settings, bus):
        self.settings, self.bus, self.stage = settings, bus, Stage("console")
        self.url = f"http://{settings.console.listen}"
        self.stranger = httpx.Client(base_url=self.url, trust_env=False, timeout=60)
        bearer = {"Authorization": f"Bearer {TOKEN}"}
        self.client = httpx.Client(base_url=self.url, trust_env=False, timeout=60, headers=bearer)

    def show(self, *messages):
        """Publishes them, and returns once the console has them."""
        self.bus.publish([record(message) for message in messages])
        for message in messages:
            until(lambda message=message: self._has(message))

    def _has(self, message):
        if isinstance(message, Incident):
            return self.client.get(f"/api/v1/incidents/{message.id}").json().get("revision", 0) >= message.revision
        path = f"/api/v1/pools/{quote(message.pool, safe='')}/coverage"
        return self.client.get(path).json() == message.model_dump()


@contextmanager
def running_console(state, wait=True, kafka=None, **console_settings):
    own = {"listen": f"127.0.0.1:{free_port()}", "token": TOKEN} | console_settings
    settings = Settings(state=state, timezone="UTC", min_free=0, console=own, kafka=kafka or {})
    with closing(open_bus(settings)) as bus:
        console = Console(settings, bus)
        thread = threading.Thread(target=service.run, args=(settings, bus, console.stage))
        thread.start()
        try:
            until(lambda: console.stage.ready or not wait)
            with console.client, console.stranger:
                yield console
        finally:
            console.stage.stopping.set()
            thread.join()
