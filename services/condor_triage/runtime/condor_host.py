"""What this machine's HTCondor configuration says, asked through condor_config_val."""

import re
import socket
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from condor_triage.config.settings import Settings

DAEMONS = ("master", "collector", "negotiator", "schedd", "shadow", "shared_port", "startd")
LOG_KNOBS = {f"{daemon.upper()}_LOG": daemon for daemon in DAEMONS}
KNOBS = ("FULL_HOSTNAME", "COLLECTOR_HOST", "LOG", "SPOOL", "EXECUTE", "JOB_QUEUE_LOG", *LOG_KNOBS)
DEFAULT_POOL = "default"
TIMEOUT = 15


@dataclass(frozen=True)
class CondorHost:
    """Empty where HTCondor is not installed."""

    host: str = ""
    collectors: tuple[str, ...] = ()
    """HOST[:PORT] each; more than one for failover."""
    log: Path | None = None
    spool: Path | None = None
    execute: Path | None = None
    job_queue_log: Path | None = None
    log_files: Mapping[Path, str] = field(default_factory=dict)
    """The main logs with their daemons. A site may rename them, or keep them outside `log`."""
    problem: str = ""
    """Why nothing was found."""


@cache
def condor_host() -> CondorHost:
    try:
        # With -verbose each value is printed with its name; undefined ones only change the exit status.
        command = ["condor_config_val", "-verbose", *KNOBS]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=TIMEOUT)
    except subprocess.TimeoutExpired:
        return CondorHost(problem=f"condor_config_val did not answer in {TIMEOUT} s")
    except OSError as error:
        return CondorHost(problem=f"condor_config_val cannot be run: {error.strerror}")
    values = {name: value.strip() for name, value in re.findall(r"^(\w+) = (.*)$", done.stdout, re.MULTILINE)}
    if not values:
        return CondorHost(problem=f"condor_config_val failed: {' '.join(done.stderr.split())[:200]}")
    paths = {name: Path(value) for name, value in values.items() if value.startswith("/")}
    return CondorHost(
        host=values.get("FULL_HOSTNAME", ""),
        collectors=tuple(values.get("COLLECTOR_HOST", "").replace(",", " ").split()),
        log=paths.get("LOG"),
        spool=paths.get("SPOOL"),
        execute=paths.get("EXECUTE"),
        job_queue_log=paths.get("JOB_QUEUE_LOG"),
        log_files={paths[knob]: daemon for knob, daemon in LOG_KNOBS.items() if knob in paths},
    )


def host_name(settings: Settings) -> str:
    return settings.host or condor_host().host or socket.getfqdn()


def pool_name(settings: Settings) -> str:
    """The same on every host of a pool, and for whoever polls its collector."""
    if settings.pool:
        return settings.pool
    collectors = condor_host().collectors
    return pool_of_collector(collectors[0]) if collectors else DEFAULT_POOL


def pool_of_collector(address: str) -> str:
    """The host in `cm.example.org:9618?sock=collector`, `<192.0.2.1:9618>` or `[2001:db8::1]:9618`."""
    address = address.lstrip("<")
    return (address[1:].partition("]")[0] if address.startswith("[") else re.split("[:?>]", address)[0]).lower()
