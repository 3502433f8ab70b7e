"""Each way in which it shows that a schedd did not answer, as a span of time with its evidence."""

from collections.abc import Iterator
from itertools import accumulate
from typing import Literal, NamedTuple

from condor_triage.diagnosis.evidence import attributes, duration, line_at, lines, measurement
from condor_triage.diagnosis.joins.negotiation import Cycle
from condor_triage.diagnosis.schedd import load
from condor_triage.diagnosis.schedd.pace import even_run
from condor_triage.diagnosis.schedd.subjects import Schedd
from condor_triage.diagnosis.schedd.waits import PATIENCE, Delay, Wait, negotiator_delays
from condor_triage.diagnosis.signatures.daemons import EXITING, STARTING_UP
from condor_triage.diagnosis.signatures.peers import CLIENT_GONE, HANDSHAKE_FAILED
from condor_triage.diagnosis.spans.readings import FARTHEST_ADS
from condor_triage.diagnosis.timeline.ad_history import AdSample
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.timers import UPDATE_INTERVAL
from condor_triage.diagnosis.view import View
from condor_triage.logs.signature import Signature
from condor_triage.messages.incident import Evidence
from condor_triage.messages.log_batch import LINE

SLOW_COMMIT = Signature(
    "slow_commit",
    "Transaction::Commit(): ",
    "Transaction::Commit(): fdatasync() took 7 seconds to run",
    r"Transaction::Commit\(\): \w+\(\) took (?P<seconds>\d{1,6}) seconds",
    ("schedd",),
)
SLOW_EVENT_LOG = Signature(
    "slow_event_log",
    "UserLog::doWriteEvent(): ",
    "UserLog::doWriteEvent(): writing event took 23 seconds",
    r"UserLog::doWriteEvent\(\): [\w ()]{1,30} took (?P<seconds>\d{1,6}) sec",
    ("schedd", "shadow"),
)

AD_SLACK = 45
"""How late a busy schedd's ad may be."""
SHORTEST_SILENCE = 20
FEWEST_GONE, FEWEST_GONE_IF_IDLE = 3, 6
"""Clients found gone after a silence. One interrupted script leaves a few, an idle schedd's first lines in a while."""
GONE_SHARE = 0.2
"""Of those that gave up in the five minutes before, as some always do."""
TALKATIVE_LINES = 6
SLOW_WRITES = 4
IDLE_DUTY, BELIEVABLE_DUTY, FULL_DUTY = 0.04, 0.5, 0.9
BUSIER, STRAINED = 0.1, 0.4
"""Rises of the duty cycle over what is usual: the least that counts, and one that bears out a waiting peer."""
LEAST_EXTRA = 90
"""Seconds of more work than usual, between two ads, that can be a stall."""
UNSEEN_ONSET = 60
"""How long before the first witness a stall is taken to have begun, when the log was idle anyway."""

Source = Literal[
    "wait", "silence", "delay", "steps", "stale_ad", "duty", "busy", "strained", "fsync", "commit", "event_log"
]


class Sign(NamedTuple):
    source: Source
    start: int
    end: int
    noticed: int
    evidence: list[Evidence]
    decisive: bool = True
    """Enough by itself. Others only add to a stall."""
    ongoing: bool = False
    saturated: bool = False
    """The schedd had hardly an idle moment."""


def signs(view: View, schedd: Schedd, waits: list[Wait], slow_cycles: list[tuple[Log, Cycle]]) -> list[Sign]:
    found = [Sign("wait", wait.start, wait.end, wait.end, wait.evidence, decisive=False) for wait in waits]
    stale = list(_stale_ads(view, schedd))
    found += stale
    found += _duty(view, schedd)
    found += _fsync(view, schedd)
    if log := schedd.log:
        gave_up = log.events(CLIENT_GONE, HANDSHAKE_FAILED, start=view.since).times
        loaded = [sign.end for sign in found if sign.source in ("duty", "busy")]
        missed = [*waits, *(Wait(sign.start, sign.noticed, []) for sign in stale)]
        found += _silences(schedd, log, view.since, missed)
        strained = [sign for sign in found if sign.source in ("busy", "strained")]
        found += _late_answers(log, negotiator_delays(schedd, slow_cycles), strained)
        found += _steps(
            log, [*(wait.end for wait in waits), *gave_up, *loaded, *(cycle.end for _, cycle in slow_cycles)]
        )
        found += _timed_writes(log, view.since)
    return sorted(found, key=lambda sign: (sign.start, sign.end, sign.source))


