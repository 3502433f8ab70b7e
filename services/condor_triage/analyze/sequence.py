"""All saved input as one sequence of observations."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path

from condor_triage.analyze import ordering
from condor_triage.analyze.dumps import Dumps
from condor_triage.analyze.ends import Ends
from condor_triage.analyze.finding import Finder
from condor_triage.analyze.hosts import Hosts
from condor_triage.analyze.input_format import Context
from condor_triage.analyze.merging import read_logs
from condor_triage.analyze.notes import Notes
from condor_triage.analyze.reading import Job, Outcome
from condor_triage.analyze.scratch import Scratch
from condor_triage.analyze.survey import survey
from condor_triage.analyze.zone_check import check_zone
from condor_triage.config.settings import Settings
from condor_triage.diagnosis.catalogue import catalogue_for
from condor_triage.errors import UserError
from condor_triage.logs.printable import printable
from condor_triage.messages.coverage import LogCoverage
from condor_triage.messages.log_batch import LogBatch
from condor_triage.messages.observations import Observation
from condor_triage.messages.raw import RawLines
from condor_triage.messages.snapshot import Snapshot
from condor_triage.runtime.condor_host import DEFAULT_POOL

MAX_REASONS = 10
LEFT_BEHIND = 3600
"""A host whose logs end this long before the input does is judged then, while the engine still has its events."""
Progress = Callable[[int, int], object]
"""Is told the bytes read so far, and about how many there are: 0 while archives are still being unpacked."""


class SavedInput:
    """Surveyed once; it can then be read any number of times."""

    def __init__(
        self, paths: Iterable[Path | str], settings: Settings, scratch_folder: Path, progress: Progress
    ) -> None:
        scratch, self._found = Scratch(scratch_folder, lambda: progress(0, 0)), Notes()
        self._progress = progress
        self._catalogue = catalogue_for(settings.rules)
        files = survey(Finder(scratch, self._found).files(paths), scratch, self._found)
        self._parts = files.parts
        self._dumps = Dumps(files.dumps, self._catalogue.attributes)
        self._others, self._settings = files.others, settings
        self._host_of = Hosts(self._parts, self._dumps.machines, settings.host).of
        collectors = self._dumps.machines.by_ad_type.get("Collector") or {
            part.host for part in self._parts if part.log.daemon == "collector" and part.alias
        }
        self.pool = settings.pool or min(collectors, default=DEFAULT_POOL)
        self._dump_sizes = {file.path: file.expected_size for file in files.dumps}
        self._size = sum(part.file.expected_size for part in self._parts) + sum(self._dump_sizes.values())
        self.notes = Notes()
        self.zone = settings.zone()
        ordering.date_parts(self._parts, self.zone, self._dumps.times)
        self.zone_warning = self._settle_zone()

    def _settle_zone(self) -> str:
        """The local zone is only a guess, and gives way to the ads. One that the user has named does not."""
        wrong = check_zone(self._parts, self._dumps, self.zone)
        if wrong is None:
            return ""
        if wrong.better and not self._settings.timezone:
            self.zone = wrong.better
            ordering.date_parts(self._parts, self.zone, self._dumps.times)
            return f"{wrong.finding} They were read so; to follow daylight saving too, name their zone with --timezone."
        cure = f"Name their zone, such as --timezone {wrong.better}" if wrong.better else "Analyze one zone at a time"
        return f"{wrong.finding} Logs and ads do not line up, and the diagnosis may be wrong. {cure}."

    def read(self, on_raw: Callable[[RawLines], object] | None = None) -> Iterator[Observation]:
        """Raises UserError at the end if nothing could be used. `notes` is complete by then."""
        self.notes = Notes([*self._found.inputs], [*filter(None, [self.zone_warning]), *self._found.warnings])
        job = Job(self.pool, self.zone, self._catalogue.signatures, on_raw is not None)
        context = Context(
            self.pool, self.zone, self._settings, self.notes, self._host_of, self._dumps.files, self._others
        )
        others = [known.read(files, context) for known, files in self._others.items()]
        besides_logs = heapq.merge(self._dumps.snapshots(self.pool, self.notes), *others, key=lambda item: item.at)
        timed = ((observation.at, -1, observation) for observation in besides_logs)
        self._ends = ends = Ends(self.pool, self._parts)
        newest, done = None, 0
        with closing(read_logs(ordering.logs_of(self._parts, self.zone), job)) as logs:
            for time, _, record in heapq.merge(timed, logs, key=lambda item: item[0]):
                if isinstance(record, Outcome):
                    ends.add(record)
                    self.notes.inputs.append(record.file)
                    if record.problem:
                        self.notes.warn(record.file.path, record.problem)
                    continue
                assert record
                if isinstance(record, RawLines):
                    assert on_raw
                    on_raw(record)
                    continue
                if isinstance(record, LogBatch):
                    done += record.end - record.start
                elif isinstance(record, Snapshot):
                    done += self._dump_sizes.get(record.path, 0) // record.parts
                self._progress(done, self._size)
                yield from ends.heartbeats(newest or time, until=time - LEFT_BEHIND)
                newest = time
                yield record
        if newest is None:
            raise UserError(self._nothing_usable())
        yield from ends.heartbeats(newest)

    def logs_read(self) -> list[LogCoverage]:
        return self._ends.coverage()

    def _nothing_usable(self) -> str:
        reasons = self.notes.warnings or [f"{item.path}: {item.note or 'is empty'}" for item in self.notes.inputs]
        more = [f"and {len(reasons) - MAX_REASONS:,} more"] if len(reasons) > MAX_REASONS else []
        lines = [
            "found no HTCondor logs or ads to read",
            *(reasons[:MAX_REASONS] or ["the input holds no files"]),
            *more,
        ]
        return "\n  ".join(map(printable, lines))
