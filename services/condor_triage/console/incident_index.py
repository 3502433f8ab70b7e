"""The current revision of every incident, compressed in memory, so that the console works on a full disk."""

import sqlite3
import threading
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

import zstandard
from pydantic import AwareDatetime, BaseModel, Field

from condor_triage.messages.control import OWN_KIND_PREFIX
from condor_triage.messages.incident import SEVERITY_RANK, Incident, Severity

MAX_DICTIONARIES = 200
_ABOUT_MONITOR = f"kind GLOB '{OWN_KIND_PREFIX}*'"
_SCHEMA = """
PRAGMA temp_store = MEMORY;
PRAGMA page_size = 32768;
CREATE TABLE bodies (number INTEGER PRIMARY KEY, id UNIQUE, revision, dictionary, closed, body);
CREATE INDEX by_closing ON bodies (closed);
CREATE TABLE listed (number INTEGER PRIMARY KEY, pool, host, kind, rank, open, started, outside, words);
CREATE INDEX by_time ON listed (open, started);
CREATE INDEX by_pool ON listed (pool, open, started);
CREATE INDEX by_kind ON listed (kind, open, started);
CREATE INDEX by_place ON listed (pool, kind, host, started);
CREATE INDEX by_outside ON listed (outside, started) WHERE outside != '';
CREATE INDEX still_open ON listed (pool, rank, started) WHERE open;
"""


class Filter(BaseModel):
    pool: str = ""
    host: str = ""
    kind: str = ""
    severity: Severity | Literal[""] = Field(default="", description="This or worse.")
    state: Literal["open", "ended", ""] = ""
    q: str = Field(default="", max_length=200, description="Words in the id, pool, host, title, summary or culprits.")
    since: AwareDatetime | None = Field(default=None, description="Began at or after this time.")
    until: AwareDatetime | None = Field(default=None, description="Began before this time.")
    offset: int = Field(default=0, ge=0, le=10**9)
    limit: int = Field(default=50, ge=1, le=200)


class Found(NamedTuple):
    total: int
    incidents: list[Incident]


