"""Takes one partition of the bus into the archive, each record once.

A flush writes the journal, then the files, and then the caller commits the offset. After a crash before the journal,
nothing has happened. After a crash later on, the bus delivers the same records again, the journal says where that
flush ended, and the very same files are written once more.
"""

import hashlib
import logging
import time
from collections.abc import Callable

from pydantic import AwareDatetime, Field, ValidationError

from condor_triage.archiver.archive import Archive
from condor_triage.archiver.layout import ROOT, Segment, Stream
from condor_triage.archiver.pending import UnwrittenRecords
from condor_triage.bus.interface import Outgoing, Partition, Record, Topic
from condor_triage.messages.base import Message, Model

log = logging.getLogger(__name__)


class Journal(Message):
    """The last flush that was begun."""

    run: str
    first: int
    digest: str
    """Of the record at `first`."""
    end: int
    ticks_before: dict[str, int] = Field(default_factory=dict)
    ticks_after: dict[str, int] = Field(default_factory=dict)


# Only what decides a record's place is read, so that records of a later release are kept too.
class _Observation(Model):
    pool: str
    at: int
    type: str


class _Raw(Model):
    pool: str
    first: int
    through: int


class _Incident(Model):
    pool: str
    updated_at: AwareDatetime


class PartitionWriter:
    def __init__(self, archive: Archive, partition: Partition, first_record: Record) -> None:
        self._archive, self._partition = archive, partition
        self._journal_key = f"{ROOT}/journals/{partition.topic}-{partition.number}.json"
        self.ticks: dict[str, int] = {}
        """Each pool's time, under which its observations are filed: senders' own clocks may be anything."""
        self.must_end_at: int | None = None
        """While a flush is being repeated."""
        journal = self._read_journal()
        if journal and first_record.offset >= journal.end:
            self.run, self.ticks = journal.run, journal.ticks_after
        elif journal and (first_record.offset, _digest(first_record)) == (journal.first, journal.digest):
            self.run, self.ticks, self.must_end_at = journal.run, journal.ticks_before, journal.end
        else:
            self.run = f"p{partition.number}t{time.time_ns() // 10**6}"
            if journal:
                log.warning("%s: the bus has begun its offsets anew; archiving them as a new run", partition.topic)
        self.pending = UnwrittenRecords(self.run)
        self.dead_letters: list[Outgoing] = []
        self._begun: Journal | None = None

    def is_due(self, anyway: bool) -> bool:
        if self._begun is None:
            return False
        return anyway if self.must_end_at is None else self._begun.end >= self.must_end_at

    def note(self, record: Record) -> None:
        """Called for every record, archived or not, before `add`."""
        if self._begun is None:
            first, digest = record.offset, _digest(record)
            self._begun = Journal(run=self.run, first=first, digest=digest, end=first, ticks_before=self.ticks)
        self._begun.end = record.offset + 1

    def add(self, record: Record, partition_of: Callable[[str], Partition]) -> None:
        """Raises ValueError if the record does not say where it belongs."""
        value = record.value or b""
        if self._partition.topic == Topic.OBSERVATIONS:
            seen = _Observation.model_validate_json(value)
            if seen.pool != record.key or not seen.pool or partition_of(seen.pool) != self._partition:
                raise ValueError("it is not in its pool's place")  # the correlator sends it on to there
            if seen.type == "tick":
                self.ticks[seen.pool] = seen.at
            now = self.ticks.get(seen.pool, seen.at)
            self.pending.add(Stream.OBSERVATIONS, seen.pool, now, now, record.offset, value)
        elif self._partition.topic == Topic.RAW:
            raw = _Raw.model_validate_json(value)
            self.pending.add(Stream.RAW, raw.pool, raw.first, raw.through, record.offset, value)
        else:
            incident = _Incident.model_validate_json(value)
            when = incident.updated_at.timestamp()
            self.pending.add(Stream.INCIDENTS, incident.pool, when, when, record.offset, value)

    def flush(self) -> tuple[int, list[Segment]]:
        """Returns the offset to commit, and the files. If it raises, the writer is of no further use."""
        journal, self._begun, self.must_end_at = self._begun, None, None
        assert journal
        journal.ticks_after = self.ticks
        self._archive.store.write(self._journal_key, journal.encode())
        return journal.end, [self._archive.write(segment, lines) for segment, lines in self.pending.take()]

    def _read_journal(self) -> Journal | None:
        stored = self._archive.store.read(self._journal_key)
        try:
            return Journal.model_validate_json(stored) if stored is not None else None
        except ValidationError:
            log.warning("%s is damaged; going on with a new run", self._journal_key)
            return None


def _digest(record: Record) -> str:
    return hashlib.sha256(record.value or b"").hexdigest()[:16]
