"""Rebuilds a damaged bus from the records that can still be read.

Offsets stay as they were. The rebuilt file replaces the damaged one in a single transaction, under SQLite's own
locks, so other processes go on with it. A crash before that leaves the damaged file for the next attempt.
"""

import contextlib
import logging
import sqlite3
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import zstandard

DAMAGED_COPY = "bus.sqlite.damaged"
MAX_TRIES = 200_000
"""Halving the ranges that fail stops here, a few seconds in."""
LAST_OFFSET = 2**40
log = logging.getLogger(__name__)


def is_damage(error: Exception) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code == sqlite3.SQLITE_CORRUPT or isinstance(error, zstandard.ZstdError)


def is_intact(db: sqlite3.Connection) -> bool:
    return _rows(db, "PRAGMA quick_check(1)") == [("ok",)]


def salvage(damaged: sqlite3.Connection, path: Path, schema: str) -> None:
    """Keeps the damaged content beside `path`."""
    with contextlib.closing(_new_file(path.with_name(DAMAGED_COPY))) as copy:
        damaged.backup(copy)
    draft = path.with_name("bus.sqlite.rebuilt")
    try:
        with contextlib.closing(_new_file(draft)) as rebuilt:
            rebuilt.executescript(schema)
            with rebuilt:
                kept = rebuilt.executemany("INSERT INTO records VALUES (?, ?, ?, ?, ?)", _readable(damaged)).rowcount
                rebuilt.executemany("INSERT INTO groups VALUES (?, ?, ?, ?, ?)", _rows(damaged, "SELECT * FROM groups"))
                _keep_numbering(damaged, rebuilt)
            held = _rows(damaged, "SELECT count(*) FROM records INDEXED BY by_topic")
            rebuilt.backup(damaged)
    finally:
        draft.unlink(missing_ok=True)
    lost = f"{held[0][0] - kept:,}" if held else "an unknown number"
    log.error("%s was damaged and is rebuilt: %d records kept, %s lost; see %s", path, kept, lost, DAMAGED_COPY)


def _readable(db: sqlite3.Connection) -> Iterator[tuple[int, str, str, int, bytes | None]]:
    query = "SELECT * FROM records WHERE offset BETWEEN ?1 AND ?2 ORDER BY offset LIMIT ?2 - ?1 + 1"
    ranges = deque([(0, LAST_OFFSET)])
    for _ in range(MAX_TRIES):
        if not ranges:
            return
        first, last = ranges.popleft()
        try:
            for record in db.execute(query, (first, last)):
                if not first <= record[0] <= last:
                    raise sqlite3.DatabaseError("out of order")
                first = record[0] + 1
                with contextlib.suppress(zstandard.ZstdError, TypeError):
                    if record[4] is None or zstandard.decompress(record[4]) is not None:
                        yield record
        except sqlite3.DatabaseError:
            if first < last:
                middle = (first + last) // 2
                ranges += [(first, middle), (middle + 1, last)]


def _keep_numbering(damaged: sqlite3.Connection, rebuilt: sqlite3.Connection) -> None:
    """A new record with an offset that a reader has passed would never be read."""
    numbers = "SELECT seq FROM sqlite_sequence"
    used = [*_rows(damaged, numbers), *_rows(rebuilt, numbers), *_rows(rebuilt, "SELECT next FROM groups")]
    rebuilt.execute("DELETE FROM sqlite_sequence")
    rebuilt.execute("INSERT INTO sqlite_sequence VALUES ('records', ?)", max(used, default=(0,)))


def _rows(db: sqlite3.Connection, query: str) -> list[Any]:
    """None, if the damage is in the way."""
    try:
        return db.execute(query).fetchall()
    except sqlite3.DatabaseError as error:
        if is_damage(error):
            return []
        raise


def _new_file(path: Path) -> sqlite3.Connection:
    path.unlink(missing_ok=True)
    path.touch(mode=0o600)
    return sqlite3.connect(path)
