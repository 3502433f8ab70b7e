"""A host's clock is stepped, or the host is paused."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from operator import attrgetter

from condor_triage.diagnosis.causes import ALL_NODES, Layer, whole_host
from condor_triage.diagnosis.evidence import attributes, duration, line_at, measurement, plural
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins.pauses import TOGETHER, host_paused, like_daylight_saving
from condor_triage.diagnosis.merging import gravest, spanning
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import Advice, EventChart, Runbook
from condor_triage.diagnosis.signatures.daemons import JUMP, SERVERS, STARTING_UP
from condor_triage.diagnosis.signatures.exits import SERVICES
from condor_triage.diagnosis.spans.events import QUIET, read_through
from condor_triage.diagnosis.spans.span import group_by_gaps
from condor_triage.diagnosis.timeline.ad_history import AdHistory, AdSample
from condor_triage.diagnosis.timeline.baseline import HOUR
from condor_triage.diagnosis.timeline.pool import CLOCK_SET
from condor_triage.diagnosis.timers import AD_DELAY, CLASSAD_LIFETIME, UPDATE_INTERVAL
from condor_triage.diagnosis.view import View
from condor_triage.messages.incident import Evidence
from condor_triage.messages.log_batch import LINE, STEPPED_BACK

KIND = "clock_jump"
SAME_MOMENT = 60
"""Masters compare their clocks with their timers at least this often."""
TIMERS_FIRE_WITHIN = 120
"""How soon after a step its harm begins: overdue timers fire at once, and a master scans its children every minute."""
MAX_READINGS = 40
NOTED, INFERRED, SEEN, REPORTED = range(4)
"""How well a step is proved: by one log, by what is missing, by two witnesses, or by the master's word."""


@dataclass(frozen=True)
class Step:
    host: str
    before: int
    after: int
    """What the clock read on either side."""
    proof: int
    evidence: list[Evidence]

    @property
    def earlier(self) -> int:
        return min(self.before, self.after)

    @property
    def later(self) -> int:
        return max(self.before, self.after)


def find(view: View) -> Iterator[Finding]:
    by_host: dict[str, list[Step]] = defaultdict(list)
    for step in (*_reported(view), *_stamps_fall(view), *_time_missing(view), *_in_ads(view), *_measured(view)):
        by_host[step.host].append(step)
    jumps = [
        _jump(view, group)
        for _, steps in sorted(by_host.items())
        for group in group_by_gaps(steps, AD_DELAY, attrgetter("earlier"), attrgetter("later"))
    ]
    return _stepped_together(jumps)


def _measured(view: View) -> Iterator[Step]:
    for clock in view.timeline.clocks.values():
        for time, moved in clock.steps if clock.host else ():
            if time >= view.since:
                text = f"The clock of its shipper moved {moved:+,} s against the monitor's."
                yield Step(clock.host, time - moved, time, SEEN, [measurement(clock.host, time, text)])


def _reported(view: View) -> Iterator[Step]:
    for log in view.logs("master", "unknown"):
        for time, _, row in log[JUMP].between(view.since).rows():
            yield Step(log.host, time - int(row["seconds"]), time, REPORTED, line_at(log, log[JUMP], time))


def _stamps_fall(view: View) -> Iterator[Step]:
    """Shadows write out of order when they are held up, and pasted logs have seams, so two logs must agree."""
    falls = [
        (log, time, int(row["seconds"]))
        for log in view.logs()
        if log[STEPPED_BACK]
        for time, _, row in log[STEPPED_BACK].between(view.since).rows()
        if int(row["seconds"]) >= view.thresholds["seconds_back"]
    ]
    for log, time, seconds in falls:
        if log.daemon in SERVICES:
            agreed = any(
                other is not log and other.host == log.host and abs(at - time) <= AD_DELAY for other, at, _ in falls
            )
            an_hour = HOUR - AD_DELAY <= seconds <= HOUR  # as in autumn, in a log that is read in the wrong time zone
            evidence = line_at(log, log[STEPPED_BACK], time)
            yield Step(log.host, time + seconds, time, SEEN if agreed and not an_hour else NOTED, evidence)


