"""The pools of one partition: their engines, and what must be stored so that another correlator can take over.

The group's offset stays at the last checkpoint, and a progress record says how far results have been published.
Whoever gets the partition restores the checkpoint and feeds the same records again, discarding the results up to
that mark. All three change in one commit with the incidents, so a crash at any step loses and repeats nothing.
"""

import logging
import time
from collections import Counter
from collections.abc import Callable, Mapping

from pydantic import ValidationError

from condor_triage.bus import checkpoints
from condor_triage.bus.dead_letters import dead_letter, within_limit
from condor_triage.bus.interface import Outgoing, Partition, Record, Topic
from condor_triage.diagnosis.engine import Engine, begins_a_pool
from condor_triage.errors import UserError
from condor_triage.messages.base import MAX_RECORD_BYTES
from condor_triage.messages.checkpoint import Progress
from condor_triage.messages.control import COVERAGE_PREFIX
from condor_triage.messages.incident import Incident
from condor_triage.messages.observations import Forget, Observation, Tick, decode_observation
from condor_triage.messages.rule_settings import RuleSettings

SOURCE = "correlator"
CHECKPOINT_EVERY = 300
REPLAY_SECONDS = 0.25
REPLAY_BYTES = 8 * 2**20
"""A checkpoint is due sooner once this much would have to be done again, and ten times what the last one cost."""
MAX_FAILED_TICKS = 6
MAX_POOL_NAME = 255
log = logging.getLogger(__name__)


