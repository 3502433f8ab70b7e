"""Configuration dumps and `df` output for a Story, and reports as a shipper sends them."""

from datetime import UTC, datetime

from condor_triage.diagnosis.engine import Engine
from condor_triage.messages.host_report import HostReport
from condor_triage.messages.observations import Heartbeat, Tick
from tests.support.story import HOST, START

HEADER = "# condor_config_val $CondorVersion: {} 2026-07-12 $\n"
FILE = "/etc/condor/config.d/50-site.conf"
CENTRAL = {"DAEMON_LIST": "MASTER, COLLECTOR, NEGOTIATOR, SCHEDD", "LOCAL_DIR": "/var/condor"}
NODE = {"DAEMON_LIST": "MASTER, STARTD", "LOCAL_DIR": "/var/condor"}


def summary(settings, version="23.9.6"):
    lines = "".join(f"{name} = {value}\n" for name, value in settings.items())
    return f"{HEADER.format(version)}\n#\n# from {FILE}\n#\n{lines}"


def save(story, folder, at, text, host=HOST):
    (story.folder / folder).mkdir(parents=True, exist_ok=True)
    (story.folder / folder / f"{host}.{datetime.fromtimestamp(START + at, UTC):%Y%m%dT%H%M%SZ}.txt").write_text(text)


def dump(story, at, host=HOST, version="23.9.6", **settings):
    save(story, "config", at, summary({**(CENTRAL if host == HOST else NODE), **settings}, version), host)


def df(story, at, percent, mount="/var/condor/spool", host=HOST):
    """Of a disk of 1,000 MB, beside a root disk that does not change."""
    used = round(percent * 10240)
    rows = f"/dev/sda1 9000000 10 8999990 1% /\n/dev/sdb1 1024000 {used} {1024000 - used} {percent:.0f}% {mount}\n"
    save(story, "df", at, f"Filesystem 1024-blocks Used Available Capacity Mounted on\n{rows}", host)


class Live:
    """An engine that is fed as by a shipper and a correlator. `told` has every revision."""

    def __init__(self):
        self.engine, self.told = Engine("pool"), []

    def feed(self, observation):
        self.told += self.engine.feed(Tick(pool="pool", source="correlator", at=observation.at))
        self.told += self.engine.feed(observation)
        self.told += self.engine.feed(Tick(pool="pool", source="correlator", at=observation.at + 10))

    def report(self, at, host=HOST, **parts):
        report, at = HostReport(booted=START - 86400 * 30, **parts), START + at
        self.feed(Heartbeat(pool="pool", source=f"shipper@{host}", at=at, host=host, through=at, report=report))

    def warnings(self):
        assert self.engine.coverage().failed_rules == {}
        return [incident for incident in self.told if incident.severity != "info"]
