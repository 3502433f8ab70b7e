"""Says when there is something to report on the host, and gathers it."""

import contextlib
import logging
import os
import re
from functools import partial
from pathlib import Path

from condor_triage.condor_config.summary import is_summary, parse_summary, syntax_error
from condor_triage.config.settings import Settings
from condor_triage.errors import UserError
from condor_triage.messages.base import MAX_RECORD_BYTES
from condor_triage.messages.host_report import Configuration, HostReport
from condor_triage.messages.observations import Heartbeat
from condor_triage.runtime.condor_host import condor_host, config_val, host_name, pool_name
from condor_triage.runtime.credentials import credentials
from condor_triage.shipper.probe.hang_guard import HangGuard
from condor_triage.shipper.probe.process_table import DaemonProcess, ProcessTable
from condor_triage.shipper.probe.procfs import Proc
from condor_triage.shipper.reports.daemons import headroom_of
from condor_triage.shipper.reports.disks import Disks

LOOK_EVERY = 5
MEASURE_EVERY = 60
RETRY_AFTER = 30
REPEAT_EVERY = 3600
"""An unchanged configuration is sent again, for a correlator that has started afresh."""
log = logging.getLogger(__name__)


def current_configuration(key: bytes = b"") -> Configuration:
    """Raises UserError if HTCondor cannot tell it."""
    text = config_val("-summary")
    if not is_summary(text):
        raise UserError("condor_config_val -summary printed no summary")
    configuration, _ = parse_summary(text, key)
    configuration.edited = _modified({setting.file for setting in configuration.settings.values()})
    return configuration


def _modified(paths: set[str]) -> dict[str, int]:
    return {path: int(status.st_mtime) for path, status in _statuses(paths).items()}


def _statuses(paths: set[str]) -> dict[str, os.stat_result]:
    found = {}
    for path in sorted(paths):
        with contextlib.suppress(OSError):
            found[path] = os.stat(path)
    return found


class HostReporter:
    def __init__(self, settings: Settings, proc: Proc, key: bytes = b"") -> None:
        """`key` makes the fingerprints of secret settings."""
        self._settings, self._proc, self._key = settings, proc, key
        self._disks, self._processes = Disks(proc), ProcessTable(proc)
        self._guard: HangGuard[DaemonProcess] = HangGuard()
        self._reading: HangGuard[str] = HangGuard(patience=5)
        self._sources = {str(condor_host().master_address)}
        self._stamps: object = None
        self._asked = self._measured = -float("inf")
        self._problem = ""

    def step(self, now: float) -> Heartbeat | None:
        report = HostReport()
        if abs(now - self._measured) >= MEASURE_EVERY:
            self._measured, report = now, self.measure(now)
        failed_before = self._problem
        report.configuration = self._news(now)
        if self._problem == failed_before and self._asked == now:  # once may be a file that is half written
            report.syntax_error = syntax_error(self._problem)
        return self.record(report, now) if report != HostReport() else None

    def record(self, report: HostReport, now: float) -> Heartbeat:
        host = host_name(self._settings)
        at = int(now)
        return Heartbeat(
            pool=pool_name(self._settings), source=f"shipper@{host}", at=at, host=host, through=at, report=report
        )

    def measure(self, now: float) -> HostReport:
        """All but the configuration."""
        self._processes.update()
        daemons = list(self._processes.daemons.values())
        directories = condor_host().directories
        if all(process.daemon != "startd" for process in daemons):
            directories.pop("EXECUTE", None)
        usage = self._guard.map(partial(headroom_of, self._proc), daemons)
        booted = re.search(r"^btime (\d+)", Path(self._proc.root, "stat").read_text(), re.MULTILINE)
        return HostReport(
            headroom=[*self._disks.headroom(directories, now), *(item for each in usage.values() for item in each)],
            credentials=self._reading.map(lambda _: credentials(), ["credentials"]).get("credentials"),
            booted=int(booted[1]) if booted else None,
        )

    def _stamped(self, _: str = "") -> object:
        return {path: (status.st_ino, status.st_ctime_ns) for path, status in _statuses(self._sources).items()}

    def _news(self, now: float) -> Configuration | None:
        """HTCondor is asked when the master has started or been reconfigured, or a file has been touched."""
        stamps = self._reading.map(self._stamped, ["sources"]).get("sources", self._stamps)
        if stamps == self._stamps and abs(now - self._asked) < (RETRY_AFTER if self._problem else REPEAT_EVERY):
            return None
        self._stamps, self._asked = stamps, now
        try:
            configuration = current_configuration(self._key)
            if len(configuration.model_dump_json()) > MAX_RECORD_BYTES // 2:
                raise UserError(f"it takes over {MAX_RECORD_BYTES // 2000} kB")
        except UserError as error:
            if str(error) != self._problem:
                log.warning("changes of the configuration are not reported: %s", error)
            self._problem = str(error)
            return None
        self._problem = ""
        self._sources |= {path for file in configuration.edited for path in (file, os.path.dirname(file))}
        return configuration
