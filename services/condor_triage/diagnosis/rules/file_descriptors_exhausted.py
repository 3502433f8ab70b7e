"""A daemon has used up its file descriptors."""

from collections.abc import Iterator
from itertools import accumulate

from condor_triage.diagnosis.causes import Component, Layer
from condor_triage.diagnosis.evidence import lines, plural
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins import deaths, lives
from condor_triage.diagnosis.joins.excerpts import needed
from condor_triage.diagnosis.resource_advice import free_descriptors, supply
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import AdChart, Advice, EventChart, Runbook
from condor_triage.diagnosis.signatures.exits import DESCRIPTOR_PANIC, SERVICES
from condor_triage.diagnosis.signatures.resources import DESCRIPTORS_LOW, NO_DESCRIPTOR, own_failures
from condor_triage.diagnosis.spans.events import read_through, spans_of_events
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.view import View
from condor_triage.logs.signature import Signature

KIND = "file_descriptors_exhausted"
GAP = 900
"""A daemon at its limit fails at least with each of its updates, three of which fit in this."""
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
    subject = lives.writer_of(view, log)
    fewest = needed(view, log, events, view.thresholds["failures"])
    for span in spans_of_events(events, gap=GAP, through=read_through(view, log.host)):
        span, death = deaths.until_back(view, log, span)
        panics = all_panics.between(span.started, span.last_seen)
        running = accumulate(span.events.counts)
        enough = [time for time, total in zip(span.events.times, running, strict=True) if total >= fewest]
        proofs = [*enough[:1], *panics.times[:1], *([death.time] if death else [])]
        if not proofs and subject == log.subject:
            continue
        limits = log[LIMIT].between(0, span.started)
        limit = f" (its limit is {int(limits.column('limit')[-1]):,})" if limits else ""
        outcome = (
            "and died of it" if death or panics else f"and failed {plural(span.events.total(), 'time')} to get one"
        )
        yield Finding(
            kind=KIND,
            host=log.host,
            subject=subject,
            started=span.started,
            detected=min(proofs, default=span.started),
            last_seen=span.last_seen,
            ended=span.ended,
            severity="critical" if death or panics else "warning",
            confidence="high",
            summary=f"The {subject} ran out of file descriptors{limit}, {outcome}.",
            layer=Layer.RESOURCE,
            breaks=[Component(log.host, subject), supply(log.host, subject, "descriptors")],
            culprits={"daemon": [subject]},
            evidence=[
                *lines(log, span.events),
                *lines(log, panics),
                *(death.evidence if death else ()),
                *lines(log, limits.between(limits.times[-1]) if limits else limits),
            ],
            ruled_out={"disk_full": "Exit status 44 here comes with the daemon's own complaint about descriptors."}
            if death
            else {},
            advice=free_descriptors(log.host, subject),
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
    do_not="Do not just raise the limit: a client that leaks connections fills any limit.",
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
    blind_spots=lambda view: {} if view.logs(*SERVICES) else {KIND: "Only the daemon's own log shows it."},
)
