"""The host probe sees a daemon, or shadows, stuck on a file or stopped."""

from collections.abc import Iterator, Mapping
from functools import partial
from posixpath import dirname

from condor_triage.diagnosis.evidence import duration, measurement, plural
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins.blame import same_path
from condor_triage.diagnosis.rule import Consequence, Rule
from condor_triage.diagnosis.spans.probe_runs import LOOKBACK, Run, Sighting, load_of, runs, subject_of
from condor_triage.diagnosis.timeline.pool import PROBE
from condor_triage.diagnosis.view import View
from condor_triage.messages.incident import Evidence, Severity
from condor_triage.messages.probe import WINDOW, Mount, ProbeSample, Wait

BLOCKED, SPOOL, SHADOWS = "schedd_blocked_on_filesystem", "slow_spool_disk", "shadows_hung_on_filesystem"
HUNG, NEGOTIATOR = "daemon_hung", "negotiator_stalled"
LONG = 120
MANY_SHADOWS = 50
CENTRAL = ("schedd", "negotiator", "collector", "shared_port")


def find(view: View) -> Iterator[Finding]:
    for run in runs(view, partial(_sightings, view.thresholds)):
        yield _stopped(run) if run.items[0].state == "stopped" else _blocked(run)


def _sightings(limits: Mapping[str, float], sample: ProbeSample) -> Iterator[Sighting[Wait]]:
    for wait in sample.waits:
        stopped = wait.state == "stopped"
        # Asleep, with every mount answering, it may be waiting for a peer.
        if (wait.state == "asleep" and not wait.mount) or (stopped and wait.daemon == "shadow"):
            continue
        quick = wait.daemon in ("schedd", "shadow") and not stopped
        strength = wait.seconds / max(1, limits["blocked_seconds" if quick else "hung_seconds"])
        yield Sighting((wait.daemon, wait.instance, stopped), wait.since, wait.last, strength, wait)


def _stopped(run: Run[Wait]) -> Finding:
    wait = run.items[-1]
    subject = subject_of(wait.daemon, wait.instance)
    finding = _finding(run, NEGOTIATOR if wait.daemon == "negotiator" else HUNG, wait)
    finding.summary = f"The {subject} {_was(run)} stopped by a signal or a debugger for {_length(run)}."
    finding.evidence = [measurement(run.host, run.detected, f"/proc shows the {subject} (pid {wait.pid}) stopped.")]
    finding.advice = [f"Find out who stopped it. `kill -CONT {wait.pid}`, or quitting the debugger, lets it go on."]
    if wait.daemon == "schedd":
        finding.ruled_out = dict.fromkeys((BLOCKED, SPOOL), "it is stopped, not waiting on a file")
    return finding


def _blocked(run: Run[Wait]) -> Finding:
    sample, wait = max(run.seen, key=lambda seen: (bool(seen[1].paths), bool(seen[1].mount), *_weight(seen[1])))
    mount, subject = wait.mount, subject_of(wait.daemon, wait.instance)
    on_spool = 2 * wait.spool_seconds >= wait.seconds
    kinds = {"schedd": SPOOL if on_spool else BLOCKED, "shadow": SHADOWS, "negotiator": NEGOTIATOR}
    finding = _finding(run, kinds.get(wait.daemon, HUNG), wait)
    place = _described(mount) if mount else "a filesystem"
    if mount and not wait.paths:
        place = f"a filesystem, most likely {' or '.join([place, *wait.other_mounts[:2]])},"
    if wait.daemon == "shadow":
        count = max(each.processes for each in run.items)
        finding.summary = f"{plural(count, 'shadow')} {_was(run, count)} blocked on {place} for up to {_length(run)}"
        finding.severity = _shadows_severity(run, count, mount)
    elif finding.kind == SPOOL:
        finding.summary = f"The {subject} {_was(run)} held up for {_length(run)} by SPOOL, on {place}"
    else:
        finding.summary = f"The {subject} {_was(run)} blocked on {place} for {_length(run)}"
    finding.summary += f", in {wait.call} of {wait.paths[0]}." if wait.paths else "."
    finding.evidence = _evidence(run.host, sample, wait)
    finding.culprits["path"] = list(dict.fromkeys(place for each in (wait, *run.items) for place in _places(each)))
    if finding.kind != SPOOL:
        finding.culprits["user"] = list(dict.fromkeys(owner for each in (wait, *run.items) for owner in each.owners))
    if mount and mount.server:
        finding.external_cause = f"fileserver:{mount.server.lower()}"
    if mount and mount.remote:
        finding.advice = [f"Check {mount.server or 'what serves ' + mount.point}, and its network path from this host."]
    if not wait.paths:
        finding.confidence = "medium"
        finding.advice.append(f"`cat /proc/{wait.pid}/stack` as root shows what it waits for.")
    if wait.daemon == "schedd":
        _tell_apart(finding, sample, wait)
    return finding