def _time_missing(view: View) -> Iterator[Step]:
    """The negotiator logs on a timer, so it is the one daemon whose silence means something."""
    for log in view.logs("negotiator"):
        for begin, end in log.silences(int(view.thresholds["seconds_forward"]), view.since):
            before = log[LINE].between(begin - HOUR, begin).times
            usual = max((new - old for old, new in pairwise(before)), default=UPDATE_INTERVAL)
            if end and end - begin > 2 * usual + QUIET and host_paused(view, log, begin, end):
                text = f"Every log of the host skips the same {duration(end - begin)}."
                evidence = [measurement(log.host, end, text), *line_at(log, log[LINE], begin)]
                yield Step(
                    log.host, begin, end, NOTED if like_daylight_saving(begin, end, TOGETHER) else INFERRED, evidence
                )


def _in_ads(view: View) -> Iterator[Step]:
    least = view.thresholds["seconds_forward"] / 2
    for ads in view.ads("Collector"):
        yield from _collector_against_polls(view, ads, least)
    for ad_type in ("Scheduler", "Negotiator"):
        for ads in view.ads(ad_type):
            yield from _sender_against_collector(view, ads, least)


def _collector_against_polls(view: View, ads: AdHistory, least: float) -> Iterator[Step]:
    """An ad was heard after the poll that lacked it and before the one that had it, which bounds the clock's offset."""
    served = sorted((ad for ad in ads.between(view.since - AD_DELAY) if not ad.direct), key=lambda ad: ad.first_served)
    bounds = [(ad.heard - ad.first_served, ad.heard - before.last_served, ad) for before, ad in pairwise(served)]
    for (old_low, old_high, _), (low, high, ad) in pairwise(bounds):
        if low <= high and old_low <= old_high and max(low - old_high, old_low - high) >= least:
            moved = low - old_low
            text = f"The collector's clock moved {moved:+,} s against the times of the polls."
            yield Step(ads.host, ad.heard - moved, ad.heard, INFERRED, [measurement(ads.host, ad.heard, text, ad.path)])


def _sender_against_collector(view: View, ads: AdHistory, least: float) -> Iterator[Step]:
    """One late ad was only held up on its way, so the new offset must hold for two."""
    since = view.since - AD_DELAY
    distinct = [offset for offset in set(ads.each(_offset, since)) if offset is not None]
    if not distinct or max(distinct) - min(distinct) < least:
        return
    offsets = [(offset, ad) for ad in ads.between(since) if (offset := _offset(ad)) is not None]
    for (first, _), (old, _), (new, ad), (held, _) in zip(offsets, offsets[1:], offsets[2:], offsets[3:], strict=False):
        if abs(new - old) >= least and abs(held - new) + abs(old - first) < least / 4:
            evidence = attributes(ads, ad, "MyCurrentTime", "LastHeardFrom")
            yield Step(ads.host, ad.heard + old, ad.heard + new, SEEN, evidence)


def _offset(ad: AdSample) -> int | None:
    return int(own) - ad.heard if not ad.direct and (own := ad.number("MyCurrentTime")) else None


