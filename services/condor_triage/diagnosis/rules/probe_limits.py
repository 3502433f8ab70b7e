"""The host probe sees a full disk, or a daemon without descriptors, which may silence the log that would tell."""

from collections.abc import Iterator
from typing import TypeVar

from condor_triage.diagnosis.causes import Component, Layer, disk, whole_host
from condor_triage.diagnosis.evidence import measurement
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.resource_advice import free_descriptors, make_room, supply
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.spans.probe_runs import LOOKBACK, ProbeRun, Sighting, runs
from condor_triage.diagnosis.timeline.log import subject_of
from condor_triage.diagnosis.timeline.pool import PROBE
from condor_triage.diagnosis.view import View
from condor_triage.messages.probe import FullDisk, Load, ProbeSample

Item = TypeVar("Item")
ALL_DESCRIPTORS = 0.98
"""A daemon at its limit opens and closes a few all the time."""
WRITERS = {"SPOOL": ("schedd", "negotiator"), "JOB_QUEUE_LOG": ("schedd",)}
"""The daemons that die when a directory has no room at all."""


def find(view: View) -> Iterator[Finding]:
    for run in runs(view, _full_disks):
        yield from _disk_full(view, run)
    for short in runs(view, _exhausted):
        load = short.items[0]
        subject = subject_of(load.daemon, load.instance)
        summary = f"The {subject} has used {load.descriptors:,} of its {load.descriptor_limit:,} file descriptors."
        if finding := _finding(short, view.thresholds["seconds"], "file_descriptors_exhausted", subject, summary):
            finding.culprits = {"daemon": [subject]}
            finding.breaks = [Component(short.host, subject), supply(short.host, subject, "descriptors")]
            finding.advice = free_descriptors(short.host, subject)
            yield finding


def _disk_full(view: View, run: ProbeRun[FullDisk]) -> Iterator[Finding]:
    full, host = run.items[0], run.host
    scratch, inodes = full.setting == "EXECUTE", full.free_inodes == 0
    summary = f"{full.setting} ({full.path}, on {full.mount}) has no {'inodes' if inodes else 'space'} left."
    finding = _finding(run, view.thresholds["execute_seconds" if scratch else "seconds"], "disk_full", "disk", summary)
    if finding is None:
        return
    finding.culprits = {"path": [full.path], "node": [host] if scratch else []}
    finding.breaks = [disk(host, full.path), disk(host, full.mount)]
    if scratch:
        finding.breaks.append(Component(host, "startd"))
    elif any(0 in (each.free_bytes, each.free_inodes) for each in run.items):
        finding.severity = "critical"
        writers = [Component(host, daemon) for daemon in WRITERS.get(full.setting, ())]
        finding.breaks += writers or [whole_host(host)]
    finding.advice = make_room(host, full.path, finding.severity == "critical", inodes)
    yield finding


def _full_disks(sample: ProbeSample) -> Iterator[Sighting[FullDisk]]:
    for full in sample.full_disks:
        if full.setting != "EXECUTE" or "startd" in sample.daemons:
            yield Sighting(full.setting, sample.at, sample.at, 1, full)


def _exhausted(sample: ProbeSample) -> Iterator[Sighting[Load]]:
    for load in sample.loads:
        if load.descriptors and load.descriptor_limit and load.descriptors >= ALL_DESCRIPTORS * load.descriptor_limit:
            yield Sighting((load.daemon, load.instance), sample.at, sample.at, 1, load)


def _finding(run: ProbeRun[Item], lasting: float, kind: str, subject: str, summary: str) -> Finding | None:
    detected = next((sample.at for sample, _ in run.seen if sample.at - run.started >= lasting), None)
    if detected is None:
        return None
    return Finding(
        kind=kind,
        host=run.host,
        subject=subject,
        started=run.started,
        detected=detected,
        last_seen=run.last_seen,
        ended=run.ended,
        severity="warning",
        confidence="high",
        summary=summary,
        layer=Layer.RESOURCE,
        evidence=[measurement(run.host, run.started, summary)],
    )


RULE = Rule(
    name="probe_limits",
    find=find,
    triggers=(PROBE,),
    thresholds={"seconds": 10, "execute_seconds": 60},
    lookback=LOOKBACK,
)
