"""Packs a batch tightly, for its way from another process or a wait on disk."""

import marshal
from dataclasses import fields
from itertools import starmap
from operator import attrgetter

from condor_triage.messages.log_batch import Events, LogBatch, Sample

NO_BACK_REFERENCES = 2  # marshal's last version that does not look up each object
STORM = 20
"""Rows a second. Such rows repeat their values, and the engine is much faster when equal ones are one object."""
_values_of = attrgetter(*(field.name for field in fields(Sample)))


def pack(batch: LogBatch) -> bytes:
    """In under two thirds of JSON's time, and half of pickle's."""
    events = {name: (_packed_rows(found), list(map(_values_of, found.samples))) for name, found in batch.events.items()}
    return marshal.dumps((batch.model_dump(exclude={"events"}), events), NO_BACK_REFERENCES)


def unpack(data: bytes) -> LogBatch:
    head, events = marshal.loads(data)
    for name, (rows, samples) in events.items():
        times, counts, columns = marshal.loads(rows)
        events[name] = Events(
            times=times,
            counts=counts or [1] * len(times),
            fields={field: _parted(column, len(times)) for field, column in columns.items()},
            samples=list(starmap(Sample, samples)),
        )
    return LogBatch(**head, events=events)


def _packed_rows(events: Events) -> bytes:
    times = events.times
    is_storm = len(times) > STORM * (times[-1] - times[0] + 1)
    columns = {field: _joined(column, is_storm) for field, column in events.fields.items()}
    counts = None if events.counts.count(1) == len(times) else events.counts
    return marshal.dumps((times, counts, columns), marshal.version if is_storm else NO_BACK_REFERENCES)


def _joined(column: list[str], is_storm: bool) -> str | list[str]:
    """A field is part of one line, so it has no break."""
    if column[0] == column[-1] and column.count(column[0]) == len(column):
        return column[0]
    first: dict[str, str] = {}
    return list(map(first.setdefault, column, column)) if is_storm else "\n".join(column)


def _parted(joined: str | list[str], rows: int) -> list[str]:
    if isinstance(joined, list):
        return joined
    return joined.split("\n") if "\n" in joined else [joined] * rows
