"""A schedd does not answer: blocked on a filesystem, behind a slow SPOOL, or overloaded.

The three share their symptoms, so one rule finds the trouble and then gives it exactly one name.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from shlex import quote

from condor_triage.diagnosis.causes import COLLECTOR, Component, Layer
from condor_triage.diagnosis.evidence import duration
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.joins.excerpts import is_excerpt_of
from condor_triage.diagnosis.joins.negotiation import logged_cycles
from condor_triage.diagnosis.joins.parts import QUICK_MATCHING, updates_of
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.schedd import load, waits
from condor_triage.diagnosis.schedd.runbooks import NO_LOCKING, RUNBOOKS
from condor_triage.diagnosis.schedd.signs import SHORTEST_SILENCE, SLOW_COMMIT, SLOW_EVENT_LOG, Sign, signs
from condor_triage.diagnosis.schedd.subjects import Schedd, schedds
from condor_triage.diagnosis.schedd.verdict import BLOCKED, HUNG, OVERLOADED, QUEUE_ROTATION, SPOOL, Verdict, judge
from condor_triage.diagnosis.signatures.daemons import COMMAND_SOCKET, EXITING, STARTING_UP
from condor_triage.diagnosis.signatures.negotiation import CYCLE_FINISHED, CYCLE_STARTED
from condor_triage.diagnosis.signatures.peers import CLIENT_GONE, HANDSHAKE_FAILED, QUERY
from condor_triage.diagnosis.spans.probe_runs import cpu_wait, is_about_to_name_the_mount, recoveries
from condor_triage.diagnosis.spans.span import group_by_gaps
from condor_triage.diagnosis.timeline.ad_history import AdSample
from condor_triage.diagnosis.timers import AD_DELAY, CLASSAD_LIFETIME, STATISTICS_WINDOW
from condor_triage.diagnosis.view import View, same_host
from condor_triage.messages.incident import Confidence, Severity

SAME_STALL = 100
"""Signs this close together are of one stall."""
NOTICED_WITHIN = waits.PATIENCE
"""A sign that comes this soon after the end of a stall still tells of it."""
QUIET = 75
"""A schedd that has shown no sign for a negotiation interval and more is well again."""
BRIEF, LONG = 45, 120
"""Users hardly notice a stall that is brief, and their commands have all failed in a long one."""
SHORTEST_WINDOW = 960
"""What the attributes named Recent... cover just after their oldest quantum was dropped."""
ONLY_WAITING = 0.85
FEWEST_TIMED_WRITES = 3
LAYERS: dict[Confidence, Layer] = {"high": Layer.RESOURCE, "medium": Layer.LOAD, "low": Layer.MATCHMAKING}
"""The less sure it is that a filesystem holds the schedd, the more other faults can be the reason."""
OPENINGS = {
    BLOCKED: "The schedd {was} blocked for {time}, most likely on a filesystem",
    SPOOL: "The schedd {was} held up by the disk under its job queue for {time}",
    OVERLOADED: "The schedd {was} too busy to keep up for {time}",
}
FIRST_CHECKS = {
    SPOOL: "To tell SPOOL from a job-log mount, run `condor_status -schedd -direct {host} -statistics DC:2 -long` "
    "twice, a minute apart: DCfsyncRuntime grows by seconds only if it is SPOOL.",
    HUNG: "To tell a blocked schedd from a stopped or spinning one, run `ps -o stat,pcpu,wchan:30 -C condor_schedd` on "
    "{host}: T is stopped, R is spinning, and a wait in nfs, rpc, fuse or a journal is a filesystem.",
    OVERLOADED: "To tell waiting from working, watch condor_schedd in top on {host}: a blocked one uses no CPU.",
}

FIND_THE_MOUNT = (
    "Find the mount on {host} and restore its server: while it lasts, `cat /proc/$(pgrep -o condor_schedd)/stack` "
    "shows the call and `dmesg | grep 'not responding'` the server. condor-triage names the mount if it runs there."
)
RELIEVE_SPOOL = (
    "Find the device with `df {path}`, watch it with `iostat -x 5 2`, and stop whatever else writes heavily to it. "
    "In the long run, point JOB_QUEUE_LOG at a local SSD of its own."
)
FIND_THE_WORK = (
    "Look for a batch of very short jobs, or a costly SYSTEM_PERIODIC_* expression, begun at that time. "
    "`condor_sos condor_q` gets ahead of the queue meanwhile."
)
FREE_A_CORE = (
    "On {host}, `ps -eo pcpu,user,comm --sort=-pcpu | head` shows what takes the CPU. Move that elsewhere or renice "
    "it; in a container, raise the CPU limit."
)


def find(view: View) -> Iterator[Finding]:
    subjects = schedds(view)
    for other in _known_by_peers(view):
        if not any(same_host(other.host, schedd.host) for schedd in subjects):
            subjects.append(other)
    slow_cycles = [
        (log, cycle)
        for log in view.logs("negotiator")
        for cycle in logged_cycles(log, view.since)
        if cycle.seconds >= waits.SHORTEST_DELAY
    ]
    for schedd, waited in zip(subjects, waits.waits_for(view, subjects), strict=True):
        found = signs(view, schedd, waited, slow_cycles)
        for stall, over in stalls(found, recoveries(view, schedd.host, SHORTEST_SILENCE) if found else []):
            detected = _sufficed(view, schedd, stall)
            if detected is not None and not is_about_to_name_the_mount(view, schedd.host, detected):
                yield _finding(view, schedd, stall, detected, over)


def stalls(found: list[Sign], recovered: list[int]) -> Iterator[tuple[list[Sign], bool]]:
    """Each with whether the probe saw it end. Logs and ads show no seam between one stall and the next trouble."""
    parts: dict[int, list[Sign]] = defaultdict(list)
    for sign in found:
        passed = bisect_left(recovered, sign.noticed - NOTICED_WITHIN)
        start = max(sign.start, recovered[passed - 1]) if passed else sign.start
        if passed < len(recovered):
            sign = sign._replace(end=min(sign.end, max(sign.noticed, recovered[passed] + 1)), ongoing=False)
        parts[passed].append(sign._replace(start=min(start, sign.end)))
    for passed, part in parts.items():
        for stall in group_by_gaps(part, SAME_STALL, lambda sign: sign.start, lambda sign: sign.end):
            yield stall, passed < len(recovered)


def _known_by_peers(view: View) -> Iterator[Schedd]:
    """A whole NegotiatorLog always names some schedd that is gone, and shows the harm as slow_negotiation."""
    for log in view.logs("shadow"):
        yield Schedd(log.host, "schedd", None, None, only_one=True)
    for log in view.logs("negotiator"):
        if not log[CYCLE_FINISHED] and is_excerpt_of(view, log, log.events(*waits.TRIGGERS, start=0)):
            for address, _ in waits.negotiator_waits(log, view.since, log.through):
                schedd = Schedd(address.host, "schedd", None, None, only_one=True)
                schedd.addresses = {address}
                yield schedd


def _sufficed(view: View, schedd: Schedd, stall: list[Sign]) -> int | None:
    """When the evidence became enough, if it did."""
    moments = [sign.noticed for sign in stall if sign.decisive]
    waited = sorted({sign.end for sign in stall if sign.source == "wait"})
    busy = [sign for sign in stall if sign.source == "busy"]
    needed = int(view.thresholds["timeouts"])
    if len(waited) >= needed:
        moments.append(waited[needed - 1])
    if waited and busy:
        moments.append(max(waited[0], busy[0].noticed))
    long_enough = sum(sign.end - sign.start for sign in busy) >= min(LONG, view.thresholds["busy_seconds"])
    if busy and long_enough and not moments:
        # With nobody seen waiting, a burst of work is daily life. Minutes of waiting on something are not.
        cpu = load.cpu_use(schedd, busy[0].start, busy[-1].end)
        short_of_cpu = cpu_wait(view, schedd.host, schedd.subject, busy[0].start, busy[-1].end)
        waiting = cpu is not None and cpu.waiting_share >= ONLY_WAITING and not short_of_cpu
        spent = 0
        for sign in busy:
            spent += sign.end - sign.start if waiting or sign.saturated else 0
            if spent >= (LONG if waiting else view.thresholds["busy_seconds"]):
                return sign.noticed
    return min(moments, default=None)


def _finding(view: View, schedd: Schedd, stall: list[Sign], detected: int, over: bool) -> Finding:
    # A twenty-minute average lags behind the fault, so it dates the stall only if nothing else does.
    dating = [sign for sign in stall if sign.source not in ("duty", "stale_ad")] or stall
    start, end = min(sign.start for sign in dating), max(sign.end for sign in dating)
    if schedd.ads and len(schedd.ads.samples) == 1 and {sign.source for sign in stall} == {"duty"}:
        start = end - _averaged_over(schedd.ads.samples[0])
    short_of_cpu = cpu_wait(view, schedd.host, schedd.subject, start, end)
    verdict = judge(schedd, stall, start, end, short_of_cpu)
    if verdict.kind == OVERLOADED:
        end = max(sign.end for sign in stall)
    sources = {sign.source for sign in stall}
    ongoing = any(sign.ongoing for sign in stall) or not (over or _seen_well_after(view, schedd, stall, end))
    harmed = bool(sources & {"wait", "delay", "silence", "stale_ad"})
    severity: Severity = "critical" if harmed and end - start >= LONG else "warning"
    timed = sum(sign.source in ("commit", "event_log") for sign in stall)
    if end - start < BRIEF and "wait" not in sources and timed < FEWEST_TIMED_WRITES:
        severity = "info"
    opening = OPENINGS[verdict.kind].format(was="has been" if ongoing else "was", time=duration(end - start))
    if verdict.kind == BLOCKED and verdict.confidence == "high":
        opening = opening.replace("most likely on", "waiting on")
    telling = {sign.source: sign for sign in sorted(stall, key=lambda sign: sign.end - sign.start)}
    order = ("commit", "event_log", "fsync", "silence", "wait", "delay", "busy", "duty", "stale_ad")
    best = [telling[source].evidence for source in order if source in telling]
    evidence = [*verdict.evidence[:1]] if verdict.in_steps else []
    evidence += [item for items in best for item in items[:1]] + verdict.evidence
    evidence += [item for items in best for item in items[1:]]
    queue_files = schedd.log[QUEUE_ROTATION].column("path") if schedd.log and verdict.kind == SPOOL else []
    own = Component(schedd.host, schedd.subject)
    needs = [own, *([QUICK_MATCHING] if verdict.kind == OVERLOADED else [])]
    guess = verdict.confidence == "low" or ("stale_ad" in sources and sources <= {"stale_ad", "silence"})
    if guess:  # it may be waiting for the collector, or merely unable to reach it
        needs += [COLLECTOR, updates_of(schedd.host)]
    paths = [str(PurePosixPath(path).parent) for path in queue_files[-1:]]
    return Finding(
        kind=verdict.kind,
        host=schedd.host,
        subject=schedd.subject,
        started=min(start, detected),
        detected=detected,
        last_seen=end,
        ended=None if ongoing else end,
        severity=severity,
        confidence=verdict.confidence,
        summary=f"{opening}: {verdict.reason}.",
        started_within=AD_DELAY,
        noticed_after=STATISTICS_WINDOW if "duty" in sources else 0,
        layer=Layer.MATCHMAKING if guess or verdict.kind == OVERLOADED else LAYERS[verdict.confidence],
        breaks=[] if severity == "info" else [own],
        needs=needs,
        culprits={"daemon": ["schedd"], "path": paths},
        evidence=evidence,
        ruled_out=verdict.ruled_out,
        alternatives=verdict.alternatives,
        advice=_advice(schedd, verdict, paths, short_of_cpu),
    )


def _advice(schedd: Schedd, verdict: Verdict, spool_paths: list[str], short_of_cpu: float) -> list[str]:
    possible = (verdict.kind, *verdict.alternatives) if verdict.alternatives else ()
    checks = [FIRST_CHECKS[kind] for kind in (HUNG, SPOOL, OVERLOADED) if kind in possible]
    advice = [check.format(host=quote(schedd.host)) for check in checks[:2]]
    if verdict.kind == BLOCKED:
        advice.append(FIND_THE_MOUNT.format(host=schedd.host))
        if schedd.version and NO_LOCKING.fits(schedd.version):
            advice.append(NO_LOCKING.text)
    elif verdict.kind == SPOOL:
        advice.append(RELIEVE_SPOOL.format(path=quote(spool_paths[0]) if spool_paths else "$(condor_config_val SPOOL)"))
    elif short_of_cpu:
        advice.append(FREE_A_CORE.format(host=schedd.host))
    elif advice:  # otherwise the runbook's list says more
        advice.append(FIND_THE_WORK)
    return advice


def _averaged_over(sample: AdSample) -> int:
    """A lone ad with a saturated recent duty cycle shows that the schedd was busy for all of that window."""
    age = sample.heard - (sample.number("DaemonStartTime") or 0)
    return int(min(sample.number("RecentStatsLifetime") or SHORTEST_WINDOW, age))


def _seen_well_after(view: View, schedd: Schedd, stall: list[Sign], end: int) -> bool:
    """Only a source that showed the trouble can show that it is over."""
    by_ads = any(sign.source in ("busy", "strained", "duty", "fsync") and sign.end >= end - QUIET for sign in stall)
    if schedd.ads and (by_ads or schedd.log is None):
        last = schedd.ads.samples[-1]
        later = [sample for sample in schedd.ads.between(end + 1) if sample.heard >= end + load.SHORTEST_STEP]
        if later and last.last_served >= end + QUIET // 2:
            return True
        return schedd.log is not None and schedd.log.through >= max(end, last.last_served) + CLASSAD_LIFETIME
    log = schedd.log or waits.shadows_of(view, schedd)
    return log is not None and log.through >= end + QUIET


def blind_spots(view: View) -> Mapping[str, str]:
    subjects = schedds(view)
    if not subjects:
        return dict.fromkeys((BLOCKED, SPOOL, OVERLOADED), "Needs SchedLog or Scheduler ads.")
    spots = {}
    if not any(schedd.log for schedd in subjects):
        spots[BLOCKED] = "Ads alone show only stalls of several minutes. Add SchedLog and NegotiatorLog."
    if not any(schedd.ads for schedd in subjects):
        spots[OVERLOADED] = "Needs Scheduler ads for the duty cycle and CPU (condor_status -schedd -json)."
        if not view.logs("negotiator"):
            spots[BLOCKED] = "A silent SchedLog may only be idle. Add NegotiatorLog or Scheduler ads as a witness."
    if not any("DCfsyncRuntime" in schedd.ads.samples[-1].attributes for schedd in subjects if schedd.ads):
        spots[SPOOL] = "Shows only when severe. Set STATISTICS_TO_PUBLISH = DC:2 and save Scheduler ads."
    return spots


RULE = Rule(
    name="schedd_unresponsive",
    find=find,
    runbooks=RUNBOOKS,
    triggers=("Scheduler", CYCLE_FINISHED, CLIENT_GONE, HANDSHAKE_FAILED, SLOW_COMMIT, SLOW_EVENT_LOG, *waits.TRIGGERS),
    consults=(*waits.CONSULTS, CYCLE_STARTED, QUERY, QUEUE_ROTATION, COMMAND_SOCKET, STARTING_UP, EXITING),
    attributes={"Scheduler": load.ATTRIBUTES, "DaemonMaster": ()},
    baselines={"Scheduler": ("RecentDaemonCoreDutyCycle",)},
    thresholds={
        "saturated_duty": 0.98,
        "busy_seconds": 600,
        "timeouts": 3,
        "slow_answer_seconds": 5,
        "fsync_share": 0.3,
        "fsync_seconds": 0.1,
    },
    blind_spots=blind_spots,
)