def _silences(schedd: Schedd, log: Log, since: int, waits: list[Wait]) -> Iterator[Sign]:
    """An idle schedd is silent too, so a silence counts only if someone waited in vain during it."""
    gone = max(log[CLIENT_GONE], log[HANDSHAKE_FAILED], key=lambda events: events.count(since, log.through))
    if not waits and not gone.count(since, log.through):
        return
    answers = [sample.heard for sample in schedd.samples(since)]  # it may send an ad or answer a poll without logging
    for begin, end in log.silences(SHORTEST_SILENCE, since):
        until = end or log.through
        # A wait that outlasts the silence by more than rounding was for something else.
        witnesses = [wait for wait in waits if begin + SHORTEST_SILENCE // 2 <= wait.end <= until + 1]
        queued = gone.count(end, end + 1) if end else 0
        fewest = FEWEST_GONE if queued >= FEWEST_GONE and _was_talkative(log, begin) else FEWEST_GONE_IF_IDLE
        crowd = queued >= max(fewest, gone.count(begin - UPDATE_INTERVAL, begin) * GONE_SHARE)
        if not (witnesses or crowd) or log[EXITING].count(begin - 1, begin + 1):
            continue
        if end and log[STARTING_UP].count(end, end + 1) and not any(wait.evidence for wait in witnesses):
            continue
        first_missed = min((wait.start for wait in witnesses), default=until)
        talkative = _was_talkative(log, begin)
        start = begin if talkative else max(begin, first_missed - UNSEEN_ONSET)
        start = max([start, *(time for time in answers if start < time <= first_missed)])
        # Once it has answered again, the rest of the silence is idleness.
        last_missed = max((wait.end for wait in witnesses), default=until)
        answered = None if crowd else min((time for time in answers if last_missed <= time < until), default=None)
        until, ongoing = answered or until, not (end or answered)
        how_long = f"for {duration(until - begin)}" + (" and counting" if ongoing else "")
        evidence = [measurement(log.host, begin, f"{log.name} was silent {how_long}")]
        evidence += line_at(log, log[LINE], begin)
        if end and crowd:
            evidence += lines(log, gone.between(end - UNSEEN_ONSET, end + 1))
        # Of an idle schedd, one answer that came a few seconds late shows only those seconds.
        noticed = _waited_for(witnesses, 0 if talkative or crowd else SHORTEST_SILENCE)
        yield Sign("silence", start, until, noticed or until, evidence, bool(noticed or crowd), ongoing)


def _waited_for(waits: list[Wait], seconds: int) -> int | None:
    """When these waits had added up to so much."""
    waits = sorted(waits, key=lambda wait: wait.end)
    totals = accumulate(wait.end - wait.start for wait in waits)
    return next((wait.end for wait, total in zip(waits, totals, strict=True) if total >= seconds), None)


def _late_answers(log: Log, delays: list[Delay], loaded: list[Sign]) -> Iterator[Sign]:
    """A filesystem that answers in spurts causes no timeout, but the negotiator resumes just as SchedLog does."""
    earlier: list[Delay] = []
    for delay in delays:
        resumed = log[LINE].next_time(delay.start + 1)
        begin = log[LINE].last_time(delay.start + 1)
        if begin is None or resumed is None or abs(resumed - delay.end) > 1 or not log.covers(begin, resumed):
            continue
        # An idle schedd also wakes when the negotiator, done waiting for another, turns to it.
        confirmed = any(sign.start <= delay.end and delay.start <= sign.end for sign in loaded)
        if not (confirmed or delay.only_schedd):
            continue
        earlier = [*(other for other in earlier if other.end >= delay.start - UPDATE_INTERVAL // 2), delay]
        waited = sum(other.end - other.start for other in earlier)
        text = f"the negotiator waited {delay.end - delay.start} s, until the moment when {log.name} resumed"
        decisive = waited >= PATIENCE and (confirmed or len(earlier) > 1)
        start = max(begin, delay.start - SHORTEST_SILENCE)
        yield Sign("delay", start, resumed, resumed, [measurement(log.host, delay.start, text)], decisive)


def _was_talkative(log: Log, time: int) -> bool:
    """Whether a minute's silence would have been unusual for it."""
    earlier = log[LINE].between(time - UPDATE_INTERVAL, time)
    return len(earlier.times) >= TALKATIVE_LINES and not earlier.silences(UNSEEN_ONSET + 1)


def _steps(log: Log, suspicious: list[int]) -> Iterator[Sign]:
    reached = 0
    for time in sorted(suspicious):
        if time > reached and (run := even_run(log, time)):
            reached = run[1]
            yield Sign("steps", run[0], run[1], max(time, min(run[0] + UNSEEN_ONSET, run[1])), [])
        reached = max(reached, time + SHORTEST_SILENCE)


def _timed_writes(log: Log, since: int) -> Iterator[Sign]:
    """At D_FULLDEBUG the schedd says which writes took over five seconds."""
    sources: tuple[tuple[Source, Signature], ...] = (("commit", SLOW_COMMIT), ("event_log", SLOW_EVENT_LOG))
    for source, signature in sources:
        events = log[signature].between(since)
        for row in events.rows():
            seconds = int(row.fields["seconds"])
            lately = events.between(row.time - UPDATE_INTERVAL, row.time)
            lost = sum(map(int, lately.column("seconds")))
            decisive = seconds >= SHORTEST_SILENCE or lately.total() >= SLOW_WRITES or lost >= PATIENCE
            evidence = line_at(log, events, row.time)
            yield Sign(source, row.time - seconds, row.time, row.time, evidence, decisive)


def _stale_ads(view: View, schedd: Schedd) -> Iterator[Sign]:
    """A blocked schedd sends nothing, and the collector goes on serving its last healthy ad."""
    if schedd.ads is None:
        return
    samples = schedd.ads.between(view.since)
    if all(sample.last_served - sample.heard <= UPDATE_INTERVAL + AD_SLACK for sample in samples):
        return
    sent = [sample for sample in schedd.ads.samples if not sample.direct]
    for index, sample in enumerate(sent):
        # Against the poll before, in case the poller's clock is not the collector's.
        fresh = max(sample.heard, sent[index - 1].last_served) if index else sample.heard
        due = fresh + _ad_interval(sent, index)
        following = sent[index + 1] if index + 1 < len(sent) else None
        if sample.last_served <= max(due + AD_SLACK, view.since) or _others_stale(view, schedd, due, sample):
            continue
        if following and following.daemon_started != sample.daemon_started:
            continue
        end = max(following.heard, sample.last_served) if following else sample.last_served
        text = f"the collector served the same Scheduler ad for {duration(sample.last_served - fresh)}"
        evidence = [measurement(schedd.host, sample.last_served, text, sample.path)]
        # With the log at hand the silence decides: a schedd that still writes has only lost its collector.
        by_itself = schedd.log is None or schedd.log.through < due
        ongoing = following is None and sample.last_served >= _last_poll(view)
        yield Sign("stale_ad", due - UNSEEN_ONSET, end, due + AD_SLACK, evidence, by_itself, ongoing and by_itself)


def _ad_interval(sent: list[AdSample], index: int) -> int:
    """SCHEDD_INTERVAL is 300 s unless the ads show that the site has raised it."""
    ages = sorted(sample.last_served - sample.heard for sample in sent[:index])
    return max(UPDATE_INTERVAL, ages[-2] if len(ages) >= 2 else 0)


def _others_stale(view: View, schedd: Schedd, due: int, stale: AdSample) -> bool:
    """If its host's master fell silent too, the host or the network is gone."""
    for master in view.ads("DaemonMaster", schedd.host):
        last = master.at(stale.last_served)
        if last and last.heard < due and last.last_served - last.heard > UPDATE_INTERVAL + AD_SLACK:
            return True
    return False


def _last_poll(view: View) -> int:
    return max((history.polls[-1].at for history in view.polls("collector")), default=0)


def _duty(view: View, schedd: Schedd) -> Iterator[Sign]:
    if schedd.ads is None:
        return
    saturated = view.thresholds["saturated_duty"]
    # A burst of work shows in the twenty-minute average too; most of the time nothing more need be computed.
    recent = schedd.ads.numbers("RecentDaemonCoreDutyCycle", view.since)
    if all(value is not None and value < IDLE_DUTY for value in recent):
        return
    shown = ("RecentDaemonCoreDutyCycle", "MonitorSelfCPUUsage")
    for sample, value in zip(schedd.samples(view.since), recent, strict=True):
        if value is None or value < saturated:
            continue
        if sample.heard >= max(view.since, (sample.daemon_started or 0) + 2 * UNSEEN_ONSET):
            evidence = attributes(schedd.ads, sample, *shown)
            yield Sign("duty", sample.heard - UNSEEN_ONSET, sample.heard, sample.heard, evidence)
    usual = schedd.ads.usual("RecentDaemonCoreDutyCycle", view.frozen_at(schedd.host, view.since)) or 0
    calm = max(usual, min((value for value in recent if value is not None), default=1))
    for step in load.steps(schedd, load.busy_seconds, view.since):
        if step.growth < LEAST_EXTRA and step.rate < min(FULL_DUTY, calm + STRAINED):
            continue  # as nearly all are
        # The recent average rises with a fault, so it is believed only as far as the lifetime one bears it out.
        believable = max(BELIEVABLE_DUTY, step.before.number("DaemonCoreDutyCycle") or 0)
        before = max(usual, min(step.before.number("RecentDaemonCoreDutyCycle") or 0, believable))
        extra = step.growth - before * step.seconds
        busy = min(step.growth, step.seconds)
        start = step.after.heard - round(busy + (step.seconds - busy) / 2)
        full = step.rate >= max(FULL_DUTY, usual + BUSIER)
        # Between ads that are hours apart, a stall cannot be told from a slightly busier day.
        if full or (extra >= max(LEAST_EXTRA, BUSIER * step.seconds) and step.seconds <= FARTHEST_ADS):
            text = f"the schedd was busy for {busy:.0f} of the {step.seconds} s between two ads"
            evidence = [measurement(schedd.host, step.after.heard, text, step.after.path)]
            evidence += attributes(schedd.ads, step.after, *shown)
            yield Sign("busy", start, step.after.heard, step.after.heard, evidence, decisive=False, saturated=full)
        elif step.rate >= calm + STRAINED:
            yield Sign("strained", start, step.after.heard, step.after.heard, [], decisive=False)


def _fsync(view: View, schedd: Schedd) -> Iterator[Sign]:
    if schedd.ads is None or "DCfsyncRuntime" not in schedd.ads.samples[-1].attributes:
        return
    slow = []
    for step in load.steps(schedd, load.fsync_seconds, view.since):
        calls = (step.after.number("DCfsync") or 0) - (step.before.number("DCfsync") or 0)
        # Thousands of quick calls are a busy schedd, not a slow disk.
        if step.rate >= view.thresholds["fsync_share"] and step.growth >= view.thresholds["fsync_seconds"] * calls:
            slow.append((step, calls))
    spent, reached = 0.0, 0
    for step, calls in slow:
        text = f"fsync took {step.growth:.0f} of the {step.seconds} s between two ads"
        text += f", {step.growth / calls:.2g} s a call" if calls > 0 else ""
        evidence = [measurement(schedd.host, step.after.heard, text, step.after.path)]
        evidence += attributes(schedd.ads, step.after, "DCfsync", "DCfsyncRuntime", "DCfsyncRuntimeMax")
        spent = step.growth + (spent if step.before.heard - reached <= UNSEEN_ONSET else 0)
        reached = step.after.heard
        start = max(step.before.heard, step.after.heard - round(step.growth) - UNSEEN_ONSET)
        yield Sign("fsync", start, step.after.heard, step.after.heard, evidence, decisive=spent >= PATIENCE)
