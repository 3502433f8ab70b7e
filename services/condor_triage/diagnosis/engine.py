"""Feeds one pool's observations to the rules. No I/O and no clock: the same sequence gives the same incidents."""

from itertools import repeat
from typing import Self

from condor_triage.diagnosis import state as stored
from condor_triage.diagnosis.catalogue import Catalogue, catalogue_for
from condor_triage.diagnosis.coverage import coverage_of
from condor_triage.diagnosis.doubt import vouched
from condor_triage.diagnosis.explaining import Roles
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.folding import Fault, fold
from condor_triage.diagnosis.hosts.bad_configuration import with_settings_blamed
from condor_triage.diagnosis.ledger import SWEEP_EVERY, Ledger
from condor_triage.diagnosis.merging import REOPEN_WITHIN
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.timekeeping import drop_future, in_pool_time
from condor_triage.diagnosis.timeline.pool import FAILED_POLL, MAX_LAG, PROBE, TICK_BREAK
from condor_triage.diagnosis.timeline.series import END_OF_TIME, MAX_ROWS
from condor_triage.diagnosis.tracker import Footprint, footprint
from condor_triage.diagnosis.upgrading import give_layers
from condor_triage.diagnosis.view import View
from condor_triage.errors import UserError
from condor_triage.messages.coverage import Coverage
from condor_triage.messages.incident import Incident
from condor_triage.messages.log_batch import LINE, UNMATCHED_ERROR, LogBatch
from condor_triage.messages.observations import Forget, Gap, Heartbeat, Observation, Reconfigured, Tick
from condor_triage.messages.probe import ProbeSample
from condor_triage.messages.rule_settings import RuleSettings
from condor_triage.messages.snapshot import Snapshot

TRIM_EVERY = 300
RETRY_FAILED_AFTER = 3600
MAX_ERROR_LENGTH = 300
NOT_URGENT = frozenset({LINE, UNMATCHED_ERROR})
CAUGHT_UP = "caught_up"
"""Makes every open finding due, so that none is told that the newest heartbeat has ended."""


def begins_a_pool(observation: Observation) -> bool:
    """The correlator's own records, and an order to forget, may outlive a pool."""
    return not isinstance(observation, Tick | Reconfigured | Forget)


