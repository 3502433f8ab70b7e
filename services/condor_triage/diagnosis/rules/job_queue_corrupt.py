"""The schedd's queue log, or the negotiator's accounting log, cannot be read back."""

from collections.abc import Iterator
from dataclasses import replace
from shlex import quote

from condor_triage.diagnosis.causes import Component, Layer, disk
from condor_triage.diagnosis.evidence import lines
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins import deaths, lives
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import Advice, EventChart, Runbook
from condor_triage.diagnosis.signatures.daemons import EXITING, SERVERS, STARTING_UP
from condor_triage.diagnosis.signatures.exits import REAPED, SPAWNED
from condor_triage.diagnosis.spans.events import read_through, spans_of_events
from condor_triage.diagnosis.spans.span import Span
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.timeline.series import Series
from condor_triage.diagnosis.timers import LONGEST_BACKOFF
from condor_triage.diagnosis.view import View
from condor_triage.logs.signature import Signature
from condor_triage.messages.incident import Severity

KIND = "job_queue_corrupt"
_KEEPERS = ("schedd", "negotiator", "collector", "unknown")
_FILES = {"negotiator": "accounting log (Accountantnew.log)", "collector": "log of absent ads"}
_PATHS = {
    "schedd": '"$(condor_config_val JOB_QUEUE_LOG)"',
    "negotiator": '"$(condor_config_val SPOOL)/Accountantnew.log"',
}
CRASH_BEFORE = 600
"""The crash that tore the file can be this much older than the first failure to read it."""
MASTER_DELAY = 30
"""How long we wait for MasterLog to bear the failure out. One that is not being read cannot."""
REPLAY = 1800
"""The longest that a daemon reads its file after it was started."""

BAD_RECORD = Signature(
    "bad_record",
    "WARNING: Encountered corrupt log record ",
    "WARNING: Encountered corrupt log record 15 (byte offset 351)",
    r"corrupt log record \S{1,20} \(byte offset (?P<offset>\d+)\)",
    _KEEPERS,
)
UNREADABLE = tuple(
    Signature("queue_unreadable", anchor, example, daemons=_KEEPERS)
    for anchor, example in (
        (
            "occurred inside closed transaction, recovery failed",
            'ERROR "Error: corrupt log record 15 (byte offset 9) occurred inside closed transaction, recovery failed"',
        ),
        ("failed recovering from corrupt log record", 'ERROR "Error: failed recovering from corrupt log record 15"'),
        (
            " was bad (byte offset ",
            "ERROR: in log /spool/job_queue.log transaction record 15 was bad (byte offset 351)",
        ),
        ("JOB QUEUE DAMAGED", 'ERROR "JOB QUEUE DAMAGED; header ad NEXT_CLUSTER_NUM invalid" at line 2888 in file x'),
        ("Error: bad record with op=", 'ERROR "Error: bad record with op=103 in corrupt logfile" at line 1 in file x'),
    )
)
ISSUES = Signature(
    "queue_issues",
    " has the following issues: ",
    "ClassAdLog /var/lib/condor/spool/job_queue.log has the following issues: Detected unterminated log entry",
    r"ClassAdLog (?P<path>\S{1,300}) has the following issues: Detected unterminated",
    _KEEPERS,
)


def find(view: View) -> Iterator[Finding]:
    for log in view.logs(*_KEEPERS):
        events = log.events(BAD_RECORD, UNREADABLE[0], ISSUES, start=view.since)
        for span in (
            spans_of_events(events, gap=LONGEST_BACKOFF, through=read_through(view, log.host)) if events else ()
        ):
            if _at_a_start(view, log, span) and not _lived_on(view, log, span):
                yield _damage(view, log, span)


def _at_a_start(view: View, log: Log, span: Span[Series]) -> bool:
    """Users can get such words into a SchedLog. The file is read only at a start, which MasterLog or the ad shows."""
    since = span.started - REPLAY
    if (
        (master := view.beside(log, "master"))
        and master[SPAWNED].count(0, span.started)
        and master.through >= span.started
    ):
        names = master[SPAWNED].between(since, span.last_seen + 1).column("program")
        return log.daemon == "unknown" or any(
            lives.subject_of(view, log.host, name) in (log.subject, log.daemon) for name in names
        )
    histories = view.ads(SERVERS.get(log.subject, ""), log.host)
    newest = histories[0].samples[-1] if len(histories) == 1 else None
    return not (newest and newest.heard > span.last_seen and 0 < (newest.daemon_started or 0) < since)


def _lived_on(view: View, log: Log, span: Span[Series]) -> bool:
    """A daemon that really gives up on its file exits, and its master says so."""
    master, fatal = view.beside(log, "master"), log[UNREADABLE[0]].between(span.started, span.last_seen)
    if not (fatal and master and master[SPAWNED].count(0, span.started)):
        return False
    died = any(
        death.seen_by_master and death.time >= span.started
        for death in deaths.deaths(view, log.host)
        if log.daemon == "unknown" or death.subject == log.subject
    )
    master_is_coming = view.timeline.ticking and log.through < fatal.times[0] + MASTER_DELAY
    return not died and (master_is_coming or master.through >= fatal.times[0])


