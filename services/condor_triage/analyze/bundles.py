"""Packs records tightly, for their way to another process or a wait on disk."""

import pickle
from collections.abc import Iterable, Iterator

from condor_triage.analyze.reading import Ranked, Record
from condor_triage.messages.log_batch import LogBatch

BUNDLE_BYTES = 512 << 10
"""Of log that one bundle stands for."""
SMALLEST_RECORD = 2048


def pack(items: Iterable[Ranked]) -> Iterator[bytes]:
    bundle: list[tuple[int, int, Record | bytes]] = []
    covered = 0
    for time, number, record in items:
        covered += SMALLEST_RECORD
        if isinstance(record, LogBatch):  # JSON takes two thirds of pickle's time
            bundle.append((time, number, record.encode()))
            covered += record.end - record.start
        else:
            bundle.append((time, number, record))
        if covered >= BUNDLE_BYTES:
            yield pickle.dumps(bundle)
            bundle, covered = [], 0
    yield pickle.dumps(bundle)


def unpack(bundles: Iterable[bytes]) -> Iterator[Ranked]:
    for bundle in bundles:
        for time, number, record in pickle.loads(bundle):
            yield time, number, LogBatch.model_validate_json(record) if isinstance(record, bytes) else record
