"""Runs text through a stream, with a few signatures of every sort."""

from collections import Counter
from datetime import UTC, datetime

from condor_triage.logs import naming
from condor_triage.logs.scanner import Scanner
from condor_triage.logs.signature import Signature
from condor_triage.logs.stream import LogFile, LogStream

START = int(datetime(2026, 3, 2, 9, tzinfo=UTC).timestamp())
SIGNATURES = (
    Signature("hung", "Child pid ", "Child pid 7 appears hung", r"Child pid (?P<pid>\d+) appears hung(?P<hard>!)?"),
    Signature("hung", "is hung", "Process 7 is hung", r"Process (?P<pid>\d+) is hung"),
    Signature("child", "Child pid ", "Child pid 7"),
    Signature("started", "Started job ", "Started job 1.0", r"Started job (?P<job>\d+\.\d+)", routine=True),
    Signature("held", "on hold: ", "on hold: why", r"on hold: (?P<reason>.*)$", with_job=True),
    Signature("panic", "PANIC -- OUT", "**** PANIC -- OUT OF FILE DESCRIPTORS"),
    Signature("cycle", "Started Negotiation", "Started Negotiation", daemons=("negotiator",)),
)
SCANNER = Scanner(SIGNATURES)


def stream(daemon="schedd", zone=UTC, scanner=SCANNER, **options):
    file = LogFile("pool", "test", "ap1", naming.of_daemon(daemon), "log", "id")
    return LogStream(scanner, file, zone, **{"near": START} | options)


def read(text, daemon="schedd", **options):
    reader = stream(daemon, **options)
    return reader.feed(text.encode() if isinstance(text, str) else text) + reader.finish()


def line(at, message, form="%m/%d/%y %H:%M:%S"):
    return f"{datetime.fromtimestamp(START + at, UTC).strftime(form)} {message}\n"


def rows(batches, name):
    """Counts by (seconds from START, *the fields that are not empty)."""
    found = Counter()
    for events in (batch.events[name] for batch in batches if name in batch.events):
        for row, time in enumerate(events.times):
            fields = ((field, column[row]) for field, column in sorted(events.fields.items()) if column[row])
            found[time - START, *fields] += events.counts[row]
    return found


def samples(batches, name):
    return [sample for batch in batches if name in batch.events for sample in batch.events[name].samples]
