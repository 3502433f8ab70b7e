"""One of the monitor's own sources is no longer heard or shows nothing, so the monitor is partly blind."""

from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter
from shlex import quote

from condor_triage.diagnosis import sources
from condor_triage.diagnosis.causes import ANY, Component, Layer, disk, mount
from condor_triage.diagnosis.evidence import duration, measurement
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins import lives
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import Advice, Runbook
from condor_triage.diagnosis.signatures.daemons import SERVERS
from condor_triage.diagnosis.sources import AD_COLLECTOR, SourceProblem
from condor_triage.diagnosis.spans.span import group_by_gaps
from condor_triage.diagnosis.timeline.pool import Source
from condor_triage.diagnosis.timers import AD_DELAY
from condor_triage.diagnosis.view import View
from condor_triage.messages.observations import SPOOL_REFUSES, STALLED

KIND = "source_lost"
LOGS = "logs"
TOGETHER = 30
"""Sources that lose the bus at one moment were last heard this far apart."""
WAY_TO_BUS = Component(ANY, "monitor:bus")
NEEDED_TO_READ = {STALLED: mount, SPOOL_REFUSES: disk}


def find(view: View) -> list[Finding]:
    if not view.timeline.ticking:
        return []
    current = sources.current_sources(view)
    silent = _silent(view, current, [old for old in view.previous if old.subject != LOGS])
    blind = _blind(view, current, [old for old in view.previous if old.subject == LOGS])
    return [*_lost_together(list(silent), view.timeline.now), *blind]


def _silent(view: View, current: dict[tuple[str, str], Source], previous: list[Finding]) -> Iterator[Finding]:
    timeline = view.timeline
    for old in previous:
        source = current.get(sources.identity(old.host, old.subject))
        back = old.ended is None and (source is None or source.heard > old.started)
        yield _ended(old, source.heard if source else timeline.now) if back else old
    known = {(old.host, old.subject, old.started) for old in previous}
    for (_, role), source in current.items():
        patience = sources.patience_with(source, view.thresholds["seconds"])
        # While no ticks came, the bus or the correlator was down; senders then need time to come back.
        due = max(source.heard, timeline.resumed) + patience
        if timeline.now >= due and (source.host, role, source.heard) not in known:
            yield _lost(view, source, role, patience, due)


def _ended(old: Finding, time: int) -> Finding:
    return replace(old, ended=max(time, old.detected), last_seen=max(time, old.detected))


