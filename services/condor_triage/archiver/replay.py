"""Runs archived observations through the engine. It writes nothing and tells nobody."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain

from pydantic import ValidationError

from condor_triage.archiver import checkpoints
from condor_triage.archiver.archive import Archive
from condor_triage.archiver.layout import END_OF_TIME, LOADED, Segment, Span, Stream, seq_of
from condor_triage.diagnosis.engine import Engine
from condor_triage.diagnosis.pacing import paced
from condor_triage.diagnosis.timeline.pool import HORIZON
from condor_triage.messages.coverage import Coverage
from condor_triage.messages.incident import Incident
from condor_triage.messages.observations import Forget, Observation, Reconfigured, Tick, decode_observation
from condor_triage.messages.rule_settings import RuleSettings

Numbered = tuple[int, Observation]


@dataclass(frozen=True)
class Request:
    pools: list[str]
    span: Span
    rules: RuleSettings
    trial: bool = False
    """Use `rules` throughout, and not the settings that were in force at the time."""
    reparse: bool = False
    on_revision: Callable[[Incident], object] = lambda _: None
    on_progress: Callable[[str, int], object] = lambda _pool, _time: None


@dataclass
class Outcome:
    latest: dict[str, Incident] = field(default_factory=dict)
    coverage: list[Coverage] = field(default_factory=list)
    records: int = 0
    unreadable: int = 0
    without_text: int = 0
    """Batches that could not be parsed again."""


def replay(archive: Archive, request: Request) -> Outcome:
    outcome = Outcome()
    for pool in request.pools:
        in_span = archive.segments_in(Stream.OBSERVATIONS, pool, request.span)
        for run in dict.fromkeys(segment.run for segment in in_span):
            _Run(archive, request, pool, run, outcome).play()
    outcome.latest = {key: item for key, item in outcome.latest.items() if is_within(item, request.span)}
    return outcome


def is_within(incident: Incident, span: Span) -> bool:
    ended = incident.ended_at.timestamp() if incident.ended_at else END_OF_TIME
    return span.meets(incident.started_at.timestamp(), ended)


class _Run:
    def __init__(self, archive: Archive, request: Request, pool: str, run: str, outcome: Outcome) -> None:
        self._archive, self._request, self._pool, self._run, self._outcome = archive, request, pool, run, outcome
        self._trial = request.trial or request.reparse or run.startswith(LOADED)
        self._ticking = False
        self._engine: Engine | None = None
        self._sure_at: int | None = None
        """How many files were damaged when the engine was last known to equal the live one."""

    def play(self) -> None:
        request = self._request
        start = self._start()
        window = Span(start.since - HORIZON if start else 0, request.span.until)
        segments = [item for item in self._of_run(Stream.OBSERVATIONS, window) if not start or item.last >= start.first]
        later = [] if self._trial else [item for item in self._of_run(Stream.CHECKPOINTS, window) if item != start]
        later.sort(key=lambda item: -item.first)
        with closing(self._observations(segments, start.first if start else 0)) as observations:
            for seq, observation, more in self._paced(observations):
                while later and later[-1].first <= seq:
                    self._put_right(later.pop())
                if self._engine is None:
                    if isinstance(observation, Tick | Reconfigured | Forget):
                        continue
                    self._engine = self._newborn(observation, segments)
                if isinstance(observation, Tick) or not self._ticking:
                    if observation.at > request.span.until:
                        break
                    request.on_progress(observation.pool, observation.at)
                if not (self._trial and isinstance(observation, Reconfigured)):
                    self._feed(self._engine, observation, more)
        if self._engine:
            self._note([] if self._ticking else self._engine.finish())
            self._outcome.coverage.append(self._engine.coverage())

    def _paced(self, observations: Iterator[Numbered]) -> Iterator[tuple[int, Observation, bool]]:
        """Loaded logs are judged as `analyze` does, and live ones as the correlator did."""
        if self._run.startswith(LOADED):
            return ((0, observation, more) for observation, more in paced(item for _, item in observations))
        return ((seq, observation, False) for seq, observation in observations)

    def _feed(self, engine: Engine, observation: Observation, more: bool) -> None:
        self._outcome.records += 1
        try:
            revisions = engine.feed(observation, more)
        except Exception:  # the correlator too sets such a record aside and goes on
            self._outcome.unreadable += 1
        else:
            self._note(revisions)

    def _put_right(self, checkpoint: Segment) -> None:
        """An engine that may have missed its beginning, or has missed a damaged file, gives way to the live one."""
        if self._sure_at != len(self._archive.damaged):
            self._restore(checkpoint)

    def _start(self) -> Segment | None:
        """A trial starts earlier, so that nothing which the old settings saw or missed is still in view."""
        request = self._request
        latest = request.span.since - (HORIZON if request.trial or request.reparse else 0)
        for folder in reversed(self._archive.folders(Stream.CHECKPOINTS, self._pool, Span(0, latest))):
            for segment in reversed(self._archive.segments(folder)):
                if segment.run == self._run and segment.since <= latest and self._restore(segment):
                    return segment
        return None

    def _restore(self, checkpoint: Segment) -> bool:
        if not (engine := checkpoints.restore(self._archive, checkpoint)):
            return False
        for incident in self._engine.incidents() if self._engine else ():
            self._outcome.latest.pop(incident.id, None)
        self._outcome.latest.update((incident.id, incident) for incident in engine.incidents())
        self._engine, self._sure_at = engine, len(self._archive.damaged)
        self._ticking = not self._run.startswith(LOADED)
        seen, rules = engine.coverage(), self._request.rules
        if self._trial and engine.settings != rules.for_pool(seen.pool):
            self._note(engine.feed(Reconfigured(pool=seen.pool, source="replay", at=seen.at, settings=rules)))
        return True

    def _newborn(self, first: Observation, segments: list[Segment]) -> Engine:
        """Made as the correlator makes one, whose settings follow in the sequence among its first ticks."""
        rules, ticks = self._request.rules, 0
        for line in () if self._run.startswith(LOADED) else self._archive.in_order(segments):
            ticks += b'"type":"tick"' in line
            if b'"type":"reconfigured"' in line and isinstance(found := _decoded(line), Reconfigured):
                rules, ticks = rules if self._trial else found.settings, 2
            if ticks >= 2:
                break
        engine = Engine(first.pool, rules)
        self._ticking = ticks > 0
        if self._ticking:
            engine.feed(Tick(pool=first.pool, source="correlator", at=first.at))
        return engine

    def _observations(self, segments: list[Segment], first: int) -> Generator[Numbered, None, None]:
        lines = (line for line in self._archive.in_order(segments) if seq_of(line) >= first)
        if self._request.reparse:
            from condor_triage.archiver.reparse import Reparser

            reparser = Reparser(self._archive, self._pool, self._request.rules, self._decode)
            try:
                yield from reparser.observations(lines)
            finally:
                self._outcome.without_text += reparser.without_text
        else:
            yield from chain.from_iterable(map(self._decode, lines))

    def _decode(self, line: bytes) -> list[Numbered]:
        observation = _decoded(line)
        self._outcome.unreadable += observation is None
        return [] if observation is None else [(seq_of(line), observation)]

    def _of_run(self, stream: Stream, span: Span) -> Iterator[Segment]:
        return (item for item in self._archive.segments_in(stream, self._pool, span) if item.run == self._run)

    def _note(self, revisions: Iterable[Incident]) -> None:
        for incident in revisions:
            self._outcome.latest[incident.id] = incident
            self._request.on_revision(incident)


def _decoded(line: bytes) -> Observation | None:
    try:
        return decode_observation(line)
    except ValidationError:
        return None
