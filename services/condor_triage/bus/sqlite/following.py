"""Consumers and readers of the embedded bus."""

import os
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from urllib.parse import quote

import zstandard

from condor_triage.bus.interface import BusError, Delivery, Outgoing, Partition, Record, Topic
from condor_triage.bus.sqlite.database import Database
from condor_triage.runtime.disk import try_lock

LOOK_EVERY = 0.5
"""Seconds between looks for what other processes have published. This process's own records wake it at once."""
MAX_RECORDS = 500
MAX_BYTES = 4 * 2**20
Write = Callable[[str, Mapping[Partition, int], Sequence[Outgoing]], None]


class Cursor:
    """A place in each of some topics."""

    def __init__(
        self, database: Database, topics: Sequence[Topic], wakeups: dict[threading.Event, Sequence[Topic]]
    ) -> None:
        self.database = database
        self.next = dict.fromkeys(topics, 0)
        self._unpack = zstandard.ZstdDecompressor().decompress
        self._wakeups, self._wakeup = wakeups, threading.Event()
        wakeups[self._wakeup] = topics

    def poll(self, timeout: float) -> list[Record]:
        deadline = time.monotonic() + timeout
        while True:
            self._wakeup.clear()
            records = [record for topic in self.next for record in self._fetch(topic)]
            left = deadline - time.monotonic()
            if records or left <= 0:
                return sorted(records, key=lambda record: record.offset)
            self._wakeup.wait(min(left, LOOK_EVERY))

    def remaining(self) -> int:
        query = "SELECT count(*) FROM records WHERE topic = ? AND offset >= ?"
        with self.database.reading() as db:
            return sum(db.execute(query, place).fetchone()[0] for place in self.next.items())

    def has_reached(self, end: int) -> bool:
        query = "SELECT 1 FROM records WHERE topic = ? AND offset >= ? AND offset < ? LIMIT 1"
        with self.database.reading() as db:
            return not any(db.execute(query, (*place, end)).fetchall() for place in self.next.items())

    def close(self) -> None:
        self._wakeups.pop(self._wakeup, None)

    def _fetch(self, topic: Topic) -> list[Record]:
        records, size = [], 0
        with self.database.reading() as db:
            query = "SELECT offset, key, value FROM records WHERE topic = ? AND offset >= ? ORDER BY offset LIMIT ?"
            with closing(db.execute(query, (topic, self.next[topic], MAX_RECORDS))) as rows:
                for offset, key, packed in rows:
                    value = packed and self._unpack(packed)
                    records.append(Record(Partition(topic, 0), offset, key, value))
                    if (size := size + len(value or b"")) > MAX_BYTES:
                        break
        if records:
            self.next[topic] = records[-1].offset + 1
        return records


class SqliteReader:
    def __init__(self, cursor: Cursor) -> None:
        self._cursor = cursor
        self._caught_up = False
        with cursor.database.reading() as db:
            self._end: int = db.execute("SELECT ifnull(max(offset), 0) + 1 FROM records").fetchone()[0]

    def poll(self, timeout: float) -> list[Record]:
        return self._cursor.poll(timeout)

    def caught_up(self) -> bool:
        self._caught_up = self._caught_up or self._cursor.has_reached(self._end)
        return self._caught_up

    def lag(self) -> int:
        return self._cursor.remaining()

    def close(self) -> None:
        self._cursor.close()


class SqliteConsumer:
    """The member that holds the group's file lock has every partition; others stand by until it closes or dies."""

    def __init__(self, cursor: Cursor, group: str, write: Write) -> None:
        self._cursor, self._group, self._write = cursor, group, write
        self._lock: int | None = None

    def poll(self, timeout: float) -> Delivery:
        if self._lock is not None:
            return Delivery(self._cursor.poll(timeout))
        try:
            self._lock = try_lock(self._cursor.database.path.with_name(f"{quote(self._group, safe='')}.lock"))
        except OSError as error:
            raise BusError(str(error)) from error
        if self._lock is None:
            time.sleep(min(timeout, LOOK_EVERY))
            return Delivery()
        with self._cursor.database.writing() as db:
            for topic in self._cursor.next:
                db.execute(
                    "INSERT INTO groups (topic, name, next, seen) VALUES (?1, ?2, 0, ?3)"
                    " ON CONFLICT (topic, name) DO UPDATE SET seen = ?3",
                    (topic, self._group, int(time.time())),
                )
                query = "SELECT next FROM groups WHERE topic = ? AND name = ?"
                (self._cursor.next[topic],) = db.execute(query, (topic, self._group)).fetchone()
        return Delivery(self._cursor.poll(0), assigned=[Partition(topic, 0) for topic in self._cursor.next])

    def commit(self, next_offsets: Mapping[Partition, int], publish: Sequence[Outgoing] = ()) -> None:
        if self._lock is None and next_offsets:
            raise BusError(f"this member of {self._group} has no partitions")
        self._write(self._group, next_offsets, publish)

    def lag(self) -> int:
        return 0 if self._lock is None else self._cursor.remaining()

    def close(self) -> None:
        self._cursor.close()
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None
