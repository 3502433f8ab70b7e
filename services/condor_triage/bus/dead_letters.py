"""Sets unreadable records aside, and feeds them back in."""

import time

import zstandard
from pydantic import ValidationError

from condor_triage.bus.interface import Outgoing, Record, Topic
from condor_triage.messages.base import MAX_RECORD_BYTES
from condor_triage.messages.dead_letter import DeadLetter

MAX_KEPT = 650_000  # base64 adds a third


def dead_letter(record: Record, reason: str | Exception, stage: str) -> Outgoing:
    """Commit it together with the record's offset."""
    place = f"{record.partition.number}/{record.offset}"
    return unsendable(Outgoing(record.partition.topic, record.key, record.value), reason, stage, place)


def unsendable(record: Outgoing, reason: str | Exception, stage: str, place: str = "") -> Outgoing:
    """For a record that never got onto its topic, such as an oversized one."""
    value = record.value or b""
    packed = zstandard.compress(value)
    letter = DeadLetter(
        topic=record.topic,
        key=record.key[:1000],
        stage=stage,
        reason=_in_words(reason)[:500],
        at=int(time.time()),
        size=len(value),
        value=packed if len(packed) <= MAX_KEPT else b"",
    )
    return Outgoing(Topic.DEAD_LETTERS, f"{record.topic}/{place or f'unsent/{time.time_ns()}'}", letter.encode())


def within_limit(record: Outgoing, stage: str) -> Outgoing:
    """The record, or its dead letter if no bus would take it."""
    if len(record.value or b"") <= MAX_RECORD_BYTES:
        return record
    return unsendable(record, f"over the limit of {MAX_RECORD_BYTES:,} bytes", stage)


def original(letter: DeadLetter) -> Outgoing | None:
    """None if it cannot be sent again."""
    if not letter.value or letter.size > MAX_RECORD_BYTES or letter.topic not in set(Topic):
        return None
    try:
        value = zstandard.ZstdDecompressor().stream_reader(letter.value).read(MAX_RECORD_BYTES)
    except zstandard.ZstdError:
        return None
    return Outgoing(Topic(letter.topic), letter.key, value)


def _in_words(reason: str | Exception) -> str:
    if isinstance(reason, ValidationError):
        problems = reason.errors(include_input=False)[:3]
        return "; ".join(": ".join(filter(None, [".".join(map(str, item["loc"])), item["msg"]])) for item in problems)
    return reason if isinstance(reason, str) else f"{type(reason).__name__}: {reason}"