def _finding(run: Run[Wait], kind: str, wait: Wait) -> Finding:
    subject = subject_of(wait.daemon, wait.instance)
    return Finding(
        kind=kind,
        host=run.host,
        subject=subject,
        started=run.started,
        detected=run.detected,
        last_seen=run.last_seen,
        ended=run.ended,
        severity="critical" if wait.daemon in CENTRAL and run.last_seen - run.started >= LONG else "warning",
        confidence="high",
        summary="",
        culprits={} if wait.daemon == "shadow" else {"daemon": [subject]},
    )


def _weight(wait: Wait) -> tuple[int, int]:
    return wait.processes, wait.seconds


def _shadows_severity(run: Run[Wait], count: int, mount: Mount | None) -> Severity:
    if count == 1 and not (mount and mount.remote):
        return "info"  # such as one job whose event log is a pipe, or is locked
    return "critical" if count >= MANY_SHADOWS and run.last_seen - run.started >= LONG else "warning"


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
    directories, points = [dirname(path) for path in wait.paths[:1]], [wait.mount.point] if wait.mount else []
    points += wait.other_mounts
    return [*points, *directories] if wait.mount and wait.mount.remote else directories or points


def _evidence(host: str, sample: ProbeSample, wait: Wait) -> list[Evidence]:
    who = f"pid {wait.pid}" if wait.processes == 1 else f"pid {wait.pid}, the worst of {wait.processes},"
    text = f"/proc: {wait.daemon} {who} made no progress for {wait.seconds} of the last {WINDOW} s"
    text += f", {duration(wait.longest)} at a stretch" + (f", in {wait.call}" if wait.call else "")
    text += (f" of {wait.paths[0]}" if wait.paths else "") + (f" (wchan {wait.channel})." if wait.channel else ".")
    texts = [text]
    if mount := wait.mount:
        texts.append(f"{mount.point} is {mount.type} from {mount.source}.")
        if mount.unanswered:
            texts.append(f"{mount.point} kept the probe's own request waiting for {duration(mount.unanswered)}.")
        if nfs := mount.nfs:
            texts.append(
                f"In {duration(nfs.seconds)} the NFS client completed {plural(nfs.operations, 'operation')} there"
                + (f", in {nfs.mean_ms:,} ms each" if nfs.operations else "")
                + f", with {plural(nfs.retransmissions, 'retransmission')}."
            )
    return [measurement(host, sample.at, text) for text in texts]


def _described(mount: Mount) -> str:
    return f"{mount.point} ({mount.type}, {f'server {mount.server}' if mount.server else mount.source})"


def _was(run: Run[Wait], count: int = 1) -> str:
    if run.ended is None:
        return "has been" if count == 1 else "have been"
    return "was" if count == 1 else "were"


def _length(run: Run[Wait]) -> str:
    return duration(run.last_seen - run.started)


def _only_a_guess(seen: Finding, guess: Finding) -> bool:
    """For a guess from logs and ads that did not list the true kind among its alternatives."""
    return (
        guess.kind in seen.ruled_out
        and seen.confidence == "high" != guess.confidence
        and (seen.kind not in guess.alternatives)
    )


def blind_spots(view: View) -> Mapping[str, str]:
    for host, samples in sorted(view.timeline.probes.items()):
        if samples[-1].blind and "schedd" in samples[-1].daemons:
            return {"host_probe": f"on {host}, {samples[-1].blind}"}
    return {}


RULE = Rule(
    name="probe_waits",
    find=find,
    triggers=(PROBE,),
    thresholds={"blocked_seconds": 20, "hung_seconds": 30},
    lookback=LOOKBACK,
    consequences=(
        # One stalled mount is one incident, named for the worst that it does.
        *(
            Consequence(cause, effect, "host", lead=0 if cause == HUNG else 3900, when=same_path)
            for cause in (BLOCKED, SPOOL, HUNG)
            for effect in (SHADOWS, HUNG, NEGOTIATOR)
        ),
        *(
            Consequence(seen, guess, lead=330, lag=330, when=_only_a_guess)
            for seen, guess in ((HUNG, BLOCKED), (HUNG, SPOOL), (SPOOL, BLOCKED), (BLOCKED, SPOOL))
        ),
    ),
    blind_spots=blind_spots,
)
