"""The placements topic, on Kafka only: the log from which everyone works out each pool's partition."""

from collections import Counter
from collections.abc import Iterable

from pydantic import Field

from condor_triage.messages.base import Message


class Claim(Message):
    """A pool asks for a partition. Its first claim counts, and gets the lowest partition with the fewest pools."""

    pool: str
    partitions: int = Field(ge=1, le=10_000)
    """How many there were at the time."""


def placements(claims: Iterable[Claim]) -> dict[str, int]:
    """Later claims never change the result of earlier ones, so senders that race agree, and no pool ever moves."""
    placed: dict[str, int] = {}
    load: Counter[int] = Counter()
    for claim in claims:
        if claim.pool not in placed:
            placed[claim.pool] = min(range(claim.partitions), key=load.__getitem__)
            load[placed[claim.pool]] += 1
    return placed
