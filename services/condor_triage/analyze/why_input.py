"""Saved input for `why`."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from condor_triage.analyze.finding import Finder
from condor_triage.analyze.formats.jobs import FORMAT
from condor_triage.analyze.input_format import Context
from condor_triage.analyze.notes import Notes
from condor_triage.analyze.saved_jobs import SavedJobs
from condor_triage.analyze.scratch import Scratch
from condor_triage.analyze.survey import survey
from condor_triage.config.settings import Settings
from condor_triage.errors import UserError
from condor_triage.queue.explain import ScheddJobs


class Saved(NamedTuple):
    schedds: list[ScheddJobs]
    warnings: list[str]
    has_logs: bool
    """Of daemons, in which incidents may be found."""


def read_saved(paths: Iterable[str], settings: Settings) -> Saved:
    notes = Notes()
    with TemporaryDirectory(prefix="condor-triage-") as folder:
        scratch = Scratch(Path(folder))
        found = survey(Finder(scratch, notes).files(paths), scratch, notes)
        if not (found.dumps or FORMAT in found.others):
            wanted = "found no job ads, slots' ads, history, job event log or dagman.out to read"
            raise UserError("\n  ".join([wanted, *notes.warnings[:10]]))
        context = Context("", settings.zone(), settings, notes, lambda _: "", found.dumps, found.others)
        schedds = SavedJobs(found.others.get(FORMAT, []), context).latest()
    if FORMAT not in found.others:
        notes.warnings.append("the input holds no jobs; save them with condor_q -allusers -long")
    return Saved(schedds, list(dict.fromkeys(notes.warnings)), bool(found.parts))
