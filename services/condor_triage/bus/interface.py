"""What stages may ask of a bus."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple, Protocol

from condor_triage.errors import Outage
from condor_triage.messages.base import MAX_RECORD_BYTES


class Topic(StrEnum):
    OBSERVATIONS = "observations"  # key: pool
    RAW = "raw"  # key: pool/host
    INCIDENTS = "incidents"  # key: incident id; the latest revision of each is kept
    STATE = "state"  # compacted; key: the number of the observations partition, a slash, and a name
    CONTROL = "control"  # compacted
    DEAD_LETTERS = "dead-letters"  # compacted


CORRELATORS = "correlator"
"""The group whose observations the embedded bus never drops."""
ONLY_SHIPPERS = "hub.url is set, which only `ship` and `check` can use; run this on the watch host"


class BusError(Outage):
    """The bus did not confirm the operation, which may or may not have taken effect."""


class Partition(NamedTuple):
    topic: Topic
    number: int


class Outgoing(NamedTuple):
    topic: Topic
    key: str
    value: bytes | None
    """None deletes the key from a compacted topic."""


class Record(NamedTuple):
    partition: Partition
    offset: int
    """Rises within a partition, with holes."""
    key: str
    value: bytes | None


@dataclass
class Delivery:
    """Handle `revoked`, then `assigned`, then `records`. An assigned partition starts at its committed offset."""

    records: list[Record] = field(default_factory=list)
    assigned: list[Partition] = field(default_factory=list)
    revoked: list[Partition] = field(default_factory=list)


class Consumer(Protocol):
    """A member of a group that shares the partitions. For one thread. After a BusError, close it and make another."""

    def poll(self, timeout: float) -> Delivery: ...

    def commit(self, next_offsets: Mapping[Partition, int], publish: Sequence[Outgoing] = ()) -> None:
        """Stores the offsets and publishes the records, all or nothing."""

    def lag(self) -> int:
        """About how many records of its partitions it has yet to poll."""

    def close(self) -> None: ...


class Reader(Protocol):
    """Follows whole topics from their oldest record, outside any group. For one thread."""

    def poll(self, timeout: float) -> list[Record]: ...

    def caught_up(self) -> bool:
        """Whether it has returned all that the topics held when it was made."""

    def lag(self) -> int:
        """About how many records it has yet to return."""

    def close(self) -> None: ...


class Bus(Protocol):
    """Safe to share between threads. Every call ends in bounded time, or raises BusError."""

    def publish(self, records: Sequence[Outgoing]) -> None:
        """Returns once all are durable. Records with one topic and key keep their order.

        A value over MAX_RECORD_BYTES raises ValueError, and nothing is sent.
        """

    def consumer(self, group: str, topics: Sequence[Topic]) -> Consumer: ...

    def reader(self, topics: Sequence[Topic], prefix: str = "") -> Reader:
        """Given a prefix, it may leave out the records whose keys lack it."""

    def latest(self, topic: Topic, prefix: str | tuple[str, ...] = "") -> dict[str, bytes]:
        """The newest value of each key with this prefix, or with one of these."""

    def values_at(self, partition: Partition, offsets: Collection[int]) -> dict[int, bytes]:
        """Of records that a reader has returned, without those that have been deleted since."""

    def partition_of(self, pool: str) -> Partition:
        """Where a pool's observations go, now and for ever."""

    def dropped(self) -> dict[tuple[Topic, str], int]:
        """How many records were deleted before a group had read them, by topic and group."""

    def close(self) -> None: ...


def refuse_oversized(records: Sequence[Outgoing]) -> None:
    for topic, key, value in records:
        if value is not None and len(value) > MAX_RECORD_BYTES:
            raise ValueError(f"a record of {len(value):,} bytes for {topic} {key!r} is over {MAX_RECORD_BYTES:,}")
