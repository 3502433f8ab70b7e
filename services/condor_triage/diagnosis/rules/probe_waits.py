"""The host probe sees HTCondor's processes blocked on a filesystem, or a daemon stopped."""

from collections.abc import Iterator, Mapping
from functools import partial
from posixpath import dirname

from condor_triage.diagnosis.causes import Component, Layer, jobs_of, mount
from condor_triage.diagnosis.evidence import duration, measurement
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins import blocked_processes as words
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import Advice, Runbook
from condor_triage.diagnosis.signatures.daemons import SERVERS
from condor_triage.diagnosis.spans.probe_runs import LOOKBACK, ProbeRun, Sighting, load_of, runs
from condor_triage.diagnosis.timeline.log import subject_of
from condor_triage.diagnosis.timeline.pool import PROBE
from condor_triage.diagnosis.view import View
from condor_triage.messages.incident import Severity
from condor_triage.messages.probe import ProbeSample, Wait

BLOCKED, SPOOL, SHADOWS = "schedd_blocked_on_filesystem", "slow_spool_disk", "shadows_hung_on_filesystem"
HUNG, NEGOTIATOR, JOBS = "daemon_hung", "negotiator_stalled", "jobs_blocked_on_filesystem"
LAYERS = {BLOCKED: Layer.RESOURCE, SPOOL: Layer.RESOURCE, SHADOWS: Layer.LOAD, JOBS: Layer.JOB_NEEDS}
LONG = 120
"""Also the time after which the kernel itself calls a task hung."""
MANY = 50
BUSY_SERVER = 2**20
"""Bytes a second. Those who queue behind that much are waiting their turn."""
LOCK_CALLS = ("fcntl", "flock")


def find(view: View) -> Iterator[Finding]:
    for run in runs(view, partial(_sightings, view.thresholds)):
        yield _stopped(run) if run.items[0].state == "stopped" else _blocked(run)


def _sightings(limits: Mapping[str, float], sample: ProbeSample) -> Iterator[Sighting[Wait]]:
    for wait in sample.waits:
        stopped = wait.state == "stopped"
        # Seen without privileges, a sleeper may be waiting for a peer, and most daemons' peers are these two.
        doubtful = wait.state == "asleep" and not (wait.mount and wait.daemon in ("schedd", "shadow"))
        if doubtful or (stopped and wait.is_of_many):
            continue
        quick = (wait.daemon == "schedd" or wait.is_of_many) and not stopped
        strength = wait.seconds / max(1, limits["blocked_seconds" if quick else "hung_seconds"])
        key = wait.daemon, wait.instance, stopped, wait.mount and wait.mount.point
        yield Sighting(key, wait.since, wait.last, strength, wait)


def _stopped(run: ProbeRun[Wait]) -> Finding:
    wait = run.items[-1]
    finding = _finding(run, NEGOTIATOR if wait.daemon == "negotiator" else HUNG, wait)
    subject = finding.subject
    finding.summary = f"The {subject} {_was(run)} stopped by a signal or a debugger for {_length(run)}."
    finding.evidence = [measurement(run.host, run.detected, f"/proc shows the {subject} (pid {wait.pid}) stopped.")]
    finding.advice = [f"Find out who stopped it. `kill -CONT {wait.pid}`, or quitting the debugger, lets it go on."]
    if wait.daemon == "schedd":
        finding.ruled_out = dict.fromkeys((BLOCKED, SPOOL), "it is stopped, not waiting on a file")
    return finding


def _blocked(run: ProbeRun[Wait]) -> Finding:
    sample, wait = max(run.seen, key=lambda seen: (_is_sure(seen[1]), seen[1].processes, seen[1].seconds))
    finding = _finding(run, _kind(wait), wait)
    finding.summary = _summary(run, finding, wait)
    finding.evidence = words.evidence(run.host, sample, wait)
    finding.culprits["path"] = list(dict.fromkeys(place for each in (wait, *run.items) for place in _places(each)))
    owners = list(dict.fromkeys(owner for each in (wait, *run.items) for owner in each.owners))
    if finding.kind != SPOOL:
        finding.culprits["user"] = owners
        finding.advice = words.advice(wait, owners)
    if not _is_sure(wait):
        finding.confidence = "medium"
    if wait.mount and wait.mount.remote:
        parts = [mount(run.host, point) for point in (wait.mount.point, *wait.other_mounts)]
        finding.needs += parts
        if not wait.other_mounts:
            finding.origin, finding.breaks = wait.mount.point, finding.breaks + parts
            finding.external_cause = wait.mount.server and f"fileserver:{wait.mount.server.lower()}"
        elif sample.blind:
            # It will never tell who waits for which, so they are one incident.
            finding.origin = " or ".join([wait.mount.point, *wait.other_mounts])
    if wait.daemon == "dagman":
        finding.breaks += [jobs_of(owner, run.host) for owner in owners]
    if finding.severity == "info":
        finding.breaks = []
    if wait.daemon == "schedd":
        _tell_apart(finding, sample, wait)
    return finding


def _kind(wait: Wait) -> str:
    if wait.daemon == "schedd":
        return SPOOL if 2 * wait.spool_seconds >= wait.seconds else BLOCKED
    return {"shadow": SHADOWS, "negotiator": NEGOTIATOR}.get(wait.daemon, JOBS if wait.is_of_many else HUNG)


