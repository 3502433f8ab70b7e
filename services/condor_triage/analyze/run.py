"""Runs the engine over saved logs and ads."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from condor_triage.analyze.sequence import Progress, SavedInput
from condor_triage.config.settings import Settings
from condor_triage.diagnosis.engine import Engine
from condor_triage.diagnosis.evidence import duration
from condor_triage.diagnosis.pacing import paced
from condor_triage.messages.incident import Incident
from condor_triage.messages.observations import Observation
from condor_triage.messages.queue import Queue
from condor_triage.messages.raw import RawLines
from condor_triage.messages.snapshot import Snapshot
from condor_triage.report import context
from condor_triage.report.analysis import Analysis, analysis_of

APART = 600
"""Logs and ads that miss each other by more seconds than this are worth a warning."""
OnRead = Callable[[Observation], object]


def analyze(
    paths: Iterable[Path | str],
    settings: Settings,
    progress: Progress | None = None,
    with_context: bool = False,
    on_read: OnRead = lambda _: None,
) -> Analysis:
    """A path of `-` is standard input. Raises UserError if nothing can be read. `with_context` costs a second pass."""
    with _saved_input(paths, settings, progress) as saved:
        analysis = _diagnose(saved, settings, on_read)
        if with_context:
            analysis.contexts = context.gather(analysis.incidents, saved.zone, saved.read)
        return analysis


def observations(
    paths: Iterable[Path | str],
    settings: Settings,
    on_raw: Callable[[RawLines], object] | None = None,
    on_warning: Callable[[str], object] = lambda _: None,
) -> Iterator[Observation]:
    """What `analyze` feeds the engine. With `on_raw`, which gets the redacted text, each record fits on a bus."""
    with _saved_input(paths, settings) as saved:
        yield from saved.read(on_raw)
        for warning in saved.notes.warnings:
            on_warning(warning)


@contextmanager
def _saved_input(
    paths: Iterable[Path | str], settings: Settings, progress: Progress | None = None
) -> Iterator[SavedInput]:
    with TemporaryDirectory(prefix="condor-triage-") as scratch:
        yield SavedInput(paths, settings, Path(scratch), progress or (lambda _done, _all: None))


def _diagnose(saved: SavedInput, settings: Settings, on_read: OnRead) -> Analysis:
    engine = Engine(saved.pool, settings.rules)
    latest: dict[str, Incident] = {}
    queues: dict[str, Queue] = {}
    for observation, more in paced(saved.read()):
        on_read(observation)
        if isinstance(observation, Snapshot) and observation.queue:
            queues[f"{observation.queue.schedd} {observation.queue.origin}"] = observation.queue
        latest.update((incident.id, incident) for incident in engine.feed(observation, more))
    latest.update((incident.id, incident) for incident in engine.finish())
    analysis = analysis_of(latest.values(), str(saved.zone))
    analysis.answers = [answer for queue in queues.values() for answer in queue.in_trouble()]
    analysis.warnings = list(dict.fromkeys(saved.notes.warnings))
    analysis.inputs = sorted(saved.notes.inputs, key=lambda item: item.path)
    analysis.coverage = [engine.coverage().model_copy(update={"logs": saved.logs_read()})]
    analysis.warnings[:0] = [] if saved.zone_warning else _apart(analysis)
    return analysis


def _apart(analysis: Analysis) -> list[str]:
    def times(content: str) -> list[int]:
        return [time for item in analysis.inputs if item.content == content for time in (item.first, item.last) if time]

    logs, ads = times("log"), times("ads")
    if not (logs and ads) or (apart := max(min(logs) - max(ads), min(ads) - max(logs))) <= APART:
        return []
    order = "begin {} after the last ads" if min(logs) > max(ads) else "end {} before the first ads"
    return [
        f"Read in {analysis.timezone}, the logs {order.format(duration(apart))}, so the two cannot be compared. "
        "If they were saved together, the zone is wrong: name it with --timezone."
    ]