class IncidentIndex:
    """Safe to share between threads."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        self._database.executescript(_SCHEMA)
        self._count = 0
        self._codecs: dict[str, tuple[zstandard.ZstdCompressor, zstandard.ZstdDecompressor]] = {}

    def add(self, incident: Incident, encoded: bytes) -> None:
        """Keeps it unless a higher revision is here."""
        with self._lock, self._database as database:
            known = self._rows("SELECT number, revision FROM bodies WHERE id = ?", incident.id)
            number, revision = known[0] if known else (None, incident.revision)
            if revision > incident.revision:
                return
            dictionary = self._dictionary(incident.kind, encoded)
            body = self._codecs[dictionary][0].compress(encoded)
            closed = incident.ended_at and incident.ended_at.timestamp()
            values = (number, incident.id, incident.revision, dictionary, closed, body)
            number = database.execute("REPLACE INTO bodies VALUES (?,?,?,?,?,?)", values).lastrowid
            self._count += not known
            if incident.withdrawn:
                database.execute("DELETE FROM listed WHERE number = ?", (number,))
            else:
                database.execute("REPLACE INTO listed VALUES (?,?,?,?,?,?,?,?,?)", (number, *_columns(incident)))

    def remove(self, incident_id: str) -> None:
        with self._lock:
            self._delete(self._rows("SELECT number FROM bodies WHERE id = ?", incident_id))

    def trim(self, most: int) -> int:
        """Lets go of the incidents that ended first, and says how many."""
        with self._lock:
            excess = max(self._count - most, 0)
            oldest = self._rows("SELECT number FROM bodies WHERE closed NOT NULL ORDER BY closed LIMIT ?", excess)
            self._delete(oldest)
            return len(oldest)

    def get(self, incident_id: str) -> Incident | None:
        with self._lock:
            return next(iter(self._load(self._rows("SELECT number FROM bodies WHERE id = ?", incident_id))), None)

    def search(self, wanted: Filter) -> Found:
        """Open ones first, then the latest."""
        tests: list[tuple[str, object]] = [
            ("pool = ?", wanted.pool or None),
            ("host = ?", wanted.host or None),
            ("kind = ?", wanted.kind or None),
            ("rank >= ?", SEVERITY_RANK.get(wanted.severity)),
            ("open = ?", wanted.state == "open" if wanted.state else None),
            ("started >= ?", wanted.since and wanted.since.timestamp()),
            ("started < ?", wanted.until and wanted.until.timestamp()),
            *(("instr(words, ?)", word.encode()) for word in set(wanted.q.casefold().split())),
        ]
        return self._find(tests, "open DESC, started DESC, number DESC", wanted.limit, wanted.offset)

    def earlier(self, incident: Incident, limit: int) -> Found:
        place = [("pool = ?", incident.pool), ("kind = ?", incident.kind), ("host = ?", incident.host)]
        return self._find([*place, ("started < ?", incident.started_at.timestamp())], "started DESC", limit)

    def same_outside_cause(self, incident: Incident, limit: int) -> list[Incident]:
        """Those that began within an hour of its course."""
        tests = [
            ("outside != '' AND outside = ?", incident.external_cause),
            ("number != (SELECT number FROM bodies WHERE id = ?)", incident.id),
            ("started >= ? - 3600", incident.started_at.timestamp()),
            ("started <= ? + 3600", incident.ended_at and incident.ended_at.timestamp()),
        ]
        return self._find(tests, "started DESC", limit).incidents

    def open_by_pool(self) -> dict[str, tuple[int, Incident]]:
        """How many each pool has open, and the worst. A fault of the monitor is none of its host's pool."""
        # With max(), SQLite takes `number` from the row that holds the maximum.
        query = "SELECT number, count(*), max(rank * 1e10 + started) FROM listed WHERE open"
        with self._lock:
            rows = self._rows(f"{query} AND NOT {_ABOUT_MONITOR} GROUP BY pool")
            return {worst.pool: (row[1], worst) for row, worst in zip(rows, self._load(rows), strict=True)}

    def open_about_monitor(self) -> list[Incident]:
        with self._lock:
            return self._load(self._rows(f"SELECT number FROM listed WHERE open = 1 AND {_ABOUT_MONITOR}"))

    def distinct(self, column: Literal["pool", "kind"]) -> list[str]:
        return [row[0] for row in self._rows(f"SELECT DISTINCT {column} FROM listed ORDER BY 1")]

    def _find(self, tests: Iterable[tuple[str, object]], order: str, limit: int, offset: int = 0) -> Found:
        given = [("?", 1), *((test, value) for test, value in tests if value is not None)]
        source, values = f"FROM listed WHERE {' AND '.join(test for test, _ in given)}", [value for _, value in given]
        with self._lock:
            total = self._rows(f"SELECT count(*) {source}", *values)[0][0]
            limit = min(limit, max(total - offset, 0))  # lets the walk stop at the last match
            page = self._rows(f"SELECT number {source} ORDER BY {order} LIMIT ? OFFSET ?", *values, limit, offset)
            return Found(total, self._load(page))

    def _dictionary(self, kind: str, encoded: bytes) -> str:
        """Incidents of a kind share most of their words, so the first is the dictionary for the rest."""
        if kind not in self._codecs and len(self._codecs) >= MAX_DICTIONARIES:
            return next(iter(self._codecs))
        if kind not in self._codecs:
            shared = zstandard.ZstdCompressionDict(encoded, dict_type=zstandard.DICT_TYPE_RAWCONTENT)
            self._codecs[kind] = zstandard.ZstdCompressor(dict_data=shared), zstandard.ZstdDecompressor(shared)
        return kind

    def _load(self, rows: list[Any]) -> list[Incident]:
        bodies = (self._rows("SELECT dictionary, body FROM bodies WHERE number = ?", row[0])[0] for row in rows)
        return [Incident.model_validate_json(self._codecs[name][1].decompress(body)) for name, body in bodies]

    def _delete(self, numbers: list[Any]) -> None:
        self._count -= len(numbers)
        with self._database as database:
            database.executemany("DELETE FROM bodies WHERE number = ?", numbers)
            database.executemany("DELETE FROM listed WHERE number = ?", numbers)

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self._lock:
            return self._database.execute(query, values).fetchall()


def _columns(incident: Incident) -> tuple[object, ...]:
    culprits = (name for names in incident.culprits.values() for name in names)
    words = (incident.id, incident.pool, incident.host, incident.kind, incident.title, incident.summary, *culprits)
    return (
        *(incident.pool, incident.host, incident.kind, SEVERITY_RANK[incident.severity], incident.ended_at is None),
        *(incident.started_at.timestamp(), incident.external_cause, " ".join(words).casefold().encode()),
    )