class Engine:
    def __init__(self, pool: str, settings: RuleSettings | None = None) -> None:
        self._state = stored.State(pool, layered=True)
        self._configure(settings or RuleSettings())

    @classmethod
    def live(cls, first: Observation, settings: RuleSettings) -> Self:
        """For a pool's first record on the bus. Time ticks from the start, so that a log's old content is late."""
        engine = cls(first.pool, settings)
        engine.feed(Tick(pool=first.pool, source="correlator", at=first.at))
        return engine

    @classmethod
    def restore(cls, checkpoint: bytes) -> Self:
        """Goes on exactly as the engine that made the checkpoint would have. Raises UserError if it is unreadable."""
        state = stored.load(checkpoint)
        if not state.layered:
            give_layers(state)
        engine = cls(state.pool)
        engine._state = state
        engine._configure(state.settings)
        return engine

    def checkpoint(self) -> bytes:
        return stored.dump(self._state)

    @property
    def settings(self) -> RuleSettings:
        """Those of its own pool."""
        return self._state.settings

    def incidents(self) -> list[Incident]:
        """The last published revision of each incident that can still change."""
        return [tracked.incident for tracked in self._state.tracker.tracked]

    def coverage(self) -> Coverage:
        return coverage_of(self._state, self._catalogue)

    def feed(self, observation: Observation, more: bool = False) -> list[Incident]:
        """Returns the incidents that are new or changed.

        `more` says that more saved input for about this time follows at once, so that judging can wait for it.
        """
        state, timeline = self._state, self._state.timeline
        if isinstance(observation, Tick):
            if timeline.tick(observation.at):
                drop_future(state, timeline.now + TICK_BREAK)
        elif timeline.ticking:
            observation = in_pool_time(state, observation)
        else:
            timeline.now = observation.at
        urgent = self._take(observation)
        overfull = state.rows_since_trim > MAX_ROWS
        if more and not overfull:
            return []
        if (observation.at > timeline.now + TICK_BREAK or timeline.is_pausing) and not overfull:
            # A backlog after an outage, or a clock that is ahead: only the next tick can tell how old this is.
            state.deferred = sorted(urgent.union(state.deferred))
            return []
        if isinstance(observation, Tick):
            urgent, state.deferred = frozenset(state.deferred), []
        sweep = overfull or abs(timeline.now - state.last_sweep) >= SWEEP_EVERY
        if not (sweep or urgent):
            return []
        trim = overfull or (abs(timeline.now - state.last_trim) >= TRIM_EVERY and timeline.clock_is_trusted)
        changed = self._run_rules(urgent, sweep, overfull, getattr(observation, "host", "") if urgent else "")
        updates = self._publish() if changed or (sweep and state.tracker.pending) else []
        if sweep:
            state.last_sweep = timeline.now
            if trim:
                updates += self._trim()
        return updates

    def finish(self) -> list[Incident]:
        """At the end of saved input: judges and publishes whatever was waiting for its turn."""
        self._run_rules(frozenset(), sweep=True, everything=True)
        return self._publish(flush=True)

    def _configure(self, settings: RuleSettings) -> None:
        state = self._state
        settings = settings.for_pool(state.pool)
        self._catalogue: Catalogue = catalogue_for(settings)
        state.settings = settings
        self._thresholds = {
            rule.name: {**rule.thresholds, **settings.thresholds.get(rule.name, {})} for rule in self._catalogue.rules
        }
        versions = {rule.name: rule.version for rule in self._catalogue.rules}
        for name, ledger in state.ledgers.items():
            if ledger.version != versions.get(name):
                ledger.close(versions.get(name, ledger.version))
                state.tracker.pending = True
        for name, version in versions.items():
            state.ledgers.setdefault(name, Ledger(version))

    def _take(self, observation: Observation) -> frozenset[str]:
        """Adds it to the timeline. Returns the triggers that should not wait for the next sweep."""
        state, timeline = self._state, self._state.timeline
        match observation:
            case LogBatch():
                if not timeline.add_batch(observation):
                    self._count("repeated batches")
                    return frozenset()
                self._count("events over a source's cap", observation.overflow)
                state.rows_since_trim += max([0, *[len(events.times) for events in observation.events.values()]])
                return frozenset(observation.events).difference(self._catalogue.routine, NOT_URGENT)
            case Snapshot(denied=True):
                timeline.add_own_denial(observation)
            case Snapshot():
                timeline.add_snapshot(observation, self._catalogue.baselines)
                if observation.daemon == "collector" and observation.part == 0:
                    state.polls += 1
                    state.failed_polls += bool(observation.error)
                    state.first_poll = min(state.first_poll or observation.at, observation.at)
                    state.last_poll = max(state.last_poll or observation.at, observation.at)
                return frozenset({FAILED_POLL} if observation.error else ())
            case ProbeSample():
                timeline.add_probe(observation)
                return frozenset({PROBE} if observation.notable() else ())
            case Heartbeat():
                state.tracker.pending |= bool(observation.report and observation.report.configuration)
                return frozenset({CAUGHT_UP} if timeline.add_heartbeat(observation) else ())
            case Gap():
                timeline.add_gap(observation)
                self._count("gaps in logs")
            case Forget():
                timeline.forget(observation.host)
                for ledger in state.ledgers.values():
                    ledger.close(ledger.version, observation.host)
                state.tracker.pending = True
            case Reconfigured():
                try:
                    self._configure(observation.settings)
                    state.failed_rules.clear()
                except UserError as error:
                    state.failed_rules["settings"] = str(error)
        return frozenset()

    def _run_rules(self, urgent: frozenset[str], sweep: bool, everything: bool, host: str = "") -> bool:
        state, timeline = self._state, self._state.timeline
        for batch in vouched(timeline, self._catalogue.routine):
            timeline.add_batch(batch)
            urgent |= batch.events.keys() - self._catalogue.routine
        learned, timeline.changed_since = min(timeline.changed_since, timeline.now), END_OF_TIME
        changed, now = False, timeline.now
        for rule in self._catalogue.rules:
            ledger = state.ledgers[rule.name]
            if learned < ledger.changed_since:
                ledger.changed_since = learned
            if 0 <= now - ledger.last_run < rule.every and not (ledger.findings or urgent or everything):
                continue  # as most are, at most sweeps
            waited, opened = abs(now - ledger.last_run), ledger.open_since()
            woken = bool(urgent) and not urgent.isdisjoint(rule.trigger_names)
            if rule.name in state.failed_rules:
                due = sweep and waited >= RETRY_FAILED_AFTER
            elif opened is None:
                due = everything or woken or (sweep and waited >= rule.every)
            else:
                pause = ledger.pause(rule.every, now - opened, host if woken else None)
                due = everything or CAUGHT_UP in urgent or ((sweep or woken) and waited >= pause)
            if due:
                if opened is not None or timeline.saw_any(rule.trigger_names, ledger.changed_since - rule.lookback):
                    changed |= self._run(rule, ledger)
                ledger.note_run(now, host if woken else None)
        return changed

    def _run(self, rule: Rule, ledger: Ledger) -> bool:
        timeline = self._state.timeline
        since, complete_after = ledger.changed_since - rule.lookback, 0
        if ledger.findings:
            complete_after = max(map(timeline.trimmed.get, rule.expiring_names, repeat(0)), default=0) + rule.lookback
            since = ledger.window_start(rule.lookback, complete_after)
        ledger.rows = 0 if ledger.open_since() is None else timeline.rows_since(since, rule.trigger_names)
        previous = [finding for finding in ledger.findings if finding.until >= since]
        try:
            found = list(rule.find(View(timeline, since, self._thresholds[rule.name], previous, self._state.ledgers)))
        except Exception as error:  # one broken rule must not blind the others
            self._state.failed_rules[rule.name] = f"{type(error).__name__}: {error}"[:MAX_ERROR_LENGTH]
            self._count(f"runs of the rule {rule.name} that failed")
            ledger.close(ledger.version)
            return True
        self._state.failed_rules.pop(rule.name, None)
        return ledger.revise([finding for finding in found if finding.until >= since], since, complete_after)

    def _publish(self, flush: bool = False) -> list[Incident]:
        state, view = self._state, View(self._state.timeline, 0, {})
        faults = with_settings_blamed(self._faults(view), view)
        while self._rerun(state.tracker.set_free(faults)):
            faults = with_settings_blamed(self._faults(view), view)
        return state.tracker.update(faults, state.pool, self._catalogue.runbooks, view, flush)

    def _rerun(self, findings: set[Footprint]) -> bool:
        """The news that undid a cause may undo its symptom too, whose rule has not yet had its turn."""
        changed = False
        for rule in self._catalogue.rules if findings else ():
            ledger = self._state.ledgers[rule.name]
            if ledger.changed_since != END_OF_TIME and not findings.isdisjoint(map(footprint, ledger.findings)):
                changed |= self._run(rule, ledger)
                ledger.note_run(self._state.timeline.now, None)
        return changed

    def _trim(self) -> list[Incident]:
        state, timeline = self._state, self._state.timeline
        if timeline.ticking:
            drop_future(state, timeline.now + MAX_LAG)
        floor = timeline.trim(self._catalogue.lasting) - REOPEN_WITHIN
        state.last_trim, state.rows_since_trim = timeline.now, 0
        state.tracker.pending |= timeline.ticking and any(finding.ended is None for finding in self._findings())
        if all(finding.until >= floor for finding in self._findings()):
            return []
        updates = self._publish(flush=True) if state.tracker.pending else []
        expired = [finding for fault in self._faults(View(timeline, 0, {})) for finding in fault.expired(floor)]
        for ledger in state.ledgers.values():
            ledger.let_go(expired)
        state.tracker.expire(expired)
        return updates

    def _faults(self, view: View) -> list[Fault]:
        return fold(self._findings(), Roles.of(view), view.timeline.now if view.timeline.ticking else 0)

    def _findings(self) -> list[Finding]:
        return [finding for ledger in self._state.ledgers.values() for finding in ledger.findings]

    def _count(self, reason: str, amount: int = 1) -> None:
        if amount:
            self._state.dropped[reason] = self._state.dropped.get(reason, 0) + amount
