"""A host's clock is stepped, or the host is paused."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

from condor_triage.diagnosis.evidence import attributes, duration, lines, measurement
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins.pauses import host_paused, like_daylight_saving
from condor_triage.diagnosis.rule import Consequence, Rule
from condor_triage.diagnosis.runbook import Advice, EventChart, Runbook
from condor_triage.diagnosis.signatures.daemons import JUMP, STARTING_UP
from condor_triage.diagnosis.signatures.exits import SERVICES
from condor_triage.diagnosis.spans.spells import QUIET, read_through
from condor_triage.diagnosis.timeline.ad_history import AdHistory
from condor_triage.diagnosis.view import View, same_host
from condor_triage.messages.incident import Evidence
from condor_triage.messages.log_batch import LINE, STEPPED_BACK

KIND = "clock_jump"
NEAR = 330
SERVERS_ADS = ("Collector", "Negotiator", "Scheduler")
NOTED, INFERRED, SEEN, REPORTED = range(4)


@dataclass(frozen=True)
class Step:
    host: str
    before: int
    after: int
    """What the clock read on either side."""
    proof: int
    evidence: list[Evidence]


def find(view: View) -> Iterator[Finding]:
    by_host: dict[str, list[Step]] = defaultdict(list)
    for step in (*_reported(view), *_stamps_fall(view), *_time_missing(view), *_in_ads(view)):
        by_host[step.host].append(step)
    for steps in by_host.values():
        group: list[Step] = []
        for step in sorted(steps, key=lambda step: (min(step.before, step.after), -step.proof, step.after)):
            if group and min(step.before, step.after) > max(max(old.before, old.after) for old in group) + NEAR:
                yield _jump(view, group)
                group = []
            group.append(step)
        yield _jump(view, group)


def _reported(view: View) -> Iterator[Step]:
    for log in view.logs("master", "unknown"):
        for time, _, row in log[JUMP].between(view.since).rows():
            yield Step(log.host, time - int(row["seconds"]), time, REPORTED, lines(log, log[JUMP].between(time, time)))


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
                other is not log and other.host == log.host and abs(at - time) <= NEAR for other, at, _ in falls
            )
            an_hour = 3600 - NEAR <= seconds <= 3600  # as in autumn, in a log that is read in the wrong time zone
            evidence = lines(log, log[STEPPED_BACK].between(time, time))
            yield Step(log.host, time + seconds, time, SEEN if agreed and not an_hour else NOTED, evidence)


def _time_missing(view: View) -> Iterator[Step]:
    """The negotiator logs on a timer, so it is the one daemon whose silence means something."""
    for log in view.logs("negotiator"):
        for begin, end in log.silences(int(view.thresholds["seconds_forward"]), view.since):
            before = log[LINE].between(begin - 3600, begin).times
            usual = max((new - old for old, new in pairwise(before)), default=300)
            if end and end - begin > 2 * usual + QUIET and host_paused(view, log, begin, end):
                text = f"Every log of the host skips the same {duration(end - begin)}."
                evidence = [measurement(log.host, end, text), *lines(log, log[LINE].between(begin, begin))]
                yield Step(log.host, begin, end, NOTED if like_daylight_saving(begin, end, 65) else INFERRED, evidence)


def _in_ads(view: View) -> Iterator[Step]:
    least = view.thresholds["seconds_forward"] / 2
    for ads in view.ads("Collector"):
        yield from _collector_against_polls(view, ads, least)
    for ad_type in ("Scheduler", "Negotiator"):
        for ads in view.ads(ad_type):
            yield from _sender_against_collector(view, ads, least)


def _collector_against_polls(view: View, ads: AdHistory, least: float) -> Iterator[Step]:
    """An ad was heard after the poll that lacked it and before the one that had it, which bounds the clock's offset."""
    served = sorted((ad for ad in ads.between(view.since - NEAR) if not ad.direct), key=lambda ad: ad.first_served)
    bounds = [(ad.heard - ad.first_served, ad.heard - before.last_served, ad) for before, ad in pairwise(served)]
    for (old_low, old_high, _), (low, high, ad) in pairwise(bounds):
        if low <= high and old_low <= old_high and max(low - old_high, old_low - high) >= least:
            moved = low - old_low
            text = f"The collector's clock moved {moved:+,} s against the times of the polls."
            yield Step(ads.host, ad.heard - moved, ad.heard, INFERRED, [measurement(ads.host, ad.heard, text, ad.path)])