def _lost(view: View, source: Source, role: str, patience: int, due: int) -> Finding:
    leaves = role != AD_COLLECTOR and view.is_execute_node(source.host)
    blind = "the pool's ads are not being read" if role == AD_COLLECTOR else "its logs are not being read"
    if leaves:
        due = source.heard + patience
        summary = f"The execute node {source.host} has left: its {role} is no longer heard."
    elif source.stopping:
        summary = f"The {role} on {source.host} was stopped, so {blind}."
    else:
        summary = f"The {role} on {source.host} has fallen silent, so {blind} and faults may go unseen."
    text = f"Nothing from {source.name} for {duration(due - source.heard)}; it reports every {source.interval} s."
    return Finding(
        kind=KIND,
        host=source.host,
        subject=role,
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


def _lost_together(found: list[Finding], now: int) -> Iterator[Finding]:
    """Sources that fall silent at once have lost their way to the bus. One that stays away is a fault of its own."""
    yield from (finding for finding in found if finding.severity == "info")
    warnings = sorted((finding for finding in found if finding.severity != "info"), key=attrgetter("host", "subject"))
    for first, *others in group_by_gaps(warnings, TOGETHER, attrgetter("started")):
        yield replace(
            first, layer=Layer.MONITOR_LINK, breaks=[WAY_TO_BUS], needs=[Component(first.host, "monitor:source")]
        )
        for other in others:
            stays_away = other.ended is None and now > first.until + sources.PATIENCE
            shared = [] if stays_away else [WAY_TO_BUS]
            yield replace(other, layer=Layer.MONITOR, needs=[*shared, Component(other.host, "monitor:source")])


def _blind(view: View, current: dict[tuple[str, str], Source], previous: list[Finding]) -> Iterator[Finding]:
    found = {source.host: finding for source in current.values() if (finding := _without_logs(view, source))}
    for old in previous:
        if old.ended is not None:
            yield old
        elif new := found.pop(old.host, None):
            same = (new.severity, new.advice) == (old.severity, old.advice)
            yield replace(old, last_seen=new.last_seen, needs=new.needs) if same else replace(new, started=old.started)
        else:
            yield _ended(old, view.timeline.now)
    yield from (new for new in found.values() if new.detected <= view.timeline.now)


def _without_logs(view: View, source: Source) -> Finding | None:
    if problem := sources.unreadable_logs(view, source):
        step = f"Run `condor-triage check` on {source.host} as the service's user: it says what to mend."
        due = max(problem.since, view.timeline.resumed) + sources.patience_with(source, view.thresholds["seconds"])
        finding = _about_logs(source, problem, due, step, harmless=view.is_execute_node(source.host))
        reasons = {reason.partition(":")[0] for reason in source.unreadable.values()}
        needs = [part(source.host) for reason, part in NEEDED_TO_READ.items() if reason in reasons]
        # Seen anew each time, so that it is told alone if it outlasts its cause.
        return replace(finding, needs=needs, last_seen=max(due, view.timeline.now)) if needs else finding
    if problem := sources.ended_logs(view, source):
        # Stamps in another zone look old too, until new lines show their offset.
        due = max(log.grew for log in view.logs(host=source.host)) + AD_DELAY
        ordered = any(stop.back is None for name in SERVERS for stop in lives.stops(view, source.host, name))
        step = (
            f"See whether HTCondor runs on {source.host} (`condor_status -master {quote(source.host)}`), and whether "
            "`condor_config_val LOG` there names the directory that the shipper reads."
        )
        finding = _about_logs(source, problem, max(due, problem.since + sources.LONGEST_IDLE), step, harmless=ordered)
        needs = [Component(source.host, name) for name in SERVERS if name in source.daemons]
        return replace(finding, needs=needs, started_within=AD_DELAY)
    return None


def _about_logs(source: Source, problem: SourceProblem, due: int, step: str, harmless: bool) -> Finding:
    text = f"The shipper on {source.host} {problem.text}"
    return Finding(
        kind=KIND,
        host=source.host,
        subject=LOGS,
        started=problem.since,
        detected=due,
        last_seen=due,
        ended=None,
        severity="info" if harmless else "warning",
        confidence="high",
        summary=f"{text}, so faults there may go unseen.",
        layer=Layer.MONITOR,
        culprits={"node": [source.host], "path": sorted(source.unreadable)},
        evidence=[measurement(source.host, due, f"{text}.")],
        advice=[step],
    )


RUNBOOK = Runbook(
    kind=KIND,
    title="A source of the monitor is lost",
    meaning="A shipper, a log agent (Fluent Bit or Fluentd) or the ad collector has stopped reporting, or a shipper "
    "has nothing to read. HTCondor may be well, but the monitor cannot tell: that counts as unknown, never as healthy.",
    signs="No heartbeat, log batch or poll for 90 s and three of the source's own intervals; logs that cannot be read "
    "for as long; or no line for an hour in any log of an access point or central manager. Time in which the bus or "
    "the correlator was down does not count.",
    look_alikes="A host that is down, or cut off from Kafka, looks the same. A source or daemons that were told to "
    "stop, and an execute node that leaves, are only `info`.",
    advice=(
        Advice(
            "See whether the host is up, and whether its `condor-triage` service or log agent runs; then read that "
            "service's log."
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
    consults=lives.SIGNATURES,
    thresholds={"seconds": sources.PATIENCE},
    every=10,
)
