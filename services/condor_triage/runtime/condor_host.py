"""What this machine's HTCondor configuration says, asked through condor_config_val."""

import re
import socket
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from subprocess import DEVNULL, PIPE

from condor_triage.config.settings import Settings
from condor_triage.errors import UserError
from condor_triage.logs.redaction import redact

DAEMONS = ("master", "collector", "negotiator", "schedd", "shadow", "shared_port", "startd")
LOG_KNOBS = {f"{daemon.upper()}_LOG": daemon for daemon in DAEMONS}
CERTIFICATE_KNOBS = ("AUTH_SSL_SERVER_CERTFILE", "AUTH_SSL_CLIENT_CERTFILE", "TRUST_DOMAIN_CAFILE")
OTHER_KNOBS = ("SEC_TOKEN_SYSTEM_DIRECTORY", "MASTER_ADDRESS_FILE", *CERTIFICATE_KNOBS)
KNOBS = ("FULL_HOSTNAME", "COLLECTOR_HOST", "LOG", "SPOOL", "EXECUTE", "JOB_QUEUE_LOG", *LOG_KNOBS, *OTHER_KNOBS)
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
    certificates: tuple[Path, ...] = ()
    token_directory: Path | None = None
    master_address: Path | None = None
    """The master writes this file at each start and reconfiguration."""
    problem: str = ""
    """Why nothing was found."""

    @property
    def directories(self) -> dict[str, Path]:
        """By setting."""
        named = {"SPOOL": self.spool, "LOG": self.log, "EXECUTE": self.execute}
        if self.job_queue_log and self.job_queue_log.parent != self.spool:
            named["JOB_QUEUE_LOG"] = self.job_queue_log.parent
        return {name: path for name, path in named.items() if path}


def config_val(*arguments: str, timeout: float = TIMEOUT) -> str:
    """What condor_config_val prints. Raises UserError if that is nothing, as when a file does not parse."""
    try:
        tool = subprocess.Popen(
            ["condor_config_val", *arguments], stdin=DEVNULL, stdout=PIPE, stderr=PIPE, text=True, errors="replace"
        )
        output, complaint = tool.communicate(timeout=timeout)
    except subprocess.TimeoutExpired:
        tool.kill()  # not waited for: on a stalled mount it may never end
        raise UserError(f"condor_config_val did not answer in {timeout:g} s, as when DNS or a mount hangs") from None
    except FileNotFoundError:
        raise UserError("condor_config_val cannot be run: it is not on the PATH") from None
    except OSError as error:
        raise UserError(f"condor_config_val cannot be run: {error.strerror}") from None
    if not output.strip():
        raise UserError(f"condor_config_val failed: {redact(' '.join(complaint.split()))[:300]}")
    return output


def knobs(*names: str) -> dict[str, str]:
    """Their expanded values. With -verbose each is printed with its name, and undefined ones are left out."""
    output = config_val("-verbose", *names)
    return {name: value.strip() for name, value in re.findall(r"^([\w.]+) = (.*)$", output, re.MULTILINE)}


@cache
def condor_host() -> CondorHost:
    try:
        values = knobs(*KNOBS)
    except UserError as error:
        return CondorHost(problem=str(error))
    paths = {name: Path(value) for name, value in values.items() if value.startswith("/")}
    return CondorHost(
        host=values.get("FULL_HOSTNAME", ""),
        collectors=tuple(values.get("COLLECTOR_HOST", "").replace(",", " ").split()),
        log=paths.get("LOG"),
        spool=paths.get("SPOOL"),
        execute=paths.get("EXECUTE"),
        job_queue_log=paths.get("JOB_QUEUE_LOG"),
        log_files={paths[knob]: daemon for knob, daemon in LOG_KNOBS.items() if knob in paths},
        certificates=tuple(
            Path(path) for knob in CERTIFICATE_KNOBS for path in re.findall(r"/[^,\s]+", values.get(knob, ""))
        ),
        token_directory=paths.get("SEC_TOKEN_SYSTEM_DIRECTORY"),
        master_address=paths.get("MASTER_ADDRESS_FILE"),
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
