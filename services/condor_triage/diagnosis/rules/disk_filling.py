"""A filesystem that holds SPOOL, LOG or EXECUTE is steadily running out of space or inodes."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from condor_triage.condor_config.macros import DIRECTORIES, directories
from condor_triage.diagnosis.causes import Layer, disk
from condor_triage.diagnosis.evidence import duration, measurement
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.hosts.forecasts import amount, forecast, gauges, outlook
from condor_triage.diagnosis.hosts.gauge import Gauge, SteadyGrowth
from condor_triage.diagnosis.hosts.history import HOST_REPORT, HostHistory
from condor_triage.diagnosis.resource_advice import make_room
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import Advice, Runbook
from condor_triage.diagnosis.view import View

KIND = "disk_filling"
SCRATCH_LEFT = 0.35
"""Jobs are meant to fill EXECUTE, so it is news only with less than this share free."""
OWN_ACCOUNTS = ("", "root", "condor")
CURES = {
    "SPOOL": "In SPOOL, finished jobs that were submitted with -spool keep their files until they are fetched or "
    "removed: `condor_q -all -constraint 'JobStatus == 4'` lists them. MAX_HISTORY_ROTATIONS bounds the history.",
    "LOG": "In LOG, look for core files, and for a <SUBSYS>_DEBUG that was turned up or a MAX_<SUBSYS>_LOG of 0.",
    "EXECUTE": "In EXECUTE, `condor_who` tells whose job each dir_PID is. Anything else there is a leftover.",
}


def find(view: View) -> Iterator[Finding]:
    for host, gauge in gauges(view, "space", "inodes"):
        for climb in gauge.climbs:
            yield _filling(view, host, gauge, climb)
        if gauge.path and gauge.exhausted_since and (held := _directories(view, host, gauge)):
            yield _full(host.name, gauge, gauge.exhausted_since, held)


def _directories(view: View, host: HostHistory, gauge: Gauge) -> dict[str, str] | None:
    """HTCondor's directories on a mount, by setting. None if the host's are not known."""
    if gauge.headroom.directories:
        return gauge.headroom.directories
    mounts = [other.headroom.of for other in host.gauges.values()]
    holders = {
        (setting, path): max(
            (mount for mount in mounts if PurePosixPath(path).is_relative_to(mount)), key=len, default=""
        )
        for setting, path in directories(view.timeline.hosts.values(host)).items()
    }
    held = {setting: path for (setting, path), mount in holders.items() if mount == gauge.headroom.of}
    return held if held or len([mount for mount in holders.values() if mount]) == len(DIRECTORIES) else None


def _place(mount: str, held: dict[str, str]) -> tuple[str, str]:
    """In words, and as the path to act on."""
    path = next(iter(held.values())) if len(held) == 1 else mount
    return f"{' and '.join(held)} ({path})" if held else path, path


def _filling(view: View, host: HostHistory, gauge: Gauge, climb: SteadyGrowth) -> Finding:
    headroom, known = climb.headroom, _directories(view, host, gauge)
    held, inodes = known or {}, headroom.resource == "inodes"
    place, path = _place(headroom.of, held)
    summary = (
        f"At this rate {place} on {host.name} will {'be out of inodes' if inodes else 'be full'} {outlook(climb)}."
    )
    growing = [
        f"{item.path}{f' of {item.owner}' if item.owner else ''} grew by {amount(item.amount, headroom.resource)}"
        f"{' files' * inodes} in {duration(item.seconds)}."
        for item in headroom.growing
    ]
    finding = forecast(KIND, host.name, "disk", gauge, climb, " ".join([summary, *growing[:1]]))
    scratch = list(held) == ["EXECUTE"] or (known is None and headroom.of.endswith(("execute", "scratch")))
    if known == {} or (scratch and (climb.emptied or headroom.free > SCRATCH_LEFT * headroom.limit)):
        finding.severity = "info"
    paths = [item.path for item in headroom.growing]
    finding.culprits = {
        "path": list(dict.fromkeys([*paths[:1], path])),
        "user": list(dict.fromkeys(item.owner for item in headroom.growing if item.owner not in OWN_ACCOUNTS)),
        "node": [host.name] if scratch else [],
    }
    finding.needs = [disk(host.name, each) for each in (headroom.of, *held.values())] if held else [disk(host.name)]
    finding.evidence += [measurement(host.name, climb.last_seen, text) for text in growing]
    finding.advice = [
        *make_room(host.name, (paths or [path])[0], inodes=inodes),
        *(CURES[name] for name in held if name in CURES),
    ]
    return finding


def _full(host: str, gauge: Gauge, since: int, held: dict[str, str]) -> Finding:
    """Saved `df` output stands in for the probe."""
    headroom = gauge.headroom
    place, path = _place(headroom.of, held)
    summary = f"{place} on {host} has no {headroom.resource} left."
    return Finding(
        kind="disk_full",
        host=host,
        subject="disk",
        started=since,
        detected=since,
        last_seen=gauge.exhausted_until,
        ended=gauge.exhausted_until if headroom.free else None,
        severity="warning",
        confidence="medium",
        summary=summary,
        layer=Layer.RESOURCE,
        breaks=[disk(host, each) for each in (headroom.of, *held.values())],
        culprits={"path": [path]},
        evidence=[measurement(host, since, summary, gauge.path)],
        advice=make_room(host, path, inodes=headroom.resource == "inodes"),
    )


RUNBOOK = Runbook(
    kind=KIND,
    title="A disk is filling",
    meaning="Nothing has failed yet. When SPOOL or LOG is full the daemons die; when EXECUTE is, jobs fail.",
    signs="Steady growth of space or inodes in a shipper's reports or in saved `df` output, over at least three "
    "minutes and a third of the time that is left. It warns from 12 hours ahead, and is a note from three days.",
    look_alikes="One large file is no trend, and a disk stays quiet up to the peak from which it came down in the last "
    "two days. Once it is full, this incident becomes disk_full.",
    advice=tuple(map(Advice, CURES.values())),
    do_not="Do not delete or truncate job_queue.log to make room.",
    checked="23.9.6 and 25.14.1 daemons",
)

RULE = Rule(name=KIND, find=find, runbooks=(RUNBOOK,), triggers=(HOST_REPORT,))
