"""Brings the times of live observations onto the pool's clock, and what was filed before an offset was known."""

from collections.abc import Callable
from dataclasses import replace

from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.state import State
from condor_triage.diagnosis.timeline import retiming
from condor_triage.diagnosis.timeline.clocks import (
    JITTER,
    WORTH_CORRECTING,
    Offset,
    SourceClock,
    earlier,
    earlier_ads,
    earlier_probe,
    retimed_batch,
)
from condor_triage.diagnosis.view import same_host
from condor_triage.messages.log_batch import LogBatch
from condor_triage.messages.observations import Gap, Heartbeat, Observation
from condor_triage.messages.probe import ProbeSample
from condor_triage.messages.snapshot import Snapshot

_OF_A_HOST = (LogBatch, Heartbeat, Gap, ProbeSample)


def in_pool_time(state: State, observation: Observation) -> Observation:
    if not isinstance(observation, _OF_A_HOST):
        return _poll_in_pool_time(state, observation) if isinstance(observation, Snapshot) else observation
    clocks, key = state.timeline.clocks, f"{observation.source} {observation.host}"
    clock = clocks.get(key) or clocks.setdefault(key, SourceClock(observation.host))
    match observation:
        case LogBatch():
            if observation.lines:
                _measure(state, clock, clock.stamps, observation.through - observation.at, observation.at)
            observation = _batch_in_pool_time(observation, clock)
        case Heartbeat():
            if observation.interval:
                _measure(state, clock, clock.own, observation.at - state.timeline.now, state.timeline.now)
            observation = earlier(observation, clock.own.seconds, "through")
        case Gap():
            observation = earlier(observation, clock.of_lines, "since", "until")
        case ProbeSample() if clock.own.seconds:
            observation = earlier_probe(observation, clock.own.seconds)
    return earlier(observation, clock.own.seconds, "at")


def _batch_in_pool_time(batch: LogBatch, clock: SourceClock) -> LogBatch:
    """No line is written after it is sent, so a later stamp is wrong, once it is known how the others run."""
    offset, sent = clock.of_lines, batch.at - clock.own.seconds
    if clock.stamps.measured and max(batch.first, batch.through) - offset > sent + WORTH_CORRECTING:
        return retimed_batch(batch, lambda time: min(time - offset, sent))
    return retimed_batch(batch, lambda time: time - offset) if offset else batch


def _poll_in_pool_time(state: State, poll: Snapshot) -> Snapshot:
    """Ads are dated by the central manager, whose offset is known if it has a shipper."""
    timeline = state.timeline
    clock = timeline.clocks.setdefault(poll.source, SourceClock(""))
    if poll.interval and poll.daemon == "collector" and (poll.seconds or 0) < JITTER:
        _measure(state, clock, clock.own, poll.at - timeline.now, timeline.now)
    if wrong := [other for other in timeline.clocks.values() if other.own.seconds and other.host]:
        hosts = [poll.host, *(ad.host for ad in poll.ads if ad.type == "Collector")]
        if dater := next((other for other in wrong for host in hosts if same_host(other.host, host)), None):
            poll = earlier_ads(poll, dater.own.seconds)
    return earlier(poll, clock.own.seconds, "at")


def _measure(state: State, clock: SourceClock, offset: Offset, reading: int, at: int) -> None:
    timeline = state.timeline
    if not timeline.clock_is_trusted or (moved := offset.read(reading, at)) is None:
        return
    first, offset.measured = not offset.measured, True
    # In a backlog, the pool's time lags behind the sending of the lines.
    now = max(timeline.now, at - clock.own.seconds) if offset is clock.stamps else timeline.now
    if moved and not first and offset is clock.own:
        retiming.add_step(timeline, clock, offset.since, moved)
    if not clock.host:
        if moved > 0:
            drop_future(state, now + WORTH_CORRECTING)
        return

    def true_time(time: int) -> int:
        """At first all was filed wrongly. After a step only the last seconds were, which show if they lie ahead."""
        corrected = time - moved if first or time > now + WORTH_CORRECTING else time
        return now if settled and corrected > now + WORTH_CORRECTING else corrected

    settled = clock.own.measured and clock.stamps.measured
    if moved or (first and settled and retiming.has_lines_after(timeline, clock.host, now + WORTH_CORRECTING)):
        retiming.retime(timeline, clock.host, true_time, with_probes=offset is clock.own)
        for ledger in state.ledgers.values():
            ledger.findings = [_retimed(old, true_time) if old.host == clock.host else old for old in ledger.findings]
        state.tracker.retime(clock.host, true_time)


def _retimed(old: Finding, true_time: Callable[[int], int]) -> Finding:
    return replace(
        old,
        started=true_time(old.started),
        detected=true_time(old.detected),
        last_seen=true_time(old.last_seen),
        ended=old.ended and true_time(old.ended),
    )


def drop_future(state: State, after: int) -> None:
    """Undoes what was dated by a clock of our own that ran ahead."""
    now = state.timeline.now
    retiming.drop_future(state.timeline, after)
    for ledger in state.ledgers.values():
        if any(max(old.last_seen, old.ended or 0) > after for old in ledger.findings):
            kept = [old for old in ledger.findings if old.started <= after]
            ledger.findings = [_retimed(old, lambda time: now if time > after else time) for old in kept]
            ledger.changed_since, state.tracker.pending = min(ledger.changed_since, now), True
    if state.last_poll and state.last_poll > after:
        state.last_poll = now
