"""Decides why a schedd did not answer. Where the evidence cannot separate causes, it names the others."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from condor_triage.diagnosis.evidence import attributes, duration, lines, measurement, plural
from condor_triage.diagnosis.schedd import load
from condor_triage.diagnosis.schedd.pace import Pace, pace
from condor_triage.diagnosis.schedd.signs import Sign
from condor_triage.diagnosis.schedd.subjects import Schedd
from condor_triage.logs.signature import Signature
from condor_triage.messages.incident import Confidence, Evidence

BLOCKED, SPOOL, OVERLOADED = "schedd_blocked_on_filesystem", "slow_spool_disk", "schedd_overloaded"
HUNG, STORM = "daemon_hung", "query_storm"

QUEUE_ROTATION = Signature(
    "queue_rotation",
    "About to rotate ClassAd log ",
    "About to rotate ClassAd log /var/lib/condor/spool/job_queue.log",
    r"About to rotate ClassAd log (?P<path>\S+)",
    ("schedd",),
    routine=True,
    lasting=True,
)
WAITING, COMPUTING = 0.75, 0.55
"""Shares of a stall spent without CPU. Between the two, the reading decides nothing."""
NEGLIGIBLE, TELLING = 0.1, 0.25
"""Shares of a stall that timed calls took: too little to be its cause, and enough."""
MANY_PAUSES = 4
"""A stopped process pauses once, or a few times at most."""
LIKE_A_HANG = 45


@dataclass
class Verdict:
    kind: str
    confidence: Confidence
    reason: str
    alternatives: list[str] = field(default_factory=list)
    ruled_out: dict[str, str] = field(default_factory=dict)
    evidence: list[Evidence] = field(default_factory=list)
    in_steps: bool = False


def judge(schedd: Schedd, signs: Sequence[Sign], start: int, end: int, cpu_wait: float) -> Verdict:
    """`cpu_wait` is the percent of the time in which the probe saw it wait for a core."""
    rhythm = pace(schedd.log, start, end) if schedd.log else None
    cpu = load.cpu_use(schedd, start, end)
    waiting = None if cpu is None or COMPUTING < cpu.waiting_share < WAITING else cpu.waiting_share >= WAITING
    steps = load.steps(schedd, load.fsync_seconds, start - load.CPU_WINDOW)
    fsyncs = [step for step in steps if step.overlap(start, end)]
    fsync_known = sum(step.overlap(start, end) for step in fsyncs) >= (end - start) / 2
    fsync_seconds = sum(step.growth for step in fsyncs)
    spool_cleared = fsync_known and fsync_seconds < NEGLIGIBLE * (end - start)

    timed = _timed(signs, fsyncs, end - start)
    if cpu_wait and not timed:
        # In its logs and ads, a wait for a core looks just like a wait for a disk.
        reason = f"its host is short of CPU, and it waited for a core {cpu_wait:.0f}% of the time"
        return Verdict(OVERLOADED, "high", reason, ruled_out=dict.fromkeys((BLOCKED, SPOOL), "it was ready to run"))
    verdict = timed or _inferred(schedd, signs, rhythm, waiting, spool_cleared)
    if cpu and waiting is None and verdict.kind == BLOCKED and verdict.confidence != "high":
        # A blocked schedd uses no CPU, and one that computes on a crowded host gets only a part of a core.
        reason = "it was computing, but got only a part of a core"
        verdict = Verdict(OVERLOADED, "low", reason, [BLOCKED, SPOOL])
    verdict.in_steps = rhythm is not None and rhythm.rhythm == "steps"
    if spool_cleared and verdict.kind != SPOOL:
        verdict.ruled_out[SPOOL] = f"fsync took only {fsync_seconds:.1f} s in that time (DCfsyncRuntime)"
    if cpu and schedd.ads and waiting is not None:
        usage = cpu.sample.number("MonitorSelfCPUUsage") or 0
        verdict.evidence += attributes(schedd.ads, cpu.sample, "MonitorSelfCPUUsage", "RecentDaemonCoreDutyCycle")
        if waiting and verdict.kind != OVERLOADED:
            verdict.ruled_out[OVERLOADED] = f"the schedd used only {usage:.1f}% of a core"
        elif not waiting and verdict.kind == OVERLOADED:
            verdict.ruled_out[BLOCKED] = verdict.ruled_out[SPOOL] = f"the schedd was computing, at {usage:.0f}% CPU"
    if rhythm and rhythm.rhythm != "busy":
        verdict.ruled_out[STORM] = "a storm of queries keeps the log busy, and this one paused"
    if rhythm and verdict.kind == SPOOL and verdict.confidence == "high":
        verdict.ruled_out[BLOCKED] = "the time went into syncing the job queue"
    verdict.alternatives = [kind for kind in verdict.alternatives if kind not in verdict.ruled_out][:2]
    return verdict


def _timed(signs: Sequence[Sign], fsyncs: Sequence[load.Step], seconds: int) -> Verdict | None:
    """The schedd measured the slow calls itself."""
    spent = {
        source: sum(sign.end - sign.start for sign in signs if sign.source == source)
        for source in ("commit", "event_log")
    }
    if max(spent.values()) >= TELLING * seconds:
        if spent["commit"] > spent["event_log"]:
            return Verdict(SPOOL, "high", f"commits to the job queue took {duration(spent['commit'])}")
        return Verdict(BLOCKED, "high", f"writes to job event logs took {duration(spent['event_log'])}")
    total = sum(step.growth for step in fsyncs)
    if not any(sign.source == "fsync" for sign in signs) or total < TELLING * seconds:
        return None
    calls = sum((step.after.number("DCfsync") or 0) - (step.before.number("DCfsync") or 0) for step in fsyncs)
    longest = fsyncs[-1].after.number("DCfsyncRuntimeMax") or 0
    if longest > (fsyncs[0].before.number("DCfsyncRuntimeMax") or 0) and longest >= total / 2:
        # The counter also covers event logs with ENABLE_USERLOG_FSYNC, and one frozen call may be either.
        return Verdict(SPOOL, "medium", f"a single fsync took {duration(longest)}", [BLOCKED])
    return Verdict(SPOOL, "high", f"it spent {duration(total)} in {plural(calls, 'fsync call')}")


def _inferred(
    schedd: Schedd, signs: Sequence[Sign], rhythm: Pace | None, waiting: bool | None, spool_cleared: bool
) -> Verdict:
    if waiting is False:
        return Verdict(OVERLOADED, "medium", "it was computing without a break, and no single cause shows")
    sure: Confidence = "medium" if waiting else "low"
    if rhythm is None or schedd.log is None:
        return _from_ads(signs, waiting, spool_cleared)
    log = schedd.log
    if rhythm.rhythm == "silent":
        begin, finish = max(rhythm.pauses, key=lambda pause: pause[1] - pause[0])
        if rotation := log[QUEUE_ROTATION].between(begin - 1, begin):
            reason = f"rewriting the job queue file took {duration(finish - begin)}"
            return Verdict(SPOOL, "medium", reason, evidence=lines(log, rotation))
        if len(rhythm.pauses) < MANY_PAUSES:
            reason = f"its log was silent for {duration(finish - begin)} while peers waited"
            # A stopped process looks the same until the master kills it or it wakes up.
            others = [SPOOL, HUNG, OVERLOADED] if finish - begin >= LIKE_A_HANG else [SPOOL, OVERLOADED]
            return Verdict(BLOCKED, "medium", reason, others)
        reason = f"its log stood still {len(rhythm.pauses)} times, for up to {duration(finish - begin)}"
        return Verdict(BLOCKED, "high" if waiting and spool_cleared else "medium", reason, [SPOOL, OVERLOADED])
    if rhythm.rhythm == "steps":
        text = f"{log.name} advanced in even steps of {rhythm.step:.1f} s"
        evidence = [measurement(log.host, signs[0].start, text)]
        reason = f"each piece of work waited about {rhythm.step:.1f} s"
        if spool_cleared:
            return Verdict(BLOCKED, "medium", reason, evidence=evidence)
        return Verdict(SPOOL, "medium", f"{reason}, as for a slow commit", [BLOCKED], evidence=evidence)
    if waiting:
        reason = "it was never idle yet used little CPU, with no long pause"
        return Verdict(
            BLOCKED if spool_cleared else SPOOL, "low", reason, [STORM] if spool_cleared else [BLOCKED, STORM]
        )
    return Verdict(OVERLOADED, sure, "it kept logging, and no single cause shows", [SPOOL, STORM, BLOCKED])


def _from_ads(signs: Sequence[Sign], waiting: bool | None, spool_cleared: bool) -> Verdict:
    longest = max((sign.end - sign.start for sign in signs if sign.source in ("stale_ad", "busy")), default=0)
    if any(sign.source == "stale_ad" for sign in signs):
        return Verdict(BLOCKED, "medium" if waiting else "low", "it stopped sending its ad", [HUNG, SPOOL, OVERLOADED])
    if not any(sign.source in ("busy", "duty") for sign in signs):
        return Verdict(BLOCKED, "low", "it did not answer, and nothing shows why", [HUNG, OVERLOADED])
    if not waiting:
        return Verdict(OVERLOADED, "low", "its ads do not show what with", [BLOCKED, SPOOL, STORM])
    reason = "it was never idle yet used little CPU"
    if spool_cleared:
        return Verdict(BLOCKED, "medium", reason, [STORM])
    # Behind many short waits a schedd still gets round to sending ads.
    if longest < sum(sign.end - sign.start for sign in signs if sign.source == "busy") / 2:
        return Verdict(SPOOL, "low", reason, [BLOCKED, STORM])
    return Verdict(BLOCKED, "low", reason, [SPOOL, STORM])
