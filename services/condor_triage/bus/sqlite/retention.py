"""What the embedded bus deletes, and when."""

import logging
import sqlite3
import time
from collections.abc import Iterator

from condor_triage.bus.interface import CORRELATORS, Topic

KEEP_READ = 900
"""Seconds for which records stay although every group has read them: a stage may start late."""
KEEP_DELETED_KEYS = 86400
ABSENT_AFTER = 7 * 86400
"""A group that stays away this long no longer keeps observations and raw lines."""
CLOCK_TRUSTED_AFTER = 3600
NO_LIMIT = 2**62
STEP = 20
log = logging.getLogger(__name__)


class CautiousClock:
    """A clock that is far ahead for a moment must not make readers look absent, and their records deletable."""

    def __init__(self) -> None:
        self._confirmed, self._reading, self._read_at = 0, int(time.time()), time.monotonic()

    def surely_past(self) -> int:
        """The earlier of the clock now and the clock at least an hour ago; 0 in the first hour."""
        now = int(time.time())
        if time.monotonic() - self._read_at > CLOCK_TRUSTED_AFTER:
            self._confirmed, self._reading, self._read_at = self._reading, now, time.monotonic()
        return min(self._confirmed, now)


def used_bytes(db: sqlite3.Connection) -> int:
    query = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count"
    used: int = db.execute(f"{query}, pragma_page_size").fetchone()[0]
    return used


def tidy(db: sqlite3.Connection, surely_past: int) -> None:
    """Deletes what nobody will read again."""
    now = int(time.time())
    for topic in (Topic.OBSERVATIONS, Topic.RAW):
        db.execute(
            "DELETE FROM records WHERE topic = ? AND offset < ? AND at < ?",
            (topic, _read_by_all(db, topic, max(surely_past - ABSENT_AFTER, 1)), now - KEEP_READ),
        )
    _drop_old_revisions(db, _read_by_all(db, Topic.INCIDENTS), now - KEEP_READ)
    db.execute(
        "DELETE FROM records WHERE topic IN (?, ?, ?) AND value IS NULL AND at < ?",
        (Topic.STATE, Topic.CONTROL, Topic.DEAD_LETTERS, surely_past - KEEP_DELETED_KEYS),
    )


def make_room(db: sqlite3.Connection, limit: int, for_topics: set[Topic]) -> bool:
    """Deletes the least valuable records until `limit` bytes are in use. False if that is not enough."""
    steps = _deletions(db, limit, for_topics)
    before = dropped(db)
    while (over := used_bytes(db) > limit) and next(steps, False):
        pass
    if not over:
        for (topic, group), count in dropped(db).items():
            earlier = before.get((topic, group), 0)
            if count.bit_length() > earlier.bit_length():
                log.warning("the bus is full: %d records of %s dropped so far before %s read them", count, topic, group)
    return not over


def dropped(db: sqlite3.Connection) -> dict[tuple[Topic, str], int]:
    rows = db.execute("SELECT topic, name, dropped FROM groups WHERE dropped")
    return {(Topic(topic), group): count for topic, group, count in rows}


def _deletions(db: sqlite3.Connection, limit: int, for_topics: set[Topic]) -> Iterator[bool]:
    for topic in (Topic.RAW, Topic.OBSERVATIONS):
        yield from _oldest(db, topic, _read_by_all(db, topic))
    _drop_old_revisions(db, _read_by_all(db, Topic.INCIDENTS), NO_LIMIT)
    yield True
    yield from _oldest(db, Topic.RAW, NO_LIMIT)
    yield from _oldest(db, Topic.DEAD_LETTERS, NO_LIMIT)
    row = db.execute("SELECT next FROM groups WHERE topic = ? AND name = ?", (Topic.OBSERVATIONS, CORRELATORS))
    yield from _oldest(db, Topic.OBSERVATIONS, (row.fetchone() or (0,))[0])
    # A backlog of observations is no reason to lose incidents: its sender can wait.
    (size,) = db.execute("SELECT total(length(value)) FROM records WHERE topic = ?", (Topic.INCIDENTS,)).fetchone()
    if size > limit / 2 or for_topics & {Topic.INCIDENTS, Topic.STATE, Topic.CONTROL}:
        _drop_old_revisions(db, NO_LIMIT, NO_LIMIT)
        yield True
        ended = "json_extract(unpacked(value), '$.ended_at') IS NOT NULL"
        yield from _oldest(db, Topic.INCIDENTS, NO_LIMIT, f"iif(json_valid(unpacked(value)), {ended}, true)")


def _oldest(db: sqlite3.Connection, topic: Topic, below: int, condition: str = "true") -> Iterator[bool]:
    """Deletes a few at each step, and counts them against the groups that had not read them."""
    query = f"SELECT offset FROM records WHERE topic = ? AND offset < ? AND {condition} ORDER BY offset LIMIT {STEP}"
    while offsets := db.execute(query, (topic, below)).fetchall():
        # What no group reads is counted too.
        db.execute(
            "INSERT INTO groups (topic, name, next, seen) SELECT ?1, 'anyone', 0, 0"
            " WHERE ?1 != 'incidents' AND NOT EXISTS (SELECT 1 FROM groups WHERE topic = ?1)",
            (topic,),
        )
        db.executemany(
            "UPDATE groups SET dropped = dropped + 1 WHERE topic = ? AND next <= ?",
            [(topic, offset) for (offset,) in offsets],
        )
        db.executemany("DELETE FROM records WHERE offset = ?", offsets)
        yield True


def _drop_old_revisions(db: sqlite3.Connection, below: int, before: int) -> None:
    db.execute(
        "DELETE FROM records WHERE offset IN (SELECT offset FROM records AS old WHERE topic = ?1 AND offset < ?2"
        " AND EXISTS (SELECT 1 FROM records WHERE topic = ?1 AND key = old.key AND offset > old.offset)) AND at < ?3",
        (Topic.INCIDENTS, below, before),
    )


def _read_by_all(db: sqlite3.Connection, topic: Topic, seen_since: int = 1) -> int:
    (offset,) = db.execute("SELECT min(next) FROM groups WHERE topic = ? AND seen >= ?", (topic, seen_since)).fetchone()
    return offset or 0
