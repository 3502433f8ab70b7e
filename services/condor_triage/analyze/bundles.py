"""Packs records tightly, for their way to another process or a wait on disk."""

import marshal
import pickle
from collections.abc import Iterable, Iterator
from dataclasses import fields
from itertools import starmap
from operator import attrgetter

from condor_triage.analyze.reading import Ranked, Record
from condor_triage.messages.log_batch import Events, LogBatch, Sample

BUNDLE_BYTES = 512 << 10
"""Of log that one bundle stands for."""
SMALLEST_RECORD = 2048
NO_BACK_REFERENCES = 2  # marshal's last version that does not look up each object
_values_of = attrgetter(*(field.name for field in fields(Sample)))


def pack(items: Iterable[Ranked]) -> Iterator[bytes]:
    bundle: list[tuple[int, int, Record | bytes]] = []
    covered = 0
    for time, number, record in items:
        covered += SMALLEST_RECORD
        if isinstance(record, LogBatch):
            bundle.append((time, number, _packed(record)))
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
            yield time, number, _unpacked(record) if isinstance(record, bytes) else record


def _packed(batch: LogBatch) -> bytes:
    """In under two thirds of JSON's time, and half of pickle's. A field is part of one line, so it has no break."""
    events = {
        name: (
            found.times,
            found.counts,
            {field: "\n".join(column) for field, column in found.fields.items()},
            list(map(_values_of, found.samples)),
        )
        for name, found in batch.events.items()
    }
    return marshal.dumps((batch.model_dump(exclude={"events"}), events), NO_BACK_REFERENCES)


def _unpacked(data: bytes) -> LogBatch:
    head, events = marshal.loads(data)
    for name, (times, counts, columns, samples) in events.items():
        events[name] = Events.model_construct(
            times=times,
            counts=counts,
            fields={field: column.split("\n") for field, column in columns.items()},
            samples=list(starmap(Sample, samples)),
        )
    return LogBatch(**head, events=events)