def _damage(view: View, log: Log, span: Span[Series]) -> Finding:
    fatal = log[UNREADABLE[0]].between(span.started, span.last_seen)
    offsets = [offset for offset in span.events.column("offset") if offset]
    where = f"{_FILES.get(log.daemon, 'queue log')} is damaged" + (f" at byte {int(offsets[-1]):,}" if offsets else "")
    # Only a crash tears a write. After an orderly exit, the "end" of the file is damage in the middle of it.
    life = log[STARTING_UP].last_time(span.started - deaths.ROUNDING) or span.started - LONGEST_BACKOFF
    cut_short = "0" in log[EXITING].between(life + 1, span.started).column("status")
    severity: Severity = "info"
    outcome = ", in its last, unfinished write. That write was dropped."
    if fatal:
        severity, outcome = "critical", ", so it cannot start."
        span, _ = deaths.until_back(view, log, span)
    elif cut_short:
        severity, outcome = "warning", ", although it had stopped in order. It dropped all that followed the damage."
    else:
        span = replace(span, ended=span.last_seen)
    own = Component(log.host, log.subject)
    paths = log[ISSUES].between(span.started, span.last_seen + 1).column("path")[:1]
    return Finding(
        kind=KIND,
        host=log.host,
        subject=log.subject,
        started=span.started,
        started_within=CRASH_BEFORE,
        detected=fatal.times[0] if fatal else span.started,
        last_seen=span.last_seen,
        ended=span.ended,
        severity=severity,
        confidence="medium" if severity == "warning" else "high",
        summary=f"The {log.subject}'s {where}{outcome}",
        layer=Layer.LOAD if severity == "info" else Layer.INPUT,  # a torn write is a symptom of the crash
        breaks=[own] if fatal else [],
        needs=[disk(log.host), own],
        culprits={"daemon": [log.subject], "path": paths},
        evidence=[*lines(log, fatal), *lines(log, log.events(BAD_RECORD, ISSUES, start=span.started), 2)],
        advice=_repair(log, paths, int(offsets[-1])) if fatal and offsets and log.subject in _PATHS else [],
    )


def _repair(log: Log, paths: list[str], offset: int) -> list[str]:
    file = quote(paths[0]) if paths else _PATHS[log.subject]
    return [
        f"On {log.host or 'its host'}, stop the restarts with `condor_off -{log.daemon}` (it is down already, so that "
        f"stops no job), and keep a copy: `cp -p {file} {file}.damaged`.",
        f"`tail -c +{offset + 1} {file} | head -3` shows the bad record. Mend or delete that one line (an operation "
        f"number, an id, an attribute and its value), then run `condor_on -{log.daemon}`.",
    ]


RUNBOOK = Runbook(
    kind=KIND,
    title="The job queue log is corrupt",
    meaning="The schedd replays job_queue.log at each start and gives up at a bad record inside a committed "
    "transaction, so it never comes up. Running jobs are lost once their leases expire. The negotiator's accounting "
    "log fails alike.",
    signs="`corrupt log record ... recovery failed`, `transaction record ... was bad` or `JOB QUEUE DAMAGED` as the "
    "daemon starts. Also `Detected unterminated log entry` after an orderly exit: HTCondor takes a block of zeros for "
    "the end of the file, and starts without the rest.",
    look_alikes="A torn last record repairs itself and is only noted. A full SPOOL, if the logs show it, is the cause.",
    advice=(
        Advice(
            "Stop the daemon (`condor_off -schedd`, which evicts the jobs of one that still runs) and copy the file "
            "aside before anything else: it is "
            "`condor_config_val JOB_QUEUE_LOG`, or job_queue.log or Accountantnew.log in SPOOL."
        ),
        Advice(
            "Mend or delete the one bad line (each is an operation number, a job id, an attribute and its value), or "
            "restore a rotated copy, job_queue.log.N. Then `condor_on -schedd`."
        ),
        Advice("As a last resort move the file away: that empties the queue, or resets all user priorities."),
        Advice(
            "Find out why: a full SPOOL, a power cut with CONDOR_FSYNC = false, a failing disk, or two schedds on one "
            "SPOOL."
        ),
    ),
    do_not="Do not delete job_queue.log: every job in the queue would be lost.",
    checked="23.9.6 daemons (schedd and negotiator); wordings from the source of 7.8 to 25.14",
    charts=(EventChart("Failed starts", "queue_unreadable"),),
)

RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(RUNBOOK,),
    triggers=(BAD_RECORD, *UNREADABLE, ISSUES, *REAPED),
    consults=deaths.SIGNATURES,
    lookback=LONGEST_BACKOFF,
    every=60,
    blind_spots=lambda view: {} if view.logs("schedd") else {KIND: "Only the SchedLog shows it."},
)
