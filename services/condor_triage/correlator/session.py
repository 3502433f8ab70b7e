"""One membership of the correlators' group, from joining until a stop or a failure of the bus."""

import contextlib
import logging
import time
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime

from condor_triage.bus.dead_letters import within_limit
from condor_triage.bus.interface import CORRELATORS, Bus, BusError, Delivery, Outgoing, Partition, Topic
from condor_triage.bus.results import current_incidents
from condor_triage.correlator.shard import SOURCE, Shard
from condor_triage.messages.control import COVERAGE_PREFIX, RULE_SETTINGS_KEY
from condor_triage.messages.incident import SEVERITY_RANK, Incident
from condor_triage.messages.observations import Reconfigured, Tick
from condor_triage.messages.rule_settings import RuleSettings
from condor_triage.oncall.watched import WatchedTimes
from condor_triage.runtime.stage import Stage

TICK_EVERY = 5
COVERAGE_EVERY = 30
DEAF_AFTER = 90
"""Seconds for which its own ticks may fail to come back before it joins the group anew."""
COMMIT_WITHIN = 0.5
"""Seconds for which an incident may wait while other records are worked off."""
COMMIT_BYTES = 2 * 2**20
Clock = Callable[[], float]
log = logging.getLogger(__name__)


class Correlator:
    """Without a clock it sends no ticks: time then passes only as the observations say."""

    def __init__(self, rules: RuleSettings, bus: Bus, stage: Stage, clock: Clock | None = time.time) -> None:
        self._rules, self._bus, self._stage = rules, bus, stage
        self._ticking, self._clock = clock is not None, clock or time.time
        self._consumer = bus.consumer(CORRELATORS, [Topic.OBSERVATIONS])
        self._shards: dict[Partition, Shard] = {}
        self._ticked = self._covered = 0
        self._unanswered_since: float | None = None
        self._can_publish = True
        self._held_back: set[str] = set()
        """Incidents that are late, but may turn out not to be once their logs and clocks are known."""
        self._watched = WatchedTimes()

    def step(self, timeout: float = 1) -> None:
        """After a BusError, close the session."""
        delivery = self._consumer.poll(timeout)
        self._rebalance(delivery)
        committed = time.monotonic()
        # Quiet pools go first, so that one pool's storm holds up no other.
        sizes: Counter[Partition] = Counter()
        for record in delivery.records:
            sizes[record.partition] += len(record.value or b"")
        for record in sorted(delivery.records, key=lambda record: sizes[record.partition]):
            self._shards[record.partition].take(record)
            if time.monotonic() - committed > COMMIT_WITHIN:
                self._commit()
                committed = time.monotonic()
        self._commit()
        if delivery.records:
            self._stage.count("observations", len(delivery.records))
            self._unanswered_since = None
        elif self._unanswered_since is not None and time.monotonic() - self._unanswered_since > DEAF_AFTER:
            raise BusError(f"nothing has arrived for {DEAF_AFTER} s, not even its own ticks")
        if self._ticking:
            self._keep_time()
        self._stage.beat(self._can_publish)

    def checkpoint(self) -> None:
        """So that a successor, perhaps of another release, has nothing to replay."""
        self._commit(checkpoint=True)

    def close(self) -> None:
        self._consumer.close()

    def _rebalance(self, delivery: Delivery) -> None:
        for partition in delivery.revoked:
            self._shards.pop(partition, None)
        if delivery.assigned:
            state = self._bus.latest(Topic.STATE, tuple(f"{partition.number}/" for partition in delivery.assigned))
            for partition in delivery.assigned:
                self._shards[partition] = Shard(partition, state, self._rules, self._bus.partition_of)
            self._publish([Outgoing(Topic.CONTROL, RULE_SETTINGS_KEY, self._rules.model_dump_json().encode())])
        if delivery.assigned or delivery.revoked:
            pools = sum(len(shard.engines) for shard in self._shards.values())
            log.info("has %d partition(s) with %d known pool(s)", len(self._shards), pools)
            # Coverage waits for the second tick, by when the restored engines have caught up.
            self._ticked, self._covered = 0, int(self._clock()) - COVERAGE_EVERY + TICK_EVERY
            self._unanswered_since = None

    def _commit(self, checkpoint: bool = False) -> None:
        """Many shards share a commit, and those with results go first: each commit is a round of Kafka's."""
        offsets: dict[Partition, int] = {}
        records: list[Outgoing] = []
        incidents: list[Incident] = []
        for shard in sorted(self._shards.values(), key=lambda shard: not shard.outbox):
            if shard.reset:
                self._end_orphans(shard)
            due = shard.checkpoint_due or (checkpoint and shard.has_news)
            if not (due or shard.outbox):
                continue
            incidents += shard.incidents
            offsets[shard.partition], own = shard.to_commit(int(self._clock()), due)
            records += own
            self._stage.count("checkpoints", due)
            if sum(len(record.value or b"") for record in records) > COMMIT_BYTES:
                self._store(offsets, records, incidents)
                offsets, records, incidents = {}, [], []
        if offsets:
            self._store(offsets, records, incidents)

    def _store(self, offsets: dict[Partition, int], records: list[Outgoing], incidents: list[Incident]) -> None:
        self._consumer.commit(offsets, records)
        self._stage.count("incident_updates", len(incidents))
        if letters := sum(record.topic is Topic.DEAD_LETTERS for record in records):
            self._stage.count("dead_letters", letters)
            log.warning("%d unreadable record(s) set aside; see `condor-triage dead-letters`", letters)
        for incident in incidents:
            self._announce(incident)

    def _end_orphans(self, shard: Shard) -> None:
        now = datetime.fromtimestamp(int(self._clock()), UTC)
        unsent = {incident.id: incident for incident in shard.incidents}
        alive = {incident.id for engine in shard.engines.values() for incident in engine.incidents()}
        for old in ({incident.id: incident for incident in current_incidents(self._bus)} | unsent).values():
            if old.pool in shard.reset and old.ended_at is None and old.id not in alive:
                summary = f"{old.summary} The monitor lost its state, and will report this anew if it goes on."
                changes = {"revision": old.revision + 1, "ended_at": now, "updated_at": now, "summary": summary}
                shard.send(old.model_copy(update=changes))
        shard.reset.clear()

    def _keep_time(self) -> None:
        """Ticks take their place in the topic, behind all data sent before them, however far behind this reads."""
        now = int(self._clock())
        newborn = any(shard.born for shard in self._shards.values())
        if abs(now - self._ticked) < TICK_EVERY and not newborn:
            return
        report = newborn or abs(now - self._covered) >= COVERAGE_EVERY
        records = []
        for shard in self._shards.values():
            for pool, engine in shard.engines.items():
                settings = self._rules.for_pool(pool)
                if pool in shard.born or (report and engine.settings != settings):
                    change = Reconfigured(pool=pool, source=SOURCE, at=now, settings=settings)
                    records.append(Outgoing(Topic.OBSERVATIONS, pool, change.encode()))
                records.append(Outgoing(Topic.OBSERVATIONS, pool, Tick(pool=pool, source=SOURCE, at=now).encode()))
            if shard.born:
                log.info("now watching pool %s", ", ".join(sorted(shard.born)))
                shard.born.clear()
        self._ticked = now
        if self._publish(records) and records:
            self._unanswered_since = self._unanswered_since or time.monotonic()
        if report:
            self._covered = 0 if newborn else now  # a new pool's sources are known by the next tick
            self._publish(self._coverage())
        self._measure()

    def _coverage(self) -> list[Outgoing]:
        records = []
        for shard in self._shards.values():
            for pool, engine in shard.engines.items():
                try:
                    coverage = engine.coverage()
                    record = Outgoing(Topic.CONTROL, COVERAGE_PREFIX + pool, coverage.encode())
                    records += [within_limit(record, SOURCE), *self._watched.extend(coverage)]
                except Exception:  # it runs the rules' code, and one broken rule must not stop the watching
                    log.exception("cannot tell the coverage of pool %s", pool)
        return records

    def _publish(self, records: list[Outgoing]) -> bool:
        try:
            self._bus.publish(records)
        except BusError as error:
            self._stage.count("bus_errors")
            if self._can_publish:
                log.warning("cannot publish: %s", error)
            self._can_publish = False
            # A full embedded bus can let go of observations only once they are behind a checkpoint.
            self.checkpoint()
        else:
            self._can_publish = True
        return self._can_publish

    def _measure(self) -> None:
        engines = [engine for shard in self._shards.values() for engine in shard.engines.values()]
        incidents = [incident for engine in engines for incident in engine.incidents()]
        open_ones: Counter[str] = Counter(incident.severity for incident in incidents if incident.ended_at is None)
        self._held_back &= {incident.id for incident in incidents}
        for severity in SEVERITY_RANK:
            self._stage.gauge("open_incidents", open_ones[severity], severity=severity)
        self._stage.gauge("pools", len(engines))
        with contextlib.suppress(BusError):
            self._stage.gauge("lag", self._consumer.lag())
            for (topic, group), count in self._bus.dropped().items():
                self._stage.gauge("bus_dropped", count, topic=topic, group=group)

    def _announce(self, incident: Incident) -> None:
        ended, first = incident.ended_at is not None, incident.revision == 1 or incident.id in self._held_back
        self._held_back.discard(incident.id)
        if incident.late and not incident.withdrawn:
            self._held_back.add(incident.id)
        elif not (incident.late or incident.withdrawn) and (first or ended):
            state = "ended" if ended else incident.severity
            where = incident.host or incident.pool
            log.info("incident %s (%s): %s on %s: %s", incident.id, state, incident.kind, where, incident.summary)
