"""The schedd's queue log, or the negotiator's accounting log, cannot be read back."""

from collections.abc import Iterator
from dataclasses import replace

from condor_triage.diagnosis.evidence import lines
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins import deaths
from condor_triage.diagnosis.joins.blame import harmful
from condor_triage.diagnosis.rule import Consequence, Rule
from condor_triage.diagnosis.runbook import Advice, EventChart, Runbook
from condor_triage.diagnosis.signatures.daemons import EXITING, STARTING_UP
from condor_triage.diagnosis.spans.episodes import Episode
from condor_triage.diagnosis.spans.spells import read_through, spells
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.view import View
from condor_triage.logs.signature import Signature
from condor_triage.messages.incident import Severity

KIND = "job_queue_corrupt"
_KEEPERS = ("schedd", "negotiator", "collector", "unknown")
_FILES = {"negotiator": "accounting log (Accountantnew.log)", "collector": "log of absent ads"}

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
        for spell in spells(events, gap=deaths.LONGEST_BACKOFF, through=read_through(view, log.host)) if events else ():
            yield _damage(view, log, spell)


def _damage(view: View, log: Log, spell: Episode) -> Finding:
    fatal = log[UNREADABLE[0]].between(spell.started, spell.last_seen)
    offsets = [offset for offset in spell.events.column("offset") if offset]
    where = f"{_FILES.get(log.daemon, 'queue log')} is damaged" + (f" at byte {int(offsets[-1]):,}" if offsets else "")
    # Only a crash tears a write. After an orderly exit, the "end" of the file is damage in the middle of it.
    life = log[STARTING_UP].last_time(spell.started - 2) or spell.started - deaths.LONGEST_BACKOFF
    cut_short = "0" in log[EXITING].between(life + 1, spell.started).column("status")
    severity: Severity = "info"
    outcome = ", in its last, unfinished write. That write was dropped."
    if fatal:
        severity, outcome = "critical", ", so it cannot start."
        spell, _ = deaths.until_back(view, log, spell)
    elif cut_short:
        severity, outcome = "warning", ", although it had stopped in order. It dropped all that followed the damage."
    else:
        spell = replace(spell, ended=spell.last_seen)
    return Finding(
        kind=KIND,
        host=log.host,
        subject=log.subject,
        started=spell.started,
        detected=fatal.times[0] if fatal else spell.started,
        last_seen=spell.last_seen,
        ended=spell.ended,
        severity=severity,
        confidence="medium" if severity == "warning" else "high",
        summary=f"The {log.subject}'s {where}{outcome}",
        culprits={
            "daemon": [log.subject],
            "path": log[ISSUES].between(spell.started, spell.last_seen + 1).column("path")[:1],
        },
        evidence=[*lines(log, fatal), *lines(log, log.events(BAD_RECORD, ISSUES, start=spell.started), 2)],
        advice=[f"`tail -c +{int(offsets[-1]) + 1} FILE | head -3` shows the bad record."] if fatal and offsets else [],
    )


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
            "Stop the daemon (`condor_off -schedd`) and copy the file aside before anything else: it is "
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
    checked="23.9.6 daemons (schedd and negotiator); wordings from the source of 7.8 to 25.14",
    charts=(EventChart("Failed starts", "queue_unreadable"),),
)

RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(RUNBOOK,),
    triggers=(BAD_RECORD, *UNREADABLE, ISSUES),
    consults=deaths.SIGNATURES,
    lookback=deaths.LONGEST_BACKOFF,
    every=120,
    consequences=(
        Consequence(KIND, "daemon_crash_loop", lead=600, when=harmful),
        *(
            Consequence(kind, KIND, when=lambda _, torn: torn.severity == "info")
            for kind in ("daemon_crash_loop", "daemon_hung")
        ),
        Consequence(KIND, "negotiator_stalled", lead=600, when=harmful),
        Consequence(KIND, "schedd_blocked_on_filesystem", lead=600, when=harmful),
    ),
    blind_spots=lambda view: {} if view.logs("schedd") else {KIND: "Only the SchedLog shows it."},
)
