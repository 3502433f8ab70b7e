"""LOG, SPOOL, EXECUTE or a directory that jobs write to has no room left."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from posixpath import dirname

from condor_triage.diagnosis.causes import Component, Layer, disk, whole_host
from condor_triage.diagnosis.evidence import lines, plural, worst
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins import deaths, lives
from condor_triage.diagnosis.resource_advice import make_room
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import Advice, EventChart, Runbook
from condor_triage.diagnosis.signatures.exits import DESCRIPTOR_PANIC, SERVICES
from condor_triage.diagnosis.signatures.outcomes import JOB_OFFERED
from condor_triage.diagnosis.signatures.resources import (
    DESCRIPTORS_LOW,
    NO_DESCRIPTOR,
    NO_SPACE,
    OVER_QUOTA,
    own_failures,
)
from condor_triage.diagnosis.spans.events import read_through, spans_at_rate, spans_of_events
from condor_triage.diagnosis.spans.span import Span
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.timeline.series import MAX_LINES, Series
from condor_triage.diagnosis.timers import LONGEST_BACKOFF
from condor_triage.diagnosis.view import View, same_host
from condor_triage.logs.signature import Signature
from condor_triage.messages.incident import Evidence, Severity

KIND = "disk_full"
SUBJECT = "disk"
GAP = 1800
"""Failures this far apart are one fault: a daemon that writes seldom fails seldom."""
SHADOWS_MUTE = 3
"""Shadows that could not log. One may have been started on a broken configuration."""
SAME_FAILURE = 5
"""Seconds within which both ends of a transfer log its failure."""
LAST_WORDS = 2
"""Seconds between the failure that kills a daemon and its end."""
DESCRIPTORS_BEFORE = 300
"""A complaint about descriptors this long before status 44 is its likelier cause."""
_SANDBOX = re.compile(r"(.+?)/dir_\d+(?:/|$)")
_SPOOLED = re.compile(r"(.+?)/\d+/(?:\d+/)?cluster\d+\.")

SHADOW_CANNOT_LOG = Signature(
    "shadow_cannot_log",
    "Shadow had fatal error writing its log file",
    "ERROR: Shadow had fatal error writing its log file",
    daemons=("schedd",),
)


def find(view: View) -> Iterator[Finding]:
    for log in view.logs():
        if log.daemon in ("shadow", "starter"):
            if log[NO_SPACE[0]].next_time(view.since - 1):
                yield from _jobs(view, log)
        else:
            for wordings in (NO_SPACE, OVER_QUOTA):
                if log[wordings[0]]:
                    yield from _daemon(view, log, wordings)
        if log[SHADOW_CANNOT_LOG]:
            failures = log[SHADOW_CANNOT_LOG].between(view.since)
            for span in spans_at_rate(failures, count=SHADOWS_MUTE, within=GAP, through=log.through):
                yield from _cannot_log(view, log.host, "shadow", span, lines(log, span.events))
    mute = [death for death in deaths.deaths(view) if death.how == deaths.CANNOT_LOG]
    for streak in deaths.streaks(view, mute):
        first = streak.deaths[0]
        span = Span(first.time, first.time, streak.deaths[-1].time, streak.ended, Series())
        yield from _cannot_log(view, first.host, first.subject, span, list(first.evidence))


def _daemon(view: View, log: Log, wordings: tuple[Signature, ...]) -> Iterator[Finding]:
    noted = log.daemon == "failure_note"
    subject, quota = lives.writer_of(view, log), wordings is OVER_QUOTA
    needed = int(view.thresholds["failures"])
    for span in spans_of_events(own_failures(log, wordings, view.since), gap=GAP, through=read_through(view, log.host)):
        span, death = deaths.until_back(view, log, span)
        if quota and not (death or noted):
            continue  # some user's own: the schedd writes their job event logs
        if quota and death:
            span = replace(span, started=death.time, events=span.events.between(death.time - LAST_WORDS))
        proofs = [*sorted(set(span.events.times))[needed - 1 : needed], *([death.time] if death else [])]
        paths = _directories(span.events)
        summary = f"The {subject} cannot write to {paths[0] if paths else 'a disk'}: "
        summary += "its quota is used up." if quota else "there is no space left."
        summary += " It died of that." if death or noted else ""
        severity: Severity = "critical" if death or noted else "warning" if proofs else "info"
        evidence = [*lines(log, span.events, 2), *(death.evidence if death else ())]
        span = replace(span, detected=max(span.started, min(proofs, default=0)))
        yield _full(log.host, span, severity, summary, paths, subject, evidence)


def _jobs(view: View, log: Log) -> Iterator[Finding]:
    """Both ends of a file transfer log its failure, so the path says whose disk it is."""
    events = log[NO_SPACE[0]].between(view.since)
    sandboxes = events.where("path", _SANDBOX.match)
    if log.daemon == "starter":
        groups = {log.host: sandboxes}
    else:
        groups = {log.host: events.where("path", lambda path: path and not _SANDBOX.match(path))}
        nodes = _nodes(view, log, sandboxes)
        for node in set(nodes) - {""}:
            groups.setdefault(node, Series()).merge(sandboxes.pick([i for i, name in enumerate(nodes) if name == node]))
    if not any(events.column("path")):  # a failed write is logged, without its path, by the end that made it
        groups = {log.host: own_failures(log, NO_SPACE, view.since)}
    for host, failures in sorted(groups.items()):
        failures = _once_per_file(failures)
        for span in spans_at_rate(failures, count=view.thresholds["jobs"], within=GAP, through=log.through):
            paths = _directories(span.events)
            where, jobs = paths[0] if paths else "A disk", plural(span.events.total(), "job")
            summary = f"{where} has no space left: {jobs} could not write files there."
            sampled = lines(log, events.between(span.started, span.last_seen), MAX_LINES)
            evidence = [line for line in sampled if not paths or paths[0] in line.text][:2]
            finding = _full(host, span, "warning", summary, paths, "", evidence)
            if _SANDBOX.match(span.events.column("path")[0]):
                finding.culprits["node"] = [host]
                finding.breaks.append(Component(host, "startd"))
                finding.advice.insert(
                    0, f"Keep jobs away until it has room: `condor_off -peaceful -startd {shlex.quote(host)}`."
                )
            yield finding


def _nodes(view: View, shadows: Log, failures: Series) -> list[str]:
    """Where each of these jobs was running, spelled as that node's own logs are filed if there are any."""
    placements: dict[str, list[tuple[int, str]]] = {job: [] for job in failures.column("job") if job}
    starts = shadows[JOB_OFFERED]
    for time, job, node in zip(starts.times, starts.column("job"), starts.column("node"), strict=True):
        if job in placements:
            placements[job].append((time, node))
    names = [
        row["node"] or max((at for at in placements.get(row.get("job", ""), ()) if at[0] <= time), default=(0, ""))[1]
        for time, _, row in failures.rows()
    ]
    hosts = sorted({log.host for log in view.logs("startd", "starter")})
    filed = {name: next((host for host in hosts if name and same_host(host, name)), name) for name in set(names)}
    return [filed[name] for name in names]


