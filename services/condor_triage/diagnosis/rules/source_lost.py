"""A shipper or the ad collector is no longer heard, so the monitor is partly blind."""

from collections.abc import Iterator
from dataclasses import replace

from condor_triage.diagnosis.evidence import duration, measurement
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.rule import Consequence, Rule
from condor_triage.diagnosis.runbook import Advice, Runbook
from condor_triage.diagnosis.timeline.pool import Source
from condor_triage.diagnosis.view import View

KIND = "source_lost"
AD_COLLECTOR = "ad collector"
MISSED_INTERVALS = 3
TOGETHER = 30


def find(view: View) -> Iterator[Finding]:
    timeline = view.timeline
    if not timeline.ticking:
        return
    sources = _sources(view)
    known = set()
    for old in view.previous:
        source = sources.get(_identity(old.host, old.subject))
        known.add((old.host, old.subject, old.started))
        if old.ended is None and (source is None or source.heard > old.started):
            ended = max(source.heard if source else timeline.now, old.detected)
            yield replace(old, ended=ended, last_seen=ended)
        else:
            yield old
    for (_, subject), source in sources.items():
        patience = max(int(view.thresholds["seconds"]), MISSED_INTERVALS * source.interval)
        # While no ticks came, the bus or the correlator was down; senders then need time to come back.
        due = max(source.heard, timeline.resumed) + patience
        if timeline.now >= due and (source.host, subject, source.heard) not in known:
            yield _lost(view, source, subject, patience, due)


def _identity(host: str, subject: str) -> tuple[str, str]:
    """One ad collector is as good as another, and in a container it has a new host name at each start."""
    return ("" if subject == AD_COLLECTOR else host, subject)


def _sources(view: View) -> dict[tuple[str, str], Source]:
    touched: dict[str, int] = {}
    for log in view.logs():
        touched[log.host] = max(touched.get(log.host, 0), min(log.touched, view.timeline.now))
    sources: dict[tuple[str, str], Source] = {}
    for source in sorted(view.timeline.sources.values(), key=lambda source: (source.heard, source.name)):
        role = source.name.partition("@")[0]
        if role == "collector":
            role = AD_COLLECTOR
        elif touched.get(source.host, 0) > source.heard:  # one that is catching up sends batches before heartbeats
            source = replace(source, heard=touched[source.host])
        sources[_identity(source.host, role)] = source
    return sources


def _lost(view: View, source: Source, subject: str, patience: int, due: int) -> Finding:
    leaves = subject != AD_COLLECTOR and view.is_execute_node(source.host)
    blind = "the pool's ads are not being read" if subject == AD_COLLECTOR else "its logs are not being read"
    if leaves:
        due = source.heard + patience
        summary = f"The execute node {source.host} has left: its {subject} is no longer heard."
    elif source.stopping:
        summary = f"The {subject} on {source.host} was stopped, so {blind}."
    else:
        summary = f"The {subject} on {source.host} has fallen silent, so {blind} and faults may go unseen."
    text = f"Nothing from {source.name} for {duration(due - source.heard)}; it reports every {source.interval} s."
    return Finding(
        kind=KIND,
        host=source.host,
        subject=subject,
        started=source.heard,
        detected=due,
        last_seen=due,
        ended=due if leaves else None,
        severity="info" if leaves or source.stopping else "warning",
        confidence="high",
        summary=summary,
        culprits={"node": [source.host]},
        evidence=[measurement(source.host, due, text)],
    )


def _lost_together(first: Finding, other: Finding) -> bool:
    """Sources that fall silent at once have lost their way to the bus. One that stays away is a fault of its own."""
    alike = first.severity == other.severity == "warning"
    return alike and other.started - first.started <= TOGETHER and (first.ended is None or other.ended is not None)


RUNBOOK = Runbook(
    kind=KIND,
    title="A source of the monitor is lost",
    meaning="A shipper or the ad collector has stopped reporting. HTCondor may be well, but the monitor cannot tell: "
    "silence from that source counts as unknown, never as healthy.",
    signs="No heartbeat, log batch or poll for 90 s and three of the source's own intervals. Time in which the bus or "
    "the correlator was down does not count.",
    look_alikes="A host that is down, or cut off from Kafka, looks the same. A source that was told to stop, and an "
    "execute node that leaves, are only `info`.",
    advice=(
        Advice(
            "See whether the host is up, and whether its `condor-triage` service runs; then read that service's log."
        ),
        Advice("Run `condor-triage check` there, with the service's settings: it tests the way to the bus."),
        Advice("If the host is retired, run `condor-triage forget HOST`."),
    ),
    checked="the monitor's own services; it does not depend on HTCondor's version",
)

RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(RUNBOOK,),
    thresholds={"seconds": 90},
    every=10,
    consequences=(Consequence(KIND, KIND, "pool", lead=0, lag=86400, when=_lost_together),),
)
