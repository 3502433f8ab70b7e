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
from condor_triage.runtime.disk_reserve import take_reserve

FORMAT = 1
RESERVE = 4 * 2**20
"""What the file takes from the disk in advance, and never gives back."""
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
    """Safe to share between threads."""

    def __init__(self, path: Path, budget: int, min_free: int) -> None:
        self._path, self._budget, self._min_free = path, budget, min_free
        self._db = _open(path)
        take_reserve(self._db, path, RESERVE)
        self._lock = threading.Lock()
        self.refusal = ""
        """Why the last `put` failed, if it did."""
        self._waiting: dict[str, deque[tuple[int, int]]] = {Topic.OBSERVATIONS: deque(), Topic.RAW: deque()}
        self._last_id = self.size = 0
        for number, topic, size in self._db.execute("SELECT id, topic, length(records) FROM bundles ORDER BY id"):
            self._waiting[topic].append((number, size))
            self._last_id, self.size = number, self.size + size
        self.arrived = threading.Event()

    def notes(self) -> dict[bytes, bytes]:
        with self._lock:
            return dict(self._db.execute("SELECT name, value FROM notes"))

    def put(self, records: Sequence[Outgoing], notes: Mapping[bytes, bytes | None] | None = None) -> bool:
        """Stores all, or nothing and returns False if the disk refuses. A note of None is deleted."""
        packed = [
            (topic, key, zstandard.compress(b"\n".join(record.value or b"" for record in group), 1))
            for (topic, key), group in groupby(sorted(records, key=_destination), _destination)
        ]
        with self._lock:
            bundles = [Bundle(number, *parts) for number, parts in enumerate(packed, self._last_id + 1)]
            try:
                if self.refusal:
                    self._save([], {})  # pages are reused without room in the journal only once they are free
                self._save(bundles, notes or {})
            except sqlite3.OperationalError as error:
                if not self.refusal:
                    log.warning("%s: %s; the logs are not read until it can be written", self._path, error)
                self.refusal = str(error)
                return False
            self.refusal = ""
            for bundle in bundles:
                self._waiting[bundle.topic].append((bundle.id, len(bundle.records)))
                self._last_id, self.size = bundle.id, self.size + len(bundle.records)
            self._shrink()
        self.arrived.set()
        return True

    def take(self, topic: Topic) -> list[Bundle]:
        """The oldest that are unconfirmed, as many as suit one call to the bus."""
        bundles: list[Bundle] = []
        with self._lock:
            room = TAKE_BYTES
            for number, size in self._waiting[topic]:
                bundles.append(Bundle(*self._db.execute("SELECT * FROM bundles WHERE id = ?", (number,)).fetchone()))
                room -= size
                if room <= 0 or len(bundles) == TAKE_BUNDLES:
                    break
        return bundles

    def release(self, bundles: Sequence[Bundle]) -> None:
        """For what `take` last gave. They leave the disk with the next write; a crash before it sends them again."""
        with self._lock:
            for bundle in bundles:
                self.size -= self._waiting[bundle.topic].popleft()[1]

    def fullness(self) -> float:
        """At 1, nothing more should be put."""
        if self.size < min(RESERVE, self._budget) // 2:
            return 0.0
        above_floor = self._path.stat().st_size if self._path.exists() else 0
        above_floor += shutil.disk_usage(self._path.parent).free - self._min_free
        # A quarter is left for the database's own overhead and for the put that passes the limit.
        return self.size / (0.75 * min(self._budget, max(above_floor, RESERVE)))

    def close(self) -> None:
        self.put([])
        with self._lock:
            self._db.close()

    def _save(self, bundles: Sequence[Bundle], notes: Mapping[bytes, bytes | None]) -> None:
        with self._db:
            for topic, waiting in self._waiting.items():
                oldest = waiting[0][0] if waiting else self._last_id + 1
                self._db.execute("DELETE FROM bundles WHERE topic = ? AND id < ?", (topic, oldest))
            self._db.executemany("INSERT OR REPLACE INTO bundles VALUES (?, ?, ?, ?)", bundles)
            for name, value in notes.items():
                if value is None:
                    self._db.execute("DELETE FROM notes WHERE name = ?", (name,))
                else:
                    self._db.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", (name, value))

    def _shrink(self) -> None:
        """After an outage, gives back to the disk all but the reserve."""
        with contextlib.suppress(sqlite3.OperationalError):
            if self.size < RESERVE and (spare := _free_bytes(self._db) - RESERVE) > RESERVE:
                self._db.executescript(f"PRAGMA incremental_vacuum({spare // _pragma(self._db, 'page_size')})")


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
    db.executescript("PRAGMA journal_mode = PERSIST; PRAGMA cache_size = -256; PRAGMA secure_delete = OFF")
    version = _pragma(db, "user_version")
    if version > FORMAT:
        raise UserError(f"{path} has format {version}; upgrade condor-triage to read it")
    if not version:
        db.executescript(SCHEMA)
    if (verdict := _pragma(db, "quick_check(1)")) != "ok":
        raise sqlite3.DatabaseError(verdict)
    return db


def _free_bytes(db: sqlite3.Connection) -> int:
    return int(_pragma(db, "freelist_count") * _pragma(db, "page_size"))


def _pragma(db: sqlite3.Connection, name: str) -> Any:
    return db.execute(f"PRAGMA {name}").fetchone()[0]
