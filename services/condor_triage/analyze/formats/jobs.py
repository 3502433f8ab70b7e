"""Job ads, history, job event logs and dagman.out, as queues with their verdicts."""

from collections.abc import Iterator

from condor_triage.analyze.files import File
from condor_triage.analyze.input_format import Context, Readable
from condor_triage.analyze.job_files import content_of
from condor_triage.messages.snapshot import Snapshot


def _read(files: list[File], context: Context) -> Iterator[Snapshot]:
    from condor_triage.analyze.saved_jobs import SavedJobs  # most runs have no jobs, and start faster without

    return SavedJobs(files, context).snapshots()


FORMAT = Readable(lambda file, head: content_of(file, head) is not None, _read)
