"""The schedd kills shadows that have stopped reporting in, as they do when a job's event log stalls."""

from collections import Counter
from collections.abc import Iterator, Mapping
from operator import attrgetter
from shlex import quote

from condor_triage.diagnosis.causes import Component, Layer, mount
from condor_triage.diagnosis.evidence import duration, lines, measurement, plural, user_name, worst
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins import hung_shadows
from condor_triage.diagnosis.joins.excerpts import needed
from condor_triage.diagnosis.joins.hung_shadows import SCAN, SHADOW_EXIT, Victim
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import AdChart, Advice, EventChart, Runbook
from condor_triage.diagnosis.schedd.signs import SLOW_EVENT_LOG
from condor_triage.diagnosis.signatures.daemons import CHILD_HUNG
from condor_triage.diagnosis.signatures.jobs import SHADOW_HUNG_REAPED, SHADOW_STARTED
from condor_triage.diagnosis.signatures.outcomes import JOB_ENDED
from condor_triage.diagnosis.signatures.peers import KEEPALIVE_FAILED
from condor_triage.diagnosis.spans.events import spans_at_rate
from condor_triage.diagnosis.spans.span import group_by_gaps
from condor_triage.diagnosis.timeline.log import Log, subject_of
from condor_triage.diagnosis.timeline.series import Series
from condor_triage.diagnosis.timers import LONGEST_HANG, NOT_RESPONDING_TIMEOUT
from condor_triage.diagnosis.view import View
from condor_triage.logs.signature import Signature
from condor_triage.messages.incident import Severity

KIND = "shadows_hung_on_filesystem"
LOCK_DELAY = Signature(
    "log_lock_delay",
    "% of its time waiting for a lock to its ",
    "WARNING: child process 135 reports that it has spent 23.0% of its time waiting for a lock to its log file.",
    r"child process (?P<pid>\d+) reports that it has spent (?P<percent>\d{1,3})",
    ("schedd",),
)
LOCKED_OUT = 10
"""The share of time, in percent, from which HTCondor itself mails the administrator."""
LOCAL_LOG = "Shadows wait for the ShadowLog lock: put LOG and LOCK on a local disk, and lower SHADOW_DEBUG."
LOCAL_EVENT_LOGS = "Have users keep job event logs on the access point's local disk."
CHECK_THE_SERVER = "Check the file server behind those directories at the time the hang began, not of the kills."
ALWAYS_ENOUGH = 10
SAME_FAULT = 1800


def find(view: View) -> Iterator[Finding]:
    for log in view.logs("schedd"):
        shadows = view.beside(log, "shadow")
        for group in group_by_gaps(hung_shadows.victims(log, shadows, view.since), SAME_FAULT, attrgetter("killed")):
            # A large pool loses a shadow now and then.
            usual = log.usual_per_hour(SHADOW_HUNG_REAPED, view.frozen_at(log.host, group[0].killed)) or 0
            starts = log[SHADOW_STARTED].count(group[0].killed - NOT_RESPONDING_TIMEOUT, group[0].killed)
            by_size = min(view.thresholds["share_of_starts"] * starts, ALWAYS_ENOUGH)
            fewest = needed(view, log, log[CHILD_HUNG], view.thresholds["shadows"])
            count = int(max(fewest, view.thresholds["factor"] * usual, by_size))
            crowded = (
                last
                for first, last in zip(group, group[count - 1 :], strict=False)
                if last.killed - first.killed <= NOT_RESPONDING_TIMEOUT
            )
            yield _finding(log, shadows, group, next(crowded, None))
        locked_out = log[LOCK_DELAY].between(view.since).where("percent", lambda percent: int(percent) >= LOCKED_OUT)
        yield from _held_up(view, log, locked_out, f"spent {LOCKED_OUT}% or more of their time waiting for ShadowLog")
    for log in view.logs("shadow"):
        slow = log[SLOW_EVENT_LOG].between(view.since).where("seconds", lambda seconds: int(seconds) >= SCAN)
        yield from _held_up(view, log, slow, "waited a minute or more to write to a job's event log")


def _held_up(view: View, log: Log, events: Series, what: str) -> Iterator[Finding]:
    """Shadows that get through in the end are never killed, but say how long they waited."""
    if not events:
        return
    usual = log.usual_per_hour(LOCK_DELAY if log.daemon == "schedd" else SLOW_EVENT_LOG, view.since) or 0
    count = max(view.thresholds["complaints"], view.thresholds["factor"] * usual)
    for span in spans_at_rate(events, count=count, within=SAME_FAULT, through=log.through, quiet=5 * SCAN):
        yield Finding(
            kind=KIND,
            host=log.host,
            subject=subject_of("shadow", log.instance),
            **span.times,
            severity="warning",
            confidence="low",
            summary=f"Shadows reported {plural(span.events.total(), 'time')} that they {what}.",
            layer=Layer.LOAD,
            needs=[mount(log.host)],
            evidence=lines(log, span.events, 2),
            advice=[LOCAL_LOG if log.daemon == "schedd" else LOCAL_EVENT_LOGS],
        )


