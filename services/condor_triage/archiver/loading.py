"""Adds saved logs and ads to the archive, as a run of their own."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from condor_triage.archiver import checkpoints
from condor_triage.archiver.archive import Archive
from condor_triage.archiver.layout import LOADED, Stream, TimeRange, folder_name
from condor_triage.archiver.pending import FULL, UnwrittenRecords
from condor_triage.diagnosis.engine import Engine
from condor_triage.diagnosis.pacing import paced
from condor_triage.messages.base import Observed
from condor_triage.messages.incident import Incident
from condor_triage.messages.log_batch import LogBatch
from condor_triage.messages.observations import Observation
from condor_triage.messages.raw import RawLines
from condor_triage.messages.rule_settings import RuleSettings


@dataclass
class LoadResult:
    pool: str = ""
    lines: int = 0
    size: int = 0
    first: int | None = None
    last: int = 0
    latest: dict[str, Incident] = field(default_factory=dict)


class Loader:
    """The same input gives the same files, so a load that was interrupted is simply run again."""

    def __init__(self, archive: Archive, rules: RuleSettings, fingerprint: str) -> None:
        self._archive, self._rules = archive, rules
        self._run = LOADED + hashlib.sha256(fingerprint.encode()).hexdigest()[:12]
        self._pending = UnwrittenRecords(self._run)
        self._written: set[str] = set()
        self._seq = 0
        self._loaded = LoadResult()

    def add_raw(self, raw: RawLines) -> None:
        self._add(Stream.RAW, raw.first, raw.through, raw)

    def load(self, observations: Iterable[Observation], on_progress: Callable[[str, int], object]) -> LoadResult:
        """Diagnoses as it goes, for the checkpoints and so that `export` finds the incidents."""
        loaded, engine = self._loaded, None
        for observation, more in paced(observations):
            if engine is None:
                engine = Engine(observation.pool, self._rules)
                loaded.pool, loaded.first, loaded.last = observation.pool, observation.at, observation.at
            if observation.at // checkpoints.EVERY > loaded.last // checkpoints.EVERY:
                turn = observation.at - observation.at % checkpoints.EVERY
                saved = checkpoints.save(self._archive, loaded.pool, self._run, self._seq, turn, engine.checkpoint())
                self._written.add(saved.key)
            loaded.last = max(loaded.last, observation.at)
            loaded.lines += observation.lines if isinstance(observation, LogBatch) else 0
            self._add(Stream.OBSERVATIONS, loaded.last, loaded.last, observation)
            self._add_incidents(engine.feed(observation, more))
            on_progress(loaded.pool, loaded.last)
        self._add_incidents(engine.finish() if engine else [])
        self._flush()
        self._remove_leftovers()
        return loaded

    def _add_incidents(self, revisions: Iterable[Incident]) -> None:
        for incident in revisions:
            self._loaded.latest[incident.id] = incident
            self._add(Stream.INCIDENTS, self._loaded.last, self._loaded.last, incident)

    def _add(self, stream: Stream, since: int, until: int, record: Observed | Incident) -> None:
        self._pending.add(stream, record.pool, since, until, self._seq, record.encode())
        self._seq += 1
        if self._pending.size >= FULL:
            self._flush()

    def _flush(self) -> None:
        for segment, lines in self._pending.take():
            self._loaded.size += self._archive.write(segment, lines).size
            self._written.add(segment.key)

    def _remove_leftovers(self) -> None:
        """Of an earlier load of the same files with other settings, such as a wrong time zone."""
        for stream in Stream:
            for segment in self._archive.segments_in(stream, folder_name(self._loaded.pool), TimeRange()):
                if segment.run == self._run and segment.key not in self._written:
                    self._archive.store.delete(segment.key)