class Shard:
    def __init__(
        self,
        partition: Partition,
        state: Mapping[str, bytes],
        rules: RuleSettings,
        partition_of: Callable[[str], Partition],
    ) -> None:
        self.partition = partition
        self.engines: dict[str, Engine] = {}
        self.born: set[str] = set()
        """Pools whose settings have yet to be put into their sequence."""
        self.reset: set[str] = set()
        """Pools whose engine was lost, so that their open incidents will never be closed by it."""
        self.outbox: list[Outgoing] = []
        self.incidents: list[Incident] = []
        """Those in the outbox."""
        self._rules, self._partition_of = rules, partition_of
        self._stored_keys = {key for key in state if key.startswith(f"{partition.number}/")}
        self._progress_key = f"{partition.number}/progress"
        self._forgetting: set[str] = set()
        self._failed_ticks: Counter[str] = Counter()
        self._checkpoint_offset = self._next = 0
        self._checkpointed_at = time.monotonic()
        self._must_checkpoint = False
        self._replay_seconds, self._replay_bytes = 0.0, 0
        self._last_seconds, self._last_bytes = 0.0, 0
        self._progress = Progress(published=0)
        self._restore(state)
        self._highest_tick = self._last_tick = self._progress.last_tick

    @property
    def has_news(self) -> bool:
        """Whether it has had records since its checkpoint."""
        return self._next != self._checkpoint_offset

    @property
    def checkpoint_due(self) -> bool:
        return self.has_news and (
            self._must_checkpoint
            or time.monotonic() - self._checkpointed_at > CHECKPOINT_EVERY
            or self._replay_seconds > max(REPLAY_SECONDS, 10 * self._last_seconds)
            or self._replay_bytes > max(REPLAY_BYTES, 10 * self._last_bytes)
        )

    def take(self, record: Record) -> None:
        started = time.thread_time()
        try:
            observation: Observation | ValidationError = decode_observation(record.value or b"")
        except ValidationError as error:
            observation = error
        if record.offset < self._progress.published and self._is_newer_than_progress(observation):
            log.warning("the offsets of partition %d went back; was the topic made anew?", self.partition.number)
            self._progress.published = self._next = record.offset
            self._must_checkpoint = True
        if record.offset < self._next:
            return
        if isinstance(observation, Tick):
            self._highest_tick, self._last_tick = max(self._highest_tick, observation.at), observation.at
        results = self._results(record, observation)
        if record.offset >= self._progress.published:
            for result in results:
                self.send(result)
        self._next = record.offset + 1
        self._replay_seconds += time.thread_time() - started
        self._replay_bytes += len(record.value or b"")

    def send(self, result: Incident | Outgoing) -> None:
        if isinstance(result, Incident):
            self.incidents.append(result)
            if len(value := result.encode()) > MAX_RECORD_BYTES:
                value = result.model_copy(update={"evidence": [], "charts": []}).encode()
            result = Outgoing(Topic.INCIDENTS, result.id, value)
        self.outbox.append(within_limit(result, SOURCE))

    def to_commit(self, now: int, checkpoint: bool) -> tuple[int, list[Outgoing]]:
        """The group's offset and the records that go with it. If that commit fails, the shard must be discarded."""
        records, self.outbox, self.incidents = self.outbox, [], []
        if checkpoint or not self._checkpoint_offset:
            records += self._checkpoint(now)
        self._progress = Progress(published=max(self._progress.published, self._next), last_tick=self._highest_tick)
        return self._checkpoint_offset, [*records, Outgoing(Topic.STATE, self._progress_key, self._progress.encode())]

    def _restore(self, state: Mapping[str, bytes]) -> None:
        for pool, checkpoint in checkpoints.found_in(state, self.partition).items():
            try:
                if checkpoint is None:
                    raise UserError("parts of the engine checkpoint are missing")
                self._checkpoint_offset = self._next = checkpoint.next_offset
                self.engines[pool] = Engine.restore(checkpoint.engine)
            except UserError as error:
                self._lose(pool, str(error))
        try:
            self._progress = Progress.model_validate_json(state.get(self._progress_key, b""))
        except ValidationError:
            self._progress = Progress(published=self._next)

    def _is_newer_than_progress(self, observation: Observation | ValidationError) -> bool:
        return isinstance(observation, Tick) and observation.at > self._progress.last_tick > 0

    def _results(self, record: Record, observation: Observation | ValidationError) -> list[Incident] | list[Outgoing]:
        if isinstance(observation, ValidationError):
            return [dead_letter(record, observation, SOURCE)]
        pool = observation.pool
        if not 0 < len(pool) <= MAX_POOL_NAME:
            return [dead_letter(record, f"pool: must have 1 to {MAX_POOL_NAME} characters", SOURCE)]
        if record.key != pool or (pool not in self.engines and self._partition_of(pool) != self.partition):
            # From a site's own producer, which need not know the placements.
            return [Outgoing(Topic.OBSERVATIONS, pool, record.value)]
        try:
            return self._feed(observation)
        except Exception as error:  # one record must not stop the pool, nor one pool the others
            self._failed_ticks[pool] += isinstance(observation, Tick)
            if self._failed_ticks[pool] >= MAX_FAILED_TICKS:
                self._lose(pool, f"its engine keeps failing ({type(error).__name__}: {error})")
            return [dead_letter(record, error, SOURCE)]

    def _feed(self, observation: Observation) -> list[Incident]:
        pool = observation.pool
        if pool not in self.engines:
            if not begins_a_pool(observation):
                return []
            self.engines[pool] = Engine.live(observation, self._rules)
            self.born.add(pool)
            self._must_checkpoint = True
        incidents = self.engines[pool].feed(observation)
        if isinstance(observation, Forget):
            self._forgetting.add(pool)
        elif isinstance(observation, Tick) and pool in self._forgetting:
            self._retire_if_empty(pool)
        return incidents

    def _retire_if_empty(self, pool: str) -> None:
        engine = self.engines[pool]
        if engine.coverage().sources:
            self._forgetting.remove(pool)
        elif all(incident.ended_at for incident in engine.incidents()):
            log.info("pool %s has no source left, and is no longer watched", pool)
            self._forgetting.remove(pool)
            del self.engines[pool]
            self.outbox.append(Outgoing(Topic.CONTROL, COVERAGE_PREFIX + pool, None))
            self._must_checkpoint = True

    def _lose(self, pool: str, reason: str) -> None:
        log.error("pool %s starts afresh, without its baselines: %s", pool, reason)
        self.engines.pop(pool, None)
        self._failed_ticks.pop(pool, None)
        self.reset.add(pool)
        self._must_checkpoint = True

    def _checkpoint(self, now: int) -> list[Outgoing]:
        started = time.thread_time()
        records = [
            record
            for pool, engine in self.engines.items()
            for record in checkpoints.records_of(
                pool, checkpoints.Checkpoint(engine.checkpoint(), self.partition, self._next, now)
            )
        ]
        keys = {record.key for record in records} | {self._progress_key}
        records += [Outgoing(Topic.STATE, key, None) for key in sorted(self._stored_keys - keys)]
        self._stored_keys, self._checkpoint_offset = keys, self._next
        self._checkpointed_at, self._must_checkpoint = time.monotonic(), False
        self._replay_seconds, self._replay_bytes = 0.0, 0
        self._last_seconds = time.thread_time() - started
        self._last_bytes = sum(len(record.value or b"") for record in records)
        self._failed_ticks.clear()
        if self._next >= self._progress.published:
            self._highest_tick = self._last_tick  # none before it is read again, and one of them may have been wrong
        return records