def _finding(log: Log, shadows: Log | None, group: list[Victim], decisive: Victim | None) -> Finding:
    waves = hung_shadows.waves(group)
    period = hung_shadows.period(waves)
    started, exact = hung_shadows.onset(waves[0])
    first, last = group[0].killed, max(victim.last_seen for victim in group)
    owners = Counter(user_name(victim.owner) for victim in group if victim.owner)
    users = worst(owners)
    missed = shadows[KEEPALIVE_FAILED].between(started, last) if shadows else None
    schedd_deaf = missed is not None and missed.total() >= len(group) / 2

    summary = f"The schedd killed {plural(len(group), 'hung shadow')}"
    if users:
        share = "all" if owners[users[0]] == len(group) else str(owners[users[0]])
        summary += f", {share} for jobs of {users[0]}" if len(group) > 1 else f" for a job of {users[0]}"
    if len(waves) > 1:
        summary += f", in {len(waves)} waves" + (f" {duration(period)} apart" if period else "")
    summary += f". The hang began {'' if exact else 'about '}{duration(first - started)} before the first kill."

    evidence = lines(log, log[CHILD_HUNG].between(first, last))
    if jobs := [f"{victim.job} (pid {victim.pid})" for victim in group if victim.job]:
        more = f" and {len(jobs) - 5} more" if len(jobs) > 5 else ""
        evidence.append(measurement(log.host, first, f"the killed shadows ran jobs {', '.join(jobs[:5])}{more}"))
    if exact:
        stuck = sum(victim.stuck_at is not None for victim in group)
        text = f"{stuck} of them logged the end of the job, which they write to its event log next, and then nothing"
        evidence.append(measurement(log.host, started, text))
    lock_delays = log[LOCK_DELAY].between(started, last)
    evidence += lines(log, log[SHADOW_HUNG_REAPED].between(first, last)) + lines(log, lock_delays)
    if shadows and missed:
        evidence += lines(shadows, missed)

    ruled_out = {"shadow_exception_storm": "the exits with status 4 are the schedd's own kills"}
    if shadows and not schedd_deaf:
        ruled_out["schedd_blocked_on_filesystem"] = "the shadows logged no failure to reach the schedd"
    advice = [f"See where the logs are: `condor_q {quote(user)} -af UserLog Iwd | sort -u`" for user in users[:1]]
    advice += [CHECK_THE_SERVER, LOCAL_EVENT_LOGS] if users else []
    if lock_delays:
        advice.insert(0, LOCAL_LOG)
    if schedd_deaf:
        advice.insert(0, "The shadows could not reach the schedd: first check whether it was the one that stalled.")
    severity: Severity = "info" if decisive is None else "critical" if len(group) >= 100 else "warning"
    patience = (
        1.25 * period
        if period and period > 10 * SCAN
        else SCAN * (1.25 if all(victim.reaped for victim in group) else 2.5)
    )
    return Finding(
        kind=KIND,
        host=log.host,
        subject=subject_of("shadow", log.instance),
        started=started,
        started_within=SCAN if exact else NOT_RESPONDING_TIMEOUT // 6,
        noticed_after=LONGEST_HANG,
        detected=(decisive or group[0]).killed,
        last_seen=last,
        ended=last if log.through - last >= patience else None,
        severity=severity,
        confidence="low" if schedd_deaf else "medium",
        summary=summary,
        layer=Layer.SERVICE,  # above every stall of the schedd
        breaks=[Component(log.host, subject_of("shadow", log.instance))],
        # A schedd that was away for long has missed its shadows' reports, and kills healthy ones.
        needs=[mount(log.host), *([Component(log.host, log.subject)] if schedd_deaf or not exact else [])],
        culprits={"user": users},
        evidence=evidence,
        ruled_out=ruled_out,
        alternatives=["schedd_blocked_on_filesystem"] if schedd_deaf else [],
        advice=advice,
    )


def blind_spots(view: View) -> Mapping[str, str]:
    return {} if view.logs("schedd") else {KIND: "Needs SchedLog, in which the kills come 40 to 60 minutes late."}


RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(
        Runbook(
            kind=KIND,
            title="Shadows hung on a filesystem",
            meaning="A shadow writes its job's events and output to the owner's directory. When that filesystem "
            "stalls, the shadow stops reporting in; an hour later the schedd kills it and the job starts again.",
            signs="'Child pid ... appears hung' in SchedLog, joined to jobs and owners. Shadows that started together "
            "die in waves about 20 minutes apart. The live probe sees the blocked call, and the mount, at once. "
            "Short of a kill: repeated warnings of long waits for the ShadowLog lock or for an event log.",
            look_alikes="The kills count as shadow exceptions. A schedd that was itself stalled, or whose clock "
            "jumped, kills healthy shadows.",
            advice=(
                Advice(CHECK_THE_SERVER),
                Advice(LOCAL_EVENT_LOGS),
                Advice("Set ENABLE_USERLOG_LOCKING = false.", before=(8, 3, 0)),
                Advice("Look for what set it off, such as a batch of very short jobs writing to one log."),
                Advice("Raising SHADOW_NOT_RESPONDING_TIMEOUT only postpones the kills."),
            ),
            do_not="Do not restart the schedd or remove these jobs: it would block on their files too.",
            checked="23.9.6 on real NFS, 25.14.1 on FUSE; messages from 7.2 to 25.14 in the source",
            charts=(
                EventChart("Shadows found hung", CHILD_HUNG.name, "schedd"),
                EventChart("Jobs finished", JOB_ENDED.name, "shadow"),
                AdChart("Shadow exceptions since start", "Scheduler", "JobsExitException"),
            ),
        ),
    ),
    triggers=(CHILD_HUNG, SHADOW_HUNG_REAPED, LOCK_DELAY, SLOW_EVENT_LOG),
    consults=(SHADOW_STARTED, SHADOW_EXIT, JOB_ENDED, KEEPALIVE_FAILED),
    thresholds={"shadows": 3, "factor": 4, "share_of_starts": 0.002, "complaints": 5},
    lookback=NOT_RESPONDING_TIMEOUT + SAME_FAULT // 2,
    every=60,
    blind_spots=blind_spots,
)