def _is_sure(wait: Wait) -> bool:
    """Its call named the file, or of the mounts on which it had files open just one does not answer."""
    return bool(wait.paths or (wait.open_files and wait.mount and wait.mount.unanswered and not wait.other_mounts))


def _finding(run: ProbeRun[Wait], kind: str, wait: Wait) -> Finding:
    subject = subject_of(wait.daemon, wait.instance)
    return Finding(
        kind=kind,
        host=run.host,
        subject=subject,
        **run.times,
        started_within=2,
        severity=_severity(run, wait),
        confidence="high",
        summary="",
        layer=LAYERS.get(kind, Layer.DAEMON),
        breaks=[Component(run.host, subject)],
        culprits={} if wait.is_of_many else {"daemon": [subject]},
    )


def _severity(run: ProbeRun[Wait], wait: Wait) -> Severity:
    if wait.is_of_many and not any(map(_is_harmful, run.items)):
        return "info"
    felt_by_all = wait.daemon in (*SERVERS, "shared_port") or _count(run) >= MANY
    return "critical" if felt_by_all and run.last_seen - run.started >= LONG else "warning"


def _is_harmful(wait: Wait) -> bool:
    """A local disk or a busy server keeps jobs waiting now and then, and one job's event log may be a pipe."""
    if not (wait.mount and wait.mount.remote):
        return wait.longest >= LONG and (wait.processes > 1 or not wait.paths)
    nfs = wait.mount.nfs
    busy = nfs and nfs.bytes_moved >= BUSY_SERVER * nfs.seconds and wait.call not in LOCK_CALLS
    return not busy or wait.longest >= LONG


def _summary(run: ProbeRun[Wait], finding: Finding, wait: Wait) -> str:
    place = words.place(wait, sure=_is_sure(wait))
    steady = max(each.longest for each in run.items) >= 0.8 * (run.last_seen - run.started)
    if wait.is_of_many:
        count = _count(run)
        text = f"{words.who(wait.daemon, count)} {_was(run, count)} blocked on {place} for up to {_length(run)}"
    elif finding.kind == SPOOL:
        text = f"The {finding.subject} {_was(run)} held up for {_length(run)} by SPOOL, on {place}"
    else:
        how = "blocked" if steady else "blocked, off and on,"
        text = f"The {finding.subject} {_was(run)} {how} on {place} for {_length(run)}"
    if wait.paths:
        return f"{text}, in {wait.call} of {wait.paths[0]}." if wait.call else f"{text}, at {wait.paths[0]}."
    if wait.open_files:
        return f"{text}, with {wait.open_files[0]} open."
    return f"{text}, closing a file after it had acted for {wait.last_user}." if wait.last_user else f"{text}."


def _tell_apart(finding: Finding, sample: ProbeSample, wait: Wait) -> None:
    finding.ruled_out[HUNG] = "it is waiting in the kernel, not stopped or spinning"
    if (load := load_of(sample, wait.daemon, wait.instance)) and load.cpu < 50:
        finding.ruled_out["schedd_overloaded"] = f"it used {load.cpu:.0f} % of a core in that minute"
    if finding.kind == SPOOL:
        finding.ruled_out[BLOCKED] = "the file that it waits on is its own, not a job's"
    elif wait.paths:
        finding.ruled_out[SPOOL] = "the file that it waits on is not in SPOOL"
    else:
        finding.alternatives = [SPOOL]


def _places(wait: Wait) -> list[str]:
    """A remote mount is the culprit; of a local one, such as /, the directory says more."""
    directories = [dirname(path) for path in (wait.paths or wait.open_files)[:1]]
    points = [wait.mount.point, *wait.other_mounts] if wait.mount else []
    return [*points, *directories] if wait.mount and wait.mount.remote else directories or points


def _count(run: ProbeRun[Wait]) -> int:
    return max(each.processes for each in run.items)


def _was(run: ProbeRun[Wait], count: int = 1) -> str:
    if run.ended is None:
        return "has been" if count == 1 else "have been"
    return "was" if count == 1 else "were"


def _length(run: ProbeRun[Wait]) -> str:
    return duration(run.last_seen - run.started)


def blind_spots(view: View) -> Mapping[str, str]:
    for host, samples in sorted(view.timeline.probes.items()):
        if samples[-1].blind and "schedd" in samples[-1].daemons:
            return {"host_probe": f"on {host}, {samples[-1].blind}"}
    return {}


RULE = Rule(
    name="probe_waits",
    find=find,
    runbooks=(
        Runbook(
            kind=JOBS,
            title="Jobs blocked on a filesystem",
            meaning="Starters, DAGMan or a daemon's forked workers wait for a filesystem that does not answer. The "
            "daemons themselves go on, so jobs seem to run, but none of these starts, ends or submits its next node.",
            signs="Only the live probe sees it: the process stays blocked in the kernel, and logs nothing.",
            look_alikes="A file transfer waits its turn at a local disk or at a server that is moving data. That is "
            "listed, and pages nobody unless a single wait lasts two minutes.",
            advice=(
                Advice("Restore that file server, or its network path from this host. The jobs then go on."),
                Advice("Have users keep DAG directories and job event logs on the access point's local disk."),
            ),
            do_not="Do not remove the jobs: the schedd would block on their files too.",
            checked="23.9.6 on real NFS",
        ),
    ),
    triggers=(PROBE,),
    thresholds={"blocked_seconds": 20, "hung_seconds": 30},
    lookback=LOOKBACK,
    blind_spots=blind_spots,
)