def _sender_against_collector(view: View, ads: AdHistory, least: float) -> Iterator[Step]:
    """One late ad was only held up on its way, so the new offset must hold for two."""
    offsets = [
        (int(own) - ad.heard, ad)
        for ad in ads.between(view.since - NEAR)
        if not ad.direct and (own := ad.number("MyCurrentTime"))
    ]
    for (first, _), (old, _), (new, ad), (held, _) in zip(offsets, offsets[1:], offsets[2:], offsets[3:], strict=False):
        if abs(new - old) >= least and abs(held - new) + abs(old - first) < least / 4:
            evidence = attributes(ads, ad, "MyCurrentTime", "LastHeardFrom")
            yield Step(ads.host, ad.heard + old, ad.heard + new, SEEN, evidence)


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
        facts={
            "readings": " ".join(map(str, readings[:20] + readings[20:][-20:])),
            "role": "execute" if _only_executes(view, host) else "",
        },
    )


def _only_executes(view: View, host: str) -> bool:
    return view.is_execute_node(host) and not any(view.ads(kind, host) for kind in SERVERS_ADS)


def _at_the_step(jump: Finding, effect: Finding) -> bool:
    """The time between the two readings may also hold faults of its own."""
    readings = map(int, jump.facts.get("readings", str(jump.started)).split())
    moments = (effect.started, effect.detected)
    return jump.severity != "info" and any(abs(moment - reading) <= NEAR for reading in readings for moment in moments)


def _felt_by_the_pool(jump: Finding, effect: Finding) -> bool:
    """An execute node's clock upsets nothing else. Clocks that step together have one cause, wherever they are."""
    reaches = jump.facts.get("role") != "execute" or effect.kind == KIND
    concerned = effect.culprits.get("node") or [effect.host]
    return _at_the_step(jump, effect) and (reaches or all(node and same_host(node, jump.host) for node in concerned))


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
    look_alikes="A paused or migrated virtual machine looks like a step forward. Daylight saving moves only the "
    "stamps, and is no incident. A clock that has always been wrong is not reported.",
    advice=(
        Advice("Run `chronyc tracking` or `timedatectl`, and `journalctl | grep -i 'clock\\|time has been'`."),
        Advice(
            "Let NTP step the clock only at boot (`makestep 1 3`), start HTCondor after time-sync.target, and turn off "
            "a hypervisor's own time synchronisation."
        ),
        Advice("After a step back, `condor_restart` the host so that its timers need not wait the difference out."),
    ),
    checked="23.9.6 daemons under faketime; wordings from the source of 7.2 to 25.14",
    charts=(EventChart("Daemon exits", "reaped", "master"),),
)

EFFECTS_ON_HOST = (
    "daemon_hung",
    "daemon_crash_loop",
    "schedd_blocked_on_filesystem",
    "slow_spool_disk",
    "schedd_overloaded",
    "shadows_hung_on_filesystem",
    "shadow_exception_storm",
    "shared_port_saturated",
    "auth_failure_storm",
    "credential_failures",
    "slow_dns",
    "transfer_queue_backlog",
)
EFFECTS_ON_POOL = (
    KIND,
    "collector_unreachable",
    "negotiator_stalled",
    "slow_negotiation",
    "execute_nodes_lost",
    "ccb_failures",
)

RULE = Rule(
    name=KIND,
    find=find,
    runbooks=(RUNBOOK,),
    triggers=(JUMP, STEPPED_BACK, "cycle_started", "Scheduler", "Collector"),
    consults=(STARTING_UP,),
    attributes=dict.fromkeys(SERVERS_ADS, ()),
    thresholds={"seconds_back": 20, "seconds_forward": 120},
    lookback=1800,
    every=60,
    consequences=(
        *(Consequence(KIND, effect, "host", 3900, 600, _at_the_step) for effect in EFFECTS_ON_HOST),
        *(Consequence(KIND, effect, "pool", NEAR, 600, _felt_by_the_pool) for effect in EFFECTS_ON_POOL),
    ),
    blind_spots=blind_spots,
)
