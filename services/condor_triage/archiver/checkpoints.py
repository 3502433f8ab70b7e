"""The engine's state a few times a day, from which a replay can start."""

from condor_triage.archiver.archive import Archive
from condor_triage.archiver.layout import Folder, Segment, Stream, day_of, folder_name, plausible
from condor_triage.diagnosis.engine import Engine
from condor_triage.errors import UserError

EVERY = 6 * 3600
"""It divides a day, so that each day can be replayed without the one before."""


def save(archive: Archive, pool: str, run: str, next_seq: int, at: int, checkpoint: bytes) -> Segment:
    """`first` of the file is the first record that the engine had not seen. Its content is JSON under zstd already."""
    at = plausible(at)
    folder = Folder(day_of(at), Stream.CHECKPOINTS, folder_name(pool))
    segment = Segment(folder, at, at, run, next_seq, next_seq, len(checkpoint))
    archive.store.write(segment.key, checkpoint)
    return segment


def restore(archive: Archive, segment: Segment) -> Engine | None:
    try:
        return Engine.restore(archive.store.read(segment.key) or b"")
    except UserError as error:
        archive.pass_over(segment, f"cannot be used: {error}")
        return None
