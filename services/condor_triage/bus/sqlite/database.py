"""The file, its tables and its one connection.

Every write is one SQLite transaction, synced before it returns: a crash leaves all of it or none.
"""

import contextlib
import math
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import zstandard

from condor_triage.bus.interface import BusError
from condor_triage.bus.sqlite.salvage import is_damage, is_intact, salvage
from condor_triage.errors import UserError
from condor_triage.runtime.disk_reserve import keeping_reserve

FILE_NAME = "bus.sqlite"
FORMAT = 1
BUSY_SECONDS = 20
REPAIR_EVERY = 60
REPAIR_REMEDY = "start or restart `watch`, which rebuilds it from the records that can still be read"
_TABLES = (
    """CREATE TABLE records (
        offset INTEGER PRIMARY KEY AUTOINCREMENT, topic TEXT NOT NULL, key TEXT NOT NULL, at INTEGER NOT NULL,
        value BLOB -- under zstd; null for a deleted key
    )""",
    "CREATE INDEX by_topic ON records (topic, offset)",
    "CREATE INDEX by_key ON records (topic, key, offset)",
    """CREATE TABLE groups (
        topic TEXT, name TEXT, next INTEGER NOT NULL, seen INTEGER NOT NULL, dropped INTEGER NOT NULL DEFAULT 0,
        PRIMARY KEY (topic, name)
    )""",
    f"PRAGMA user_version = {FORMAT}",
)
SCHEMA = f"BEGIN; {'; '.join(_TABLES)}; COMMIT"


class Database:
    def __init__(self, directory: Path, repair: bool = False) -> None:
        """Only a service repairs: a command that root runs must leave no file that the service cannot open."""
        self.path = directory / FILE_NAME
        self._repair_due = 0.0 if repair else math.inf
        self._lock = threading.Lock()
        try:
            if not self.path.exists():
                self._create()
            self._connection = _connect(self.path)
            (found,) = self._connection.execute("PRAGMA user_version").fetchone()
        except (sqlite3.OperationalError, OSError) as error:
            raise BusError(f"{self.path}: {error}") from error
        except sqlite3.DatabaseError as error:
            raise UserError(f"{self.path} is damaged ({error}); move {directory} away to start afresh") from error
        if found != FORMAT:
            cure = "upgrade condor-triage to read it" if found > FORMAT else f"move {directory} away to start afresh"
            raise UserError(f"{self.path} has format {found}; {cure}")
        if repair and not self.is_intact():
            with self.reading():
                self._repair()

    def is_intact(self) -> bool:
        """Reads the whole file."""
        with self.reading() as connection:
            return is_intact(connection)

    def _repair(self) -> None:
        self._repair_due = time.monotonic() + REPAIR_EVERY
        try:
            salvage(self._connection, self.path, SCHEMA)
        except (sqlite3.Error, OSError) as error:
            cure = f"free some disk space, or move {self.path.parent} away to start afresh"
            raise BusError(f"{self.path} is damaged and could not be rebuilt ({error}); {cure}") from error

    def _create(self) -> None:
        """The file appears whole, so a crash or a second process never meets it half made."""
        draft = self.path.with_suffix(f".{os.getpid()}.{threading.get_ident()}")
        draft.unlink(missing_ok=True)
        draft.touch(mode=0o600)
        try:
            with contextlib.closing(_connect(draft)) as connection:
                connection.executescript(f"{SCHEMA}; PRAGMA journal_mode = WAL")
            with contextlib.suppress(FileExistsError):
                os.link(draft, self.path)
        finally:
            draft.unlink()

    @contextlib.contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        if not self._lock.acquire(timeout=BUSY_SECONDS):
            raise BusError(f"{self.path}: no answer from the disk for {BUSY_SECONDS} s")
        try:
            yield self._connection
        except (sqlite3.Error, zstandard.ZstdError) as error:
            if not is_damage(error):
                raise BusError(f"{self.path}: {error}") from error
            if time.monotonic() < self._repair_due:
                raise BusError(f"{self.path} is damaged; {REPAIR_REMEDY}") from error
            self._repair()
            raise BusError(f"{self.path} was damaged, and is rebuilt") from error
        finally:
            self._lock.release()

    @contextlib.contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with self.reading() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    def close(self) -> None:
        with self.reading() as connection, keeping_reserve(self.path):
            connection.close()


def _connect(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False)
    # Some builds overwrite deleted pages by default, which doubles the writing. Temporary files need free disk.
    connection.executescript("PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF; PRAGMA temp_store = MEMORY")
    return connection
