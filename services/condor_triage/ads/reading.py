"""Saved `condor_status` output as snapshots."""

import io
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import IO

from condor_triage.ads import formats
from condor_triage.ads.attributes import Projection, Wanted, clean, text, whole
from condor_triage.ads.summary import Summary, split
from condor_triage.messages.snapshot import Ad, Node, Snapshot

HEAD_BYTES = 65_536
"""How much of a file's start `is_dump` wants to see."""
SOURCE = "dumps"
LATEST_TIME = 2**32

_STAMP = re.compile(
    r"(?<!\d)(\d{4})-?(\d\d)-?(\d\d)[T_-]?(\d\d)[:_-]?(\d\d)(?:[:_-]?(\d\d))?(?:\.\d+)?Z", re.IGNORECASE
)
_AD_ATTRIBUTE = re.compile(
    r'(?:^[ \t]*+|")(?:MyType|MyAddress|AddressV1|CondorVersion|LastHeardFrom)(?: = |"\s*:)', re.I | re.MULTILINE
)
_LOG_HEADER = re.compile(r"^(?:\d[\d/-]+[ T]\d\d:\d\d|\d{10}[ .]|[A-Z][a-z]{2} [ \d]\d \d\d:)", re.MULTILINE)
_EMPTY_LIST = re.compile(r"^\[\s*+\]", re.MULTILINE)
_ERROR_FILE = re.compile(r"\.err(?:\.gz)?$", re.IGNORECASE)
_DUMP_FILE = re.compile(r"\.(?:json|long|ads?)(?:\.gz)?$", re.IGNORECASE)


@dataclass
class Dump:
    """One file, reduced to what the rules read."""

    path: str
    at: int | None = None
    """None if neither its name nor its ads tell; it then yields no snapshot."""
    ads: list[Ad] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    error: str = ""
    """The text of a failed poll."""
    problem: str = ""
    """Why some or all of it could not be used, for the user, without the file's name."""
    whole: bool = True

    @property
    def hosts(self) -> dict[str, list[str]]:
        """The machines that run each type of daemon, such as `Scheduler`."""
        return {
            ad_type: sorted({ad.host for ad in self.ads if ad.type == ad_type and ad.host})
            for ad_type in sorted({ad.type for ad in self.ads})
        }


def stamp_of(path: str) -> int | None:
    """The last UTC stamp in a path, such as 20260806T091500Z or 2026-08-06T09:15:00Z."""
    for fields in reversed(_STAMP.findall(path)):
        year, month, day, hour, minute, second = (int(number or 0) for number in fields)
        try:
            return int(datetime(year, month, day, hour, minute, second, tzinfo=UTC).timestamp())
        except ValueError:
            continue
    return None


def series_of(path: str) -> str:
    """Equal for dumps whose paths differ in the stamp alone, which one command will have written."""
    return _STAMP.sub("", path)


def is_of_jobs(path: str) -> bool:
    """By its name. For an empty queue, condor_q prints nothing."""
    return bool(re.search("job|queue|condor_q", path.rpartition("/")[2], re.IGNORECASE))


def is_dump(path: str, head: bytes) -> bool:
    """Whether `read_dump` is the reader for the file that starts with these (uncompressed) bytes."""
    start = head[:HEAD_BYTES].decode("utf-8-sig", errors="replace")
    stamped = stamp_of(path) is not None
    if stamped and (_ERROR_FILE.search(path) or (_DUMP_FILE.search(path) and not start.strip("[] \r\n"))):
        return True
    # Daemon logs hold ad dumps too, but among stamped lines.
    return bool(_AD_ATTRIBUTE.search(start)) and len(_LOG_HEADER.findall(start)) < 2


def read_dump(path: str, content: IO[bytes], wanted: Wanted) -> Dump:
    """Never raises for bad content: see `Dump.problem`. Leaves `content` open."""
    stream = io.TextIOWrapper(content, encoding="utf-8-sig", errors="replace")
    try:
        return _read(Dump(path, stamp_of(path)), stream, Projection(wanted))
    finally:
        stream.detach()


def _read(dump: Dump, stream: io.TextIOWrapper, projection: Projection) -> Dump:
    head = stream.read(HEAD_BYTES)
    if _ERROR_FILE.search(dump.path):
        # `2> STAMP.err` leaves an empty file beside the dump of a poll that went well.
        dump.error, dump.whole = clean(" ".join(head.split())), False
        return dump
    as_json = formats.JSON_START.search(head) or not formats.ASSIGNMENT.search(head)
    summary, newest, count, used, jobs = Summary(projection), 0, 0, 0, 0
    try:
        for raw in (formats.json_ads if as_json else formats.long_ads)(head, stream):
            count += 1
            used += summary.add(raw)
            jobs += not used and text(raw, "mytype") == "Job"
            heard = whole(raw, "lastheardfrom") or whole(raw, "mycurrenttime") or 0
            if newest < heard < LATEST_TIME:
                newest = heard
    except formats.Damaged as damage:
        dump.problem, dump.whole = f"{damage}; ads read: {count:,}", False
    dump.ads, dump.nodes = summary.ads, list(summary.nodes.values())
    dump.at = dump.at or newest or None
    if not head.strip("[] \r\n") and is_of_jobs(dump.path):
        dump.whole = False
    elif not head.strip():
        # The tool failed or was killed, or found no ad.
        dump.problem, dump.whole = "is empty", False
    elif not (count or dump.problem or _EMPTY_LIST.search(head)):
        dump.problem, dump.whole = "holds no ads; save the output of condor_status -any -json", False
    elif count and not used and not dump.problem:
        what = "job ads without ClusterId and ProcId" if jobs else "no daemon or slot ads with a MyType"
        dump.problem, dump.whole = f"holds {what}; save the output of condor_status -any -json", False
    elif dump.at is None and not dump.problem:
        dump.problem = "has no LastHeardFrom and no UTC stamp in its name; name it like 20260806T091500Z.json"
    return dump


class Polls:
    """Turns dumps, given in order of time, into snapshots.

    A dump without slots says that the nodes are gone only if earlier ones of its series had some.
    """

    def __init__(self, pool: str) -> None:
        self._pool = pool
        self._series_with_slots: set[str] = set()

    def snapshots(self, dump: Dump) -> list[Snapshot]:
        series = series_of(dump.path)
        if dump.nodes:
            self._series_with_slots.add(series)
        lists_nodes = dump.whole and series in self._series_with_slots
        if dump.at is None or not (dump.error or dump.ads or lists_nodes):
            return []
        return split(
            Snapshot(
                pool=self._pool,
                source=SOURCE,
                at=dump.at,
                host=next((ad.host for ad in dump.ads if ad.type == "Collector"), ""),
                error=dump.error,
                path=dump.path,
                ads=dump.ads,
                nodes=dump.nodes if lists_nodes else None,
            )
        )
