"""A daemon has used up its file descriptors."""

from collections.abc import Iterator
from itertools import accumulate

from condor_triage.diagnosis.evidence import lines, plural
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins import deaths
from condor_triage.diagnosis.joins.blame import caused_by, same_daemon, was_target
from condor_triage.diagnosis.joins.excerpts import needed
from condor_triage.diagnosis.rule import Consequence, Rule
from condor_triage.diagnosis.runbook import AdChart, Advice, EventChart, Runbook
from condor_triage.diagnosis.signatures.exits import DESCRIPTOR_PANIC, SERVICES
from condor_triage.diagnosis.signatures.resources import DESCRIPTORS_LOW, NO_DESCRIPTOR, own_failures
from condor_triage.diagnosis.spans.spells import read_through, spells
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.view import View
from condor_triage.logs.signature import Signature

KIND = "file_descriptors_exhausted"
GAP = 900
SOCKETS = "MonitorSelfRegisteredSocketCount"

LIMIT = Signature(
    "descriptor_limit",
    "Setting maximum file descriptors to ",
    "Setting maximum file descriptors to 20000.",
    r"Setting maximum file descriptors to (?P<limit>\d{1,10})",
    SERVICES,
    lasting=True,
)


def find(view: View) -> Iterator[Finding]:
    for log in view.logs(*SERVICES, "failure_note"):
        if log[DESCRIPTOR_PANIC] or log[DESCRIPTORS_LOW[0]] or log[NO_DESCRIPTOR[0]]:
            yield from _exhausted(view, log)


def _exhausted(view: View, log: Log) -> Iterator[Finding]:
    all_panics = deaths.last_words(view, log, DESCRIPTOR_PANIC)
    events = log[DESCRIPTORS_LOW[0]].between(view.since)
    events.merge(own_failures(log, NO_DESCRIPTOR, view.since))
    events.merge(all_panics)
    subject = log.instance if log.daemon == "failure_note" else log.subject
    fewest = needed(view, log, events, view.thresholds["failures"])
    for spell in spells(events, gap=GAP, through=read_through(view, log.host)):
        spell, death = deaths.until_back(view, log, spell)
        panics = all_panics.between(spell.started, spell.last_seen)
        running = accumulate(spell.events.counts)
        enough = [time for time, total in zip(spell.events.times, running, strict=True) if total >= fewest]
        proofs = [*enough[:1], *panics.times[:1], *([death.time] if death else [])]
        if not proofs and subject == log.subject:
            continue
        limits = log[LIMIT].between(0, spell.started)
        limit = f" (its limit is {int(limits.column('limit')[-1]):,})" if limits else ""
        outcome = (
            "and died of it" if death or panics else f"and failed {plural(spell.events.total(), 'time')} to get one"
        )
        setting = f"{subject.partition('@')[0].upper()}_MAX_FILE_DESCRIPTORS"
        yield Finding(
            kind=KIND,
            host=log.host,
            subject=subject,
            started=spell.started,
            detected=min(proofs, default=spell.started),
            last_seen=spell.last_seen,
            ended=spell.ended,
            severity="critical" if death or panics else "warning",
            confidence="high",
            summary=f"The {subject} ran out of file descriptors{limit}, {outcome}.",
            culprits={"daemon": [subject]},
            evidence=[
                *lines(log, spell.events),
                *lines(log, panics),
                *(death.evidence if death else ()),
                *lines(log, limits.between(limits.times[-1]) if limits else limits),
            ],
            ruled_out={"disk_full": "Exit status 44 here comes with the daemon's own complaint about descriptors."}
            if death
            else {},
            advice=[f"If the load is legitimate, raise {setting} and restart the {subject}."],
        )


RUNBOOK = Runbook(
    kind=KIND,
    title="A daemon is out of file descriptors",
    meaning="The daemon cannot accept connections or open files, so commands fail at once or hang. When it cannot open "
    "its own log it exits with status 44, and the master starts it again.",
    signs="`PANIC -- OUT OF FILE DESCRIPTORS`, or repeated errno 24, `file descriptor safety level exceeded` or, "
    "behind the shared port, `failed to get ancillary data when receiving file descriptor` in the daemon's own log.",
    look_alikes="Exit status 44 alone more often means a full LOG disk. Errno 24 in a job's hold reason is the job's "
    "limit.",
    advice=(
        Advice(
            "Compare `ls /proc/PID/fd | wc -l` with `/proc/PID/limits`. `ss -tnp | grep pid=PID,` shows who holds the "
            "connections: many from one peer are a leak in that client."
        ),
        Advice("If HTCondor does not start as root, raise the hard limit too (LimitNOFILE in its systemd unit)."),
        Advice("A collector needs one descriptor for each daemon that updates it by TCP, and one for each CCB client."),
    ),
    checked="23.9.6 daemons (schedd, collector, shared port); wordings from the source of 7.2 to 25.14",
    charts=(
        EventChart("Connections refused for want of a descriptor", "descriptors_low"),
        AdChart("Sockets of the schedd", "Scheduler", SOCKETS),
    ),
)

RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(RUNBOOK,),
    triggers=(DESCRIPTOR_PANIC, *DESCRIPTORS_LOW, *NO_DESCRIPTOR, "reaped"),
    consults=(LIMIT, *deaths.SIGNATURES),
    thresholds={"failures": 5},
    lookback=2 * GAP,
    consequences=(
        Consequence(KIND, "daemon_crash_loop"),
        Consequence(KIND, "daemon_hung"),
        Consequence(KIND, KIND, "host", lead=0),
        Consequence(KIND, "collector_unreachable", "pool", when=caused_by("collector", "shared_port")),
        Consequence(KIND, "collector_overloaded"),
        Consequence(KIND, "shared_port_saturated", "host", when=was_target),
        Consequence(KIND, "negotiator_stalled", "host", lead=330, when=same_daemon),
        Consequence(
            KIND, "slow_negotiation", "pool", when=caused_by("schedd", "collector", "negotiator", "shared_port")
        ),
        Consequence(KIND, "schedd_blocked_on_filesystem", "host", when=caused_by("schedd", "shared_port")),
        Consequence(KIND, "schedd_overloaded"),
        Consequence(KIND, "shadow_exception_storm", "host", when=caused_by("schedd", "shared_port", "startd")),
        Consequence(KIND, "auth_failure_storm"),
        Consequence(KIND, "execute_nodes_lost", "pool", lag=900, when=caused_by("collector", "shared_port")),
        Consequence(KIND, "ccb_failures", "pool", when=caused_by("collector", "shared_port")),
    ),
    blind_spots=lambda view: {} if view.logs(*SERVICES) else {KIND: "Only the daemon's own log shows it."},
)
