"""The host probe sees a full disk, or a daemon without descriptors, which may silence the log that would tell."""

from collections.abc import Iterator
from typing import TypeVar

from condor_triage.diagnosis.evidence import measurement
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.spans.probe_runs import LOOKBACK, Run, Sighting, runs, subject_of
from condor_triage.diagnosis.timeline.pool import PROBE
from condor_triage.diagnosis.view import View
from condor_triage.messages.probe import FullDisk, Load, ProbeSample

Item = TypeVar("Item")
ALL_DESCRIPTORS = 0.98


def find(view: View) -> Iterator[Finding]:
    for run in runs(view, _full_disks):
        disk = run.items[0]
        scratch = disk.setting == "EXECUTE"
        lacking = "inodes" if disk.free_inodes == 0 else "space"
        summary = f"{disk.setting} ({disk.path}, on {disk.mount}) has no {lacking} left."
        lasting = view.thresholds["execute_seconds" if scratch else "seconds"]
        if finding := _finding(run, lasting, "disk_full", "disk", summary):
            finding.culprits = {"path": [disk.path], "node": [run.host] if scratch else []}
            if not scratch and any(0 in (each.free_bytes, each.free_inodes) for each in run.items):
                finding.severity = "critical"
            yield finding
    for short in runs(view, _exhausted):
        load = short.items[0]
        subject = subject_of(load.daemon, load.instance)
        summary = f"The {subject} has used {load.descriptors:,} of its {load.descriptor_limit:,} file descriptors."
        if finding := _finding(short, view.thresholds["seconds"], "file_descriptors_exhausted", subject, summary):
            finding.culprits = {"daemon": [subject]}
            yield finding


def _full_disks(sample: ProbeSample) -> Iterator[Sighting[FullDisk]]:
    for disk in sample.full_disks:
        if disk.setting != "EXECUTE" or "startd" in sample.daemons:
            yield Sighting(disk.setting, sample.at, sample.at, 1, disk)


def _exhausted(sample: ProbeSample) -> Iterator[Sighting[Load]]:
    for load in sample.loads:
        if load.descriptors and load.descriptor_limit and load.descriptors >= ALL_DESCRIPTORS * load.descriptor_limit:
            yield Sighting((load.daemon, load.instance), sample.at, sample.at, 1, load)


def _finding(run: Run[Item], lasting: float, kind: str, subject: str, summary: str) -> Finding | None:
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
        evidence=[measurement(run.host, run.started, summary)],
    )


RULE = Rule(
    name="probe_limits",
    find=find,
    triggers=(PROBE,),
    thresholds={"seconds": 10, "execute_seconds": 60},
    lookback=LOOKBACK,
)
