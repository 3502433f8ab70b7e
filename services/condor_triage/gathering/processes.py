"""Looks at the daemons and the network mounts: for a moment if all is well, and longer if something is stuck."""

import os
import sys
import time

from condor_triage.analyze.formats.gathering import STUCK_FOR
from condor_triage.config.settings import Settings
from condor_triage.messages.probe import Mount, ProbeSample
from condor_triage.shipper.probe.hang_guard import HangGuard
from condor_triage.shipper.probe.mounts import parse_mounts
from condor_triage.shipper.probe.process_table import ProcessTable
from condor_triage.shipper.probe.procfs import Proc
from condor_triage.shipper.service import sampler_for

USUAL_LOG = "/var/log/condor"
LOOK_FOR = STUCK_FOR + 3


def mounts() -> list[Mount]:
    return parse_mounts(Proc().text("self", "mountinfo"))


def log_directories() -> list[str]:
    """For when HTCondor cannot be asked. Its daemons work in LOG."""
    processes = ProcessTable(proc := Proc())
    processes.update(limit=sys.maxsize)
    found = HangGuard[int]().map(lambda pid: proc.link(pid, "cwd"), processes.daemons)
    return sorted(set(found.values())) or [USUAL_LOG]


def probe(settings: Settings) -> ProbeSample:
    sampler, until = sampler_for(settings), time.monotonic() + LOOK_FOR
    sample = sampler.once(0)
    while sampler.sees_blocked() and time.monotonic() < until:
        sample = sampler.once(1)
    return sample


def stalled_mounts() -> list[Mount]:
    """Also those that no daemon happens to be using."""
    remote = {mount.point: mount for mount in mounts() if mount.remote and mount.type != "autofs"}
    watchdog: HangGuard[str] = HangGuard(patience=0.1)
    watchdog.map(os.statvfs, {mount.source: point for point, mount in remote.items()}.values())
    until = time.monotonic() + STUCK_FOR
    while watchdog.running and time.monotonic() < until:
        time.sleep(0.1)
    return [remote[point] for point in sorted(watchdog.running)]
