"""Feeds the records of one run to an engine, as the correlator or `analyze` did."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import repeat

from pydantic import ValidationError

from condor_triage.archiver import checkpoints
from condor_triage.archiver.archive import Archive
from condor_triage.archiver.layout import LOADED, Segment, TimeRange, seq_of
from condor_triage.diagnosis.engine import Engine, begins_a_pool
from condor_triage.diagnosis.pacing import paced
from condor_triage.messages.coverage import Coverage
from condor_triage.messages.incident import Incident
from condor_triage.messages.observations import Observation, Reconfigured, Tick, decode_observation
from condor_triage.messages.rule_settings import RuleSettings
from condor_triage.runtime.worker import stop_if_unwanted

DECODED_AT_ONCE = 200_000
"""Bytes. Decoding and judging each take much longer when they push each other out of the processor's cache."""


def _nothing(*_: object) -> None:
    pass


@dataclass(frozen=True)
class ReplayRequest:
    pools: list[str]
    span: TimeRange
    rules: RuleSettings
    trial: bool = False
    """Use `rules` throughout, and not the settings that were in force at the time."""
    reparse: bool = False
    on_revision: Callable[[Incident], object] = _nothing
    on_progress: Callable[[str, int], object] = _nothing


@dataclass
class ReplayResult:
    latest: dict[str, Incident] = field(default_factory=dict)
    coverage: list[Coverage] = field(default_factory=list)
    records: int = 0
    unreadable: int = 0
    without_text: int = 0
    """Batches that could not be parsed again."""


class RunReplay:
    def __init__(self, archive: Archive, request: ReplayRequest, pool: str, run: str, outcome: ReplayResult) -> None:
        self._archive, self._request, self._pool, self._outcome = archive, request, pool, outcome
        self._loaded = run.startswith(LOADED)
        self.trial = request.trial or request.reparse or self._loaded
        self._ticking = False
        self.engine: Engine | None = None

    def play(self, segments: list[Segment], seqs: range) -> bool:
        """Returns False if it came to the end of the time that was asked for."""
        request = self._request
        wanted = [segment for segment in segments if segment.last >= seqs.start and segment.first < seqs.stop]
        observations = self._observations(wanted, seqs)
        for observation, more in paced(observations) if self._loaded else zip(observations, repeat(False)):
            if self.engine is None:
                if not begins_a_pool(observation):
                    continue
                self.engine = self._newborn(observation, segments)
            if not self._ticking or isinstance(observation, Tick):
                if observation.at > request.span.until:
                    return False
                stop_if_unwanted()
                request.on_progress(observation.pool, observation.at)
            if not (self.trial and isinstance(observation, Reconfigured)):
                self._feed(self.engine, observation, more)
        return True

    def finish(self) -> None:
        if self.engine:
            self._note([] if self._ticking else self.engine.finish())
            self._outcome.coverage.append(self.engine.coverage())

    def restore(self, checkpoint: Segment) -> bool:
        """Its incidents take the place of those that could still change. False if it cannot be used."""
        if not (engine := checkpoints.restore(self._archive, checkpoint)):
            return False
        for incident in self.engine.incidents() if self.engine else ():
            self._outcome.latest.pop(incident.id, None)
        self._outcome.latest.update((incident.id, incident) for incident in engine.incidents())
        self.engine = engine
        self._ticking = not self._loaded
        seen, rules = engine.coverage(), self._request.rules
        if self.trial and engine.settings != rules.for_pool(seen.pool):
            self._note(engine.feed(Reconfigured(pool=seen.pool, source="replay", at=seen.at, settings=rules)))
        return True

    def _feed(self, engine: Engine, observation: Observation, more: bool) -> None:
        self._outcome.records += 1
        try:
            revisions = engine.feed(observation, more)
        except Exception:  # the correlator too sets such a record aside and goes on
            self._outcome.unreadable += 1
        else:
            self._note(revisions)

    def _newborn(self, first: Observation, segments: list[Segment]) -> Engine:
        """The settings of a live engine follow its birth in the sequence among its first ticks."""
        rules, ticks = self._request.rules, 0
        for line in () if self._loaded else self._archive.in_order(segments):
            ticks += b'"type":"tick"' in line
            for found in _decoded(line) if b'"type":"reconfigured"' in line else ():
                if isinstance(found, Reconfigured):
                    rules, ticks = rules if self.trial else found.settings, 2
            if ticks >= 2:
                break
        self._ticking = ticks > 0
        return Engine.live(first, rules) if self._ticking else Engine(first.pool, rules)

    def _observations(self, segments: list[Segment], seqs: range) -> Iterator[Observation]:
        reparser = None
        if self._request.reparse:
            from condor_triage.archiver.reparse import Reparser

            reparser = Reparser(self._archive, self._pool, self._request.rules)
        for lines in _in_bulk(line for line in self._archive.in_order(segments) if seq_of(line) in seqs):
            scanned = [reparser.batches_for(line) if reparser else [] for line in lines]
            decoded = [batches or _decoded(line) for batches, line in zip(scanned, lines, strict=True)]
            for batches, observations in zip(scanned, decoded, strict=True):
                self._outcome.without_text += batches is None
                self._outcome.unreadable += not observations
                yield from observations

    def _note(self, revisions: Iterable[Incident]) -> None:
        for incident in revisions:
            self._outcome.latest[incident.id] = incident
            self._request.on_revision(incident)


def _in_bulk(lines: Iterable[bytes]) -> Iterator[list[bytes]]:
    bulk, size = [], 0
    for line in lines:
        bulk.append(line)
        if (size := size + len(line)) >= DECODED_AT_ONCE:
            yield bulk
            bulk, size = [], 0
    yield bulk


def _decoded(line: bytes) -> Sequence[Observation]:
    """Nothing if it cannot be read."""
    try:
        return (decode_observation(line),)
    except ValidationError:
        return ()