def _jump(view: View, group: list[Step]) -> Finding:
    proof = max(step.proof for step in group)
    best = [step for step in group if step.proof == proof]
    forward, back = (
        [step.after - step.before for step in best if (step.after > step.before) == up] for up in (True, False)
    )
    moves = [
        f"{duration(abs(max(sizes, key=abs)))} {way}" for sizes, way in ((forward, "forward"), (back, "back")) if sizes
    ]
    summary = f"The clock jumped about {' and '.join(moves)}."
    if proof == REPORTED:
        summary += " The master restarted all daemons because of it."
    elif proof == NOTED:
        summary = (
            f"Log stamps jump {' and '.join(moves)}: the clock was set, the time zone is wrong, or the log has a seam."
        )
    # Time goes on from where the last step put it, and a step back is the last if there are both.
    settled = max([step.after for step in best if step.after < step.before] or [step.after for step in best])
    readings = sorted({time for step in group for time in (step.before, step.after)})
    host = group[0].host
    now = max([read_through(view, host), *(ads.samples[-1].heard for ads in view.ads("Collector"))])
    expires_leases = max(forward, default=0) >= CLASSAD_LIFETIME and bool(view.logs("schedd", "collector", host=host))
    return Finding(
        kind=KIND,
        host=host,
        subject="clock",
        started=readings[0],
        detected=min(step.after for step in best),
        last_seen=readings[-1],
        ended=settled if now >= settled + QUIET else None,
        severity="info" if proof == NOTED else "critical" if proof == REPORTED else "warning",
        confidence="low" if proof == NOTED else "medium" if proof == INFERRED else "high",
        summary=summary,
        culprits={"node": [host]},
        evidence=[item for step in sorted(group, key=lambda step: -step.proof) for item in step.evidence],
        alternatives=["daemon_hung"] if proof == INFERRED and not back else [],
        layer=Layer.CLOCK,
        breaks=[] if proof == NOTED else [whole_host(host), *([ALL_NODES] if expires_leases else [])],
        instants=readings[:MAX_READINGS],
        started_within=TIMERS_FIRE_WITHIN,
    )


def _stepped_together(jumps: list[Finding]) -> Iterator[Finding]:
    """Clocks that step at one moment have one cause, such as their time server or hypervisor."""
    yield from (jump for jump in jumps if not jump.breaks)
    for first, *others in group_by_gaps((jump for jump in jumps if jump.breaks), SAME_MOMENT, attrgetter("detected")):
        group = [first, *others]
        also = f" So did the clock of {plural(len(others), 'other host')}." if others else ""
        yield replace(
            spanning(first, group),
            summary=first.summary + also,
            severity=gravest(group),
            breaks=[part for jump in group for part in jump.breaks],
            instants=sorted({instant for jump in group for instant in jump.instants})[:MAX_READINGS],
            culprits={"node": [jump.host for jump in group]},
            evidence=[item for jump in group for item in jump.evidence],
        )


def blind_spots(view: View) -> Mapping[str, str]:
    if view.logs("negotiator") or view.ads("Scheduler"):
        return {}
    return {KIND: "A step forward of under 20 min shows only in ads, or in a central manager's logs."}


RUNBOOK = Runbook(
    kind=KIND,
    title="The clock jumped",
    meaning="HTCondor's timers follow the wall clock. After a step forward, leases, ads and keep-alives expire at "
    "once, and the master kills healthy daemons as hung. After a step back, timers wait that much longer. Beyond "
    "MAX_TIME_SKIP (20 min) the master restarts everything.",
    signs="The master's `system clock jumped`; stamps that fall back in two logs of a host; the same minutes missing "
    "from all logs of a central manager; or a change in MyCurrentTime minus LastHeardFrom.",
    look_alikes="A paused or migrated virtual machine looks like a step forward. So does a stalled mount under "
    "LOG, unless the host probe runs. Daylight saving moves only the stamps, and is no incident. A clock that has "
    "always been wrong is corrected for, and `check` names it.",
    advice=(
        Advice("Run `chronyc tracking` or `timedatectl`, and `journalctl | grep -i 'clock\\|time has been'`."),
        Advice(
            "Let NTP step the clock only at boot (`makestep 1 3`), start HTCondor after time-sync.target, and turn off "
            "a hypervisor's own time synchronisation."
        ),
        Advice(
            "After a step back, timers wait the difference out. `condor_restart -peaceful` renews them once running "
            "jobs have ended; without `-peaceful` it evicts the jobs on an execute node."
        ),
    ),
    do_not="Do not set the clock back by hand: that is a second jump.",
    checked="23.9.6 daemons under faketime; wordings from the source of 7.2 to 25.14",
    charts=(EventChart("Daemon exits", "reaped", "master"),),
)

RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(RUNBOOK,),
    triggers=(JUMP, CLOCK_SET, STEPPED_BACK, "cycle_started", "Scheduler", "Collector"),
    consults=(STARTING_UP,),
    attributes=dict.fromkeys(SERVERS.values(), ()),
    thresholds={"seconds_back": 20, "seconds_forward": 120},
    lookback=1800,
    every=120,
    blind_spots=blind_spots,
)
