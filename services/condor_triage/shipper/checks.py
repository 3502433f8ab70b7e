"""Whether the shipper can read this host's logs and see its daemons."""

import os
import sys
import time
from collections.abc import Iterator
from functools import partial

from condor_triage.config.settings import Settings
from condor_triage.logs.zones import offset_in_words
from condor_triage.runtime.checks import Check
from condor_triage.runtime.condor_host import condor_host
from condor_triage.shipper.listing import LogLister, lister_for
from condor_triage.shipper.probe.hang_guard import HangGuard
from condor_triage.shipper.service import sampler_for
from condor_triage.shipper.stamp_zone import measured_zone

PATIENCE = 10


def checks(settings: Settings) -> Iterator[Check]:
    lister = lister_for(settings)
    if not lister.directories:
        detail = f"no log directory: {condor_host().problem or 'HTCondor defines no LOG'}"
        yield Check(
            "logs", "warning", detail, "On a host whose logs are to be followed, give --logs DIR or set shipper.logs."
        )
        return
    stalled = Check("logs", "failed", f"{', '.join(lister.directories)} does not answer", "Check its filesystem.")
    yield from HangGuard[LogLister](PATIENCE).map(partial(_logs, settings), [lister]).get(lister, [stalled])
    if settings.shipper.probe and sys.platform == "linux":
        yield _probe(settings)


def _logs(settings: Settings, lister: LogLister) -> list[Check]:
    logs = lister.logs()
    remedy = "Set shipper.logs to HTCondor's LOG, and run as a user who can read it."
    found = [Check("logs", "failed", f"{path}: {problem}", remedy) for path, problem in lister.problems.items()]
    changed = {}
    for path in (path for path, listed in logs.items() if path in listed.files):
        try:
            with open(path, "rb") as file:
                changed[path] = os.fstat(file.fileno()).st_mtime
        except OSError as error:
            found.append(Check("logs", "failed", f"{path}: {error.strerror}", remedy))
    if changed:
        names = sorted({logs[path].name.name.partition(".")[0] for path in changed})
        found.append(Check("logs", "ok", f"{', '.join(names)} in {', '.join(lister.directories)}"))
    elif not found:
        found.append(Check("logs", "warning", f"no daemon log in {', '.join(lister.directories)} yet", remedy))
    zone = measured_zone(settings.zone(), sorted(changed, key=changed.__getitem__, reverse=True))
    if zone and zone != settings.zone():
        offset = offset_in_words(zone, int(time.time()))
        detail = f"the logs are stamped in {offset}, not in {settings.zone()}, and are read so"
        found.append(Check("time zone", "warning", detail, "Set timezone to the zone in which the daemons run."))
    return found


def _probe(settings: Settings) -> Check:
    sampler = sampler_for(settings)
    sampler.processes.update(limit=sys.maxsize)
    daemons = sorted({process.daemon for process in sampler.processes.daemons.values()})
    if not daemons:
        remedy = "Run in the daemons' process namespace, with /proc not mounted hidepid, or set shipper.probe = false."
        return Check("host probe", "warning", "it sees no HTCondor daemon on this host", remedy)
    if blind := sampler.blind():
        detail, _, remedy = blind.partition("; ")
        return Check("host probe", "warning", detail, f"{remedy[:1].upper()}{remedy[1:]}." if remedy else "")
    return Check("host probe", "ok", f"it sees into {', '.join(daemons)}")
