"""The shipper's durable state: how far each log is read, and the records that the bus has yet to confirm.

Records and the positions that they lead to are stored in one transaction, and only then sent. A crash before it
reads the same bytes again. A crash after it sends the very same records again, which their readers recognise.
"""

import contextlib
import logging
import shutil
import sqlite3
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import zstandard

from condor_triage.bus.interface import Outgoing, Topic
from condor_triage.errors import UserError

FORMAT = 1
RESERVE = 4 * 2**20
"""Stays allocated, as does room in the journal, so that the spool still works on a full disk."""
JOURNAL_RESERVE = 2**19
TAKE_BYTES = 128 * 2**10
TAKE_BUNDLES = 200
SCHEMA = f"""
PRAGMA auto_vacuum = INCREMENTAL;
BEGIN;
CREATE TABLE notes (name BLOB PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE bundles (id INTEGER PRIMARY KEY, topic TEXT NOT NULL, key TEXT NOT NULL, records BLOB NOT NULL);
CREATE INDEX bundles_by_topic ON bundles (topic, id);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
log = logging.getLogger(__name__)


class Bundle(NamedTuple):
    id: int
    topic: str
    key: str
    records: bytes
    """One JSON record a line, under zstd."""

    def unpack(self) -> list[Outgoing]:
        try:
            values = zstandard.decompress(self.records).split(b"\n")
        except zstandard.ZstdError as error:
            log.error("a bundle of %s in the spool is damaged, and lost: %s", self.topic, error)
            return []
        return [Outgoing(Topic(self.topic), self.key, value) for value in values]


class Spool:
    """Safe to share between threads. What the disk refuses is kept in memory, and stored when it can be."""

    def __init__(self, path: Path, budget: int, min_free: int) -> None:
        self._path, self._budget, self._min_free = path, budget, min_free
        self._db = _open(path)
        with contextlib.suppress(OSError), open(f"{path}-journal", "ab") as journal:
            journal.write(bytes(max(0, JOURNAL_RESERVE - journal.tell())))  # SQLite ignores what follows its header
        self._lock = threading.Lock()
        self._unsaved: dict[int, Bundle] = {}
        self._unsaved_notes: dict[bytes, bytes | None] = {}
        self._disk_failed = False
        self._waiting: dict[str, deque[tuple[int, int]]] = {Topic.OBSERVATIONS: deque(), Topic.RAW: deque()}
        self._last_id = self.size = 0
        for number, topic, size in self._db.execute("SELECT id, topic, length(records) FROM bundles ORDER BY id"):
            self._waiting[topic].append((number, size))
            self._last_id, self.size = number, self.size + size
        self.arrived = threading.Event()

    def notes(self) -> dict[bytes, bytes]:
        with self._lock:
            return dict(self._db.execute("SELECT name, value FROM notes"))

    def put(self, records: Sequence[Outgoing], notes: Mapping[bytes, bytes | None] | None = None) -> None:
        """A note of None is deleted."""
        packed = [
            (topic, key, zstandard.compress(b"\n".join(record.value or b"" for record in group), 1))
            for (topic, key), group in groupby(sorted(records, key=_destination), _destination)
        ]
        with self._lock:
            for topic, key, data in packed:
                self._last_id += 1
                self._unsaved[self._last_id] = Bundle(self._last_id, topic, key, data)
                self._waiting[topic].append((self._last_id, len(data)))
                self.size += len(data)
            self._unsaved_notes.update(notes or {})
            self._save()
        self.arrived.set()

    def take(self, topic: Topic) -> list[Bundle]:
        """The oldest that are unconfirmed, as many as suit one call to the bus."""
        bundles: list[Bundle] = []
        with self._lock:
            room = TAKE_BYTES
            for number, size in self._waiting[topic]:
                stored = self._db.execute("SELECT * FROM bundles WHERE id = ?", (number,))
                bundles.append(self._unsaved.get(number) or Bundle(*stored.fetchone()))
                room -= size
                if room <= 0 or len(bundles) == TAKE_BUNDLES:
                    break
        return bundles

    def release(self, bundles: Sequence[Bundle]) -> None:
        """For what `take` last gave. They leave the disk with the next write; a crash before it sends them again."""
        with self._lock:
            for bundle in bundles:
                self.size -= self._waiting[bundle.topic].popleft()[1]
                self._unsaved.pop(bundle.id, None)

    def fullness(self) -> float:
        """At 1, nothing more should be put."""
        with self._lock:
            in_memory = sum(len(bundle.records) for bundle in self._unsaved.values())
        if self.size < min(RESERVE, self._budget) // 2:
            return 0.0
        above_floor = self._path.stat().st_size if self._path.exists() else 0
        above_floor += shutil.disk_usage(self._path.parent).free - self._min_free
        # A quarter is left for the database's own overhead and for the put that passes the limit.
        return max(self.size / (0.75 * min(self._budget, max(above_floor, RESERVE))), in_memory / RESERVE)

    def close(self) -> None:
        with self._lock:
            self._save()
            self._db.close()

    def _save(self) -> None:
        try:
            with self._db:
                for topic, waiting in self._waiting.items():
                    oldest = waiting[0][0] if waiting else self._last_id + 1
                    self._db.execute("DELETE FROM bundles WHERE topic = ? AND id < ?", (topic, oldest))
                self._db.executemany("INSERT OR REPLACE INTO bundles VALUES (?, ?, ?, ?)", self._unsaved.values())
                for name, value in self._unsaved_notes.items():
                    if value is None:
                        self._db.execute("DELETE FROM notes WHERE name = ?", (name,))
                    else:
                        self._db.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", (name, value))
            if self.size < RESERVE and (spare := _free_bytes(self._db) - RESERVE) > RESERVE:
                self._db.executescript(f"PRAGMA incremental_vacuum({spare // _pragma(self._db, 'page_size')})")
        except sqlite3.OperationalError as error:
            if not self._disk_failed:
                log.warning("%s: %s; going on from memory, so a crash now would repeat some events", self._path, error)
            self._disk_failed = True
        else:
            self._unsaved, self._unsaved_notes, self._disk_failed = {}, {}, False


def _destination(record: Outgoing) -> tuple[Topic, str]:
    return record.topic, record.key


def _open(path: Path) -> sqlite3.Connection:
    try:
        return _connect(path)
    except sqlite3.OperationalError as error:
        raise UserError(f"{path}: {error}; free some disk space, or give --state another directory") from error
    except sqlite3.DatabaseError as error:
        log.error("%s: %s; setting it aside and reading the logs again", path, error)
        path.replace(path.with_suffix(".damaged"))
        return _connect(path)


def _connect(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(path, check_same_thread=False)
    # A journal that persists needs no new blocks on a full disk.
    db.executescript(f"PRAGMA journal_mode = PERSIST; PRAGMA journal_size_limit = {RESERVE}; PRAGMA cache_size = -256")
    db.execute("PRAGMA secure_delete = OFF")
    version = _pragma(db, "user_version")
    if version > FORMAT:
        raise UserError(f"{path} has format {version}; upgrade condor-triage to read it")
    if not version:
        db.executescript(SCHEMA)
        # Two transactions: pages that are freed before their commit are never written, and leave a hole.
        db.executescript(f"INSERT INTO notes VALUES (x'', zeroblob({RESERVE})); DELETE FROM notes")
    if (verdict := _pragma(db, "quick_check(1)")) != "ok":
        raise sqlite3.DatabaseError(verdict)
    return db


def _free_bytes(db: sqlite3.Connection) -> int:
    return int(_pragma(db, "freelist_count") * _pragma(db, "page_size"))


def _pragma(db: sqlite3.Connection, name: str) -> Any:
    return db.execute(f"PRAGMA {name}").fetchone()[0]