def _once_per_file(failures: Series) -> Series:
    return failures.once_per(
        zip((time // SAME_FAILURE for time in failures.times), failures.column("path"), strict=True)
    )


def _cannot_log(view: View, host: str, subject: str, span: Span[Series], evidence: list[Evidence]) -> Iterator[Finding]:
    """A full LOG disk silences its own evidence."""
    start, end = span.started - DESCRIPTORS_BEFORE, span.last_seen
    if not any(
        log.events(DESCRIPTORS_LOW[0], NO_DESCRIPTOR[0], start=start, end=end)
        or deaths.last_words(view, log, DESCRIPTOR_PANIC).count(start, end)
        for log in view.logs(host=host)
    ):
        summary = f"The {subject} exits because it cannot write its log. Most likely the LOG disk is full."
        finding = _full(host, span, "critical", summary, [], subject, evidence)
        finding.confidence, finding.alternatives = "medium", ["file_descriptors_exhausted"]
        finding.breaks.append(whole_host(host))  # all its daemons share LOG
        finding.advice.append(
            "If there is room, read dprintf_failure.* in LOG: errno 24 is descriptors, and 13 or 30 means that the log "
            "is not writable."
        )
        yield finding


def _directories(events: Series) -> list[str]:
    tally: Counter[str] = Counter()
    for path, count in events.tally("path").items():
        top = _SANDBOX.match(path) or _SPOOLED.match(path)
        tally[top[1] if top else dirname(path)] += count
    return worst(tally)


def _full(
    host: str,
    span: Span[Series],
    severity: Severity,
    summary: str,
    paths: list[str],
    daemon: str,
    evidence: list[Evidence],
) -> Finding:
    broken = [disk(host, path) for path in paths or [""]] if severity != "info" else []
    if severity == "critical":
        broken.append(Component(host, daemon))
    return Finding(
        kind=KIND,
        host=host,
        subject=SUBJECT,
        **span.times,
        severity=severity,
        confidence="low" if severity == "info" else "high",
        summary=summary,
        layer=Layer.RESOURCE,
        breaks=broken,
        culprits={"path": paths, "daemon": [daemon] if daemon else []},
        advice=make_room(host, paths[0] if paths else "", severity == "critical"),
        evidence=evidence,
    )


RUNBOOK = Runbook(
    kind=KIND,
    title="A disk is full",
    meaning="With SPOOL full the schedd or negotiator dies at each write and may tear its database. With LOG full "
    "every daemon exits as soon as it logs. With EXECUTE or an output directory full, jobs fail or are held.",
    signs="Errno 28 (or 122, a quota) that kills a daemon or keeps recurring in its log; errno 28 in the file "
    "transfers of several jobs; or exit status 44 with no sign of a lack of descriptors.",
    look_alikes="The crashes and the torn queue log that follow are its symptoms. Status 44 also means a log that is "
    "not writable. A user over quota shows as hold_storm.",
    advice=(
        Advice("Run `df -h` and `df -i` on `$(condor_config_val LOG SPOOL EXECUTE)`: inodes can run out too."),
        Advice(
            "Free space: look for core files in LOG, old history files and spooled sandboxes in SPOOL, and leftovers "
            "in EXECUTE (`du -xh --max-depth=2`)."
        ),
        Advice("Then `condor_on` starts the daemons without waiting for the master's delay; release the held jobs."),
        Advice(
            "Give LOG, SPOOL and EXECUTE filesystems of their own. MAX_HISTORY_LOG, MAX_<SUBSYS>_LOG, "
            "CREATE_CORE_FILES and RESERVED_DISK bound what HTCondor puts there."
        ),
    ),
    do_not="Do not delete or truncate job_queue.log to make room.",
    checked="23.9.6 daemons (SPOOL, LOG, EXECUTE); wordings from the source of 7.2 to 25.14",
    charts=(EventChart("Writes that found no space", "no_space"), EventChart("Daemon exits", "reaped", "master")),
)

RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(RUNBOOK,),
    triggers=(*NO_SPACE, *OVER_QUOTA, SHADOW_CANNOT_LOG, "reaped", "exiting"),
    consults=(JOB_OFFERED, *DESCRIPTORS_LOW, *NO_DESCRIPTOR, *deaths.SIGNATURES),
    thresholds={"failures": 3, "jobs": 5},
    lookback=LONGEST_BACKOFF,
    every=120,
    blind_spots=lambda view: {} if view.logs(*SERVICES) else {KIND: "Only the daemons' logs show it."},
)
