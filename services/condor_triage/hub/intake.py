"""Turns a request's body into records for the bus, if they are its host's to send."""

import time
from dataclasses import dataclass, field

import zstandard
from pydantic import ValidationError

from condor_triage.bus.hub import MAX_REQUEST_BYTES
from condor_triage.bus.interface import Outgoing, Topic
from condor_triage.hub.enrolment import EnrolledHost
from condor_triage.messages.base import MAX_RECORD_BYTES, Observed

NOT_FROM_SHIPPERS = frozenset({"tick", "reconfigured", "forget", "snapshot"})
"""They have a say over a whole pool."""
MAX_RECORDS = 50_000
BURST_SECONDS = 10


class BadBody(Exception):
    pass


class _Envelope(Observed):
    """The rest of a record is for the correlator to judge, so that a newer shipper's fields pass unchanged."""

    host: str
    type: str = ""


@dataclass
class CheckedRecords:
    records: list[Outgoing] = field(default_factory=list)
    refused: int = 0


def unpacked(body: bytes) -> bytes:
    try:
        if not 0 <= zstandard.frame_content_size(body) <= MAX_REQUEST_BYTES:
            raise BadBody(f"the body must state its size, of at most {MAX_REQUEST_BYTES:,} bytes when decompressed")
        return zstandard.decompress(body)
    except zstandard.ZstdError:
        raise BadBody("the body is not whole zstd data") from None


def own_records(text: bytes, topic: Topic, sender: EnrolledHost) -> CheckedRecords:
    """Refusing a record does not refuse the others, or one bad record would block its shipper's spool for ever."""
    if text.count(b"\n") >= MAX_RECORDS:
        raise BadBody(f"the body has more than {MAX_RECORDS:,} records")
    key = f"{sender.pool}/{sender.host}" if topic is Topic.RAW else sender.pool
    lines = text.split(b"\n")
    records = [Outgoing(topic, key, line) for line in lines if _is_own(line, sender)]
    return CheckedRecords(records, len(lines) - len(records))


def _is_own(line: bytes, sender: EnrolledHost) -> bool:
    try:
        record = _Envelope.model_validate_json(line)
    except ValidationError:
        return False
    own = (record.pool, record.host, record.source) == (sender.pool, sender.host, f"shipper@{sender.host}")
    return own and record.type not in NOT_FROM_SHIPPERS and len(line) <= MAX_RECORD_BYTES


class RateLimit:
    def __init__(self, bytes_per_second: int) -> None:
        self._rate = bytes_per_second
        self._paid_until: dict[str, float] = {}

    def is_exceeded(self, host: str) -> bool:
        return self._paid_until.get(host, 0) > time.monotonic() + BURST_SECONDS

    def spend(self, host: str, size: int) -> None:
        self._paid_until[host] = max(self._paid_until.get(host, 0), time.monotonic()) + size / self._rate
