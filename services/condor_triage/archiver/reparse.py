"""The archived sequence, with each batch made anew from its text. Other processes scan while this one diagnoses."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass, field

from pydantic import ValidationError

from condor_triage.archiver.archive import Archive
from condor_triage.archiver.raw_text import RawText, before
from condor_triage.archiver.rescan import Rescanner
from condor_triage.diagnosis.catalogue import catalogue_for
from condor_triage.messages.log_batch import LogBatch
from condor_triage.messages.observations import Observation
from condor_triage.messages.rule_settings import RuleSettings
from condor_triage.runtime.worker import workers as worker_processes

WORKERS = 3
"""Even on two cores, since logs are shared out before their sizes are known."""
ROUND_BYTES = 4 * 2**20
ROUNDS_AHEAD = 3
Task = tuple[LogBatch, list[bytes]]
Rescanned = list[list[bytes]]
"""The new batches for each task, as JSON, which is quicker than pickling them."""

_rescanner: Rescanner


@dataclass
class _Round:
    tasks: list[list[Task]]
    """For each worker."""
    lines: list[tuple[bytes, int | None]] = field(default_factory=list)
    """Each with the worker that scans its text."""
    results: list[Future[Rescanned]] = field(default_factory=list)
    size: int = 0


class Reparser:
    def __init__(
        self, archive: Archive, pool: str, rules: RuleSettings, decode: Callable[[bytes], list[Observation]]
    ) -> None:
        self._text, self._rules, self._decode = RawText(archive, pool), rules, decode
        self._loads = [0] * WORKERS
        self._worker_of: dict[tuple[str, str], int] = {}
        self.without_text = 0

    def observations(self, lines: Iterable[bytes]) -> Iterator[Observation]:
        with ExitStack() as stack:
            workers = [stack.enter_context(worker_processes(1)) for _ in self._loads]
            for begun in [worker.submit(_begin, self._rules) for worker in workers]:
                begun.result()
            under_way: deque[_Round] = deque()
            for next_round in self._rounds(lines):
                next_round.results = [
                    worker.submit(_rescan, tasks) for worker, tasks in zip(workers, next_round.tasks, strict=True)
                ]
                under_way.append(next_round)
                if len(under_way) > ROUNDS_AHEAD:
                    yield from self._finish(under_way.popleft())
            for remaining in under_way:
                yield from self._finish(remaining)

    def _rounds(self, lines: Iterable[bytes]) -> Iterator[_Round]:
        current = _Round([[] for _ in self._loads])
        for line in lines:
            worker = None
            if old := _batch_without_events(line):
                if records := self._text.take(old):
                    worker = self._assign(old)
                    current.tasks[worker].append((old, records))
                    current.size += old.end - old.start
                else:
                    self.without_text += old.end > old.start
            current.lines.append((line, worker))
            current.size += len(line)
            if current.size >= ROUND_BYTES:
                yield current
                current = _Round([[] for _ in self._loads])
        yield current

    def _assign(self, batch: LogBatch) -> int:
        """A log stays with one worker, which knows its previous lines."""
        worker = self._worker_of.setdefault((batch.host, batch.log.name), self._loads.index(min(self._loads)))
        self._loads[worker] += batch.end - batch.start
        return worker

    def _finish(self, finished: _Round) -> Iterator[Observation]:
        results = [iter(future.result()) for future in finished.results]
        for line, worker in finished.lines:
            if worker is not None and (batches := next(results[worker])):
                yield from map(LogBatch.model_validate_json, batches)
            else:
                self.without_text += worker is not None
                yield from self._decode(line)


def _batch_without_events(line: bytes) -> LogBatch | None:
    if b'"type":"log_batch"' not in line:
        return None
    try:
        return LogBatch.model_validate_json(before(b',"events":', line))
    except ValidationError:
        return None


def _begin(rules: RuleSettings) -> None:
    global _rescanner
    _rescanner = Rescanner(catalogue_for(rules).signatures)


def _rescan(tasks: list[Task]) -> Rescanned:
    return [[batch.encode() for batch in _rescanner.rescan(old, records)] for old, records in tasks]
