"""Disk space that an SQLite file takes in advance, so that it still works when others have filled the disk.

SQLite writes over its free pages and its journal before it asks for more, so both are made large and kept so.
"""

import contextlib
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path

STEP = 2**19


def take_reserve(db: sqlite3.Connection, path: Path, size: int) -> None:
    """Grows the file to `size` and its journal to half that, as far as the disk allows.

    A crash between the steps leaves the table `reserve`, which the next call drops.
    """
    (mode,) = db.execute("PRAGMA journal_mode").fetchone()
    db.execute(f"PRAGMA journal_size_limit = {size // 2}")
    _pad(path, "wal" if mode == "wal" else "journal", size // 2)
    if (missing := size - path.stat().st_size) > 0:
        with contextlib.suppress(sqlite3.OperationalError):
            db.executescript("CREATE TABLE IF NOT EXISTS reserve (space)")
            # Each is a transaction: pages that are freed before their commit are never written.
            db.executescript(f"INSERT INTO reserve VALUES (zeroblob({STEP}));" * (missing // STEP + 1))
    with contextlib.suppress(sqlite3.OperationalError):
        db.executescript("DROP TABLE IF EXISTS reserve; PRAGMA wal_checkpoint")


@contextlib.contextmanager
def keeping_reserve(path: Path) -> Iterator[None]:
    """Goes around closing: the last connection deletes the write-ahead log, and the next start needs its space."""
    sizes = {kind: file.stat().st_size for kind in ("shm", "wal") if (file := Path(f"{path}-{kind}")).exists()}
    yield
    for kind, size in sizes.items():
        if not os.path.exists(f"{path}-{kind}"):
            _pad(path, kind, size)


def _pad(path: Path, kind: str, size: int) -> None:
    """SQLite ignores zeros at the end of these files, and appending overwrites nothing that another process wrote."""
    with (
        contextlib.suppress(OSError),
        open(f"{path}-{kind}", "ab", opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW, 0o600)) as file,
    ):
        if os.geteuid() == 0:  # as SQLite does, so that root's command leaves nothing that the service cannot open
            os.fchown(file.fileno(), path.stat().st_uid, path.stat().st_gid)
        file.write(bytes(max(0, size - file.tell())))
