"""Publishing to the embedded bus, within its budget and on a full disk."""

import sqlite3
import threading
import time
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import zstandard

from condor_triage.bus.interface import BusError, Consumer, Outgoing, Partition, Reader, Topic, refuse_oversized
from condor_triage.bus.sqlite import retention
from condor_triage.bus.sqlite.database import Database
from condor_triage.bus.sqlite.following import Cursor, SqliteConsumer, SqliteReader
from condor_triage.runtime.disk import has_room
from condor_triage.runtime.disk_reserve import take_reserve

COMPACTED = frozenset({Topic.STATE, Topic.CONTROL, Topic.DEAD_LETTERS})
BULK = frozenset({Topic.OBSERVATIONS, Topic.RAW, Topic.DEAD_LETTERS})
BULK_SHARE = 0.75
"""The rest is kept for checkpoints and incidents, so that the correlator can always work off a full bus."""
URGENT_SHARE = 0.97  # sizes are estimates
RESERVE = 16 * 2**20
"""What the file takes from the disk in advance. Its write-ahead log takes half as much."""
TIDY_EVERY = 60


class SqliteBus:
    def __init__(self, directory: Path, budget: int, min_free: int = 0, repair: bool = False) -> None:
        self._directory, self._min_free = directory, min_free
        self._reserve = min(RESERVE, budget // 4)
        self._most = budget - self._reserve
        (directory / "ballast").unlink(missing_ok=True)  # release 0.2.0 kept a part of the reserve there
        self._database = Database(directory, repair)
        with self._database.reading() as db:
            db.create_function("unpacked", 1, lambda value: value and zstandard.decompress(value).decode("latin-1"))
            db.execute(f"PRAGMA wal_autocheckpoint = {max(self._reserve // 8 // 4096, 1)}")
            db.execute(f"PRAGMA journal_size_limit = {self._reserve // 2}")
        self._wakeups: dict[threading.Event, Sequence[Topic]] = {}
        self._tidied, self._clock = time.monotonic(), retention.CautiousClock()

    def publish(self, records: Sequence[Outgoing]) -> None:
        if records:
            self._write("", {}, records)

    def consumer(self, group: str, topics: Sequence[Topic]) -> Consumer:
        with self._database.reading() as db:
            take_reserve(db, self._database.path, self._reserve)
        return SqliteConsumer(Cursor(self._database, topics, self._wakeups), group, self._write)

    def reader(self, topics: Sequence[Topic], prefix: str = "") -> Reader:
        return SqliteReader(Cursor(self._database, topics, self._wakeups))

    def latest(self, topic: Topic, prefix: str | tuple[str, ...] = "") -> dict[str, bytes]:
        query = (
            "SELECT key, value FROM records WHERE value IS NOT NULL AND offset IN"
            " (SELECT max(offset) FROM records WHERE topic = ? AND key BETWEEN ? AND ? GROUP BY key)"
        )
        with self._database.reading() as db:
            starts = [prefix] if isinstance(prefix, str) else prefix
            rows = [row for start in starts for row in db.execute(query, (topic, start, f"{start}\U0010ffff"))]
            return {key: zstandard.decompress(value) for key, value in rows}

    def values_at(self, partition: Partition, offsets: Collection[int]) -> dict[int, bytes]:
        query = "SELECT value FROM records WHERE offset = ? AND value IS NOT NULL"
        with self._database.reading() as db:
            return {at: zstandard.decompress(value) for at in offsets for (value,) in db.execute(query, (at,))}

    def partition_of(self, pool: str) -> Partition:
        return Partition(Topic.OBSERVATIONS, 0)

    def dropped(self) -> dict[tuple[Topic, str], int]:
        with self._database.reading() as db:
            return retention.dropped(db)

    def is_intact(self) -> bool:
        return self._database.is_intact()

    def close(self) -> None:
        self._database.close()

    def _write(self, group: str, next_offsets: Mapping[Partition, int], records: Sequence[Outgoing]) -> None:
        refuse_oversized(records)
        now = int(time.time())
        rows = [
            (topic, key, now, None if value is None else zstandard.compress(value, 1)) for topic, key, value in records
        ]
        topics = {record.topic for record in records}
        with self._database.writing() as db:
            for partition, offset in next_offsets.items():
                query = "UPDATE groups SET next = ?, seen = ? WHERE topic = ? AND name = ?"
                db.execute(query, (offset, now, partition.topic, group))
            if time.monotonic() - self._tidied > TIDY_EVERY:
                self._tidied = time.monotonic()
                retention.tidy(db, self._clock.surely_past())
            if rows:
                self._insert(db, rows, topics)
        for wakeup, wanted in self._wakeups.copy().items():
            if not topics.isdisjoint(wanted):
                wakeup.set()

    def _insert(
        self, db: sqlite3.Connection, rows: list[tuple[Topic, str, int, bytes | None]], topics: set[Topic]
    ) -> None:
        replaced = [(topic, key) for topic, key, _, _ in rows if topic in COMPACTED]
        db.executemany("DELETE FROM records WHERE topic = ? AND key = ?", replaced)
        size = sum(len(value or b"") + 200 for *_, value in rows)
        limit, bulk = self._most, topics <= BULK
        if not has_room(self._directory, self._min_free if bulk else 0, size + self._reserve):
            limit = min(limit, max(self._database.path.stat().st_size, self._reserve))
        if not retention.make_room(db, int(limit * (BULK_SHARE if bulk else URGENT_SHARE)) - size, topics):
            cure = "raise `budget`" if limit == self._most else "free some disk space"
            raise BusError(f"the bus is full at {limit // 2**20} MB; is the correlator running? If so, {cure}")
        db.executemany("INSERT INTO records (topic, key, at, value) VALUES (?, ?, ?, ?)", rows)
