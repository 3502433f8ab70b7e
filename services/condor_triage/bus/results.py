"""The incidents, and how well each pool is watched, as the correlators last published them."""

import logging
from typing import TypeVar

from pydantic import ValidationError

from condor_triage.bus.interface import Bus, Topic
from condor_triage.messages.base import Message
from condor_triage.messages.control import COVERAGE_PREFIX
from condor_triage.messages.coverage import Coverage
from condor_triage.messages.incident import Incident

UNWATCHED_AFTER = 120
"""Seconds without a new Coverage, after which no correlator has the pool."""
Read = TypeVar("Read", bound=Message)
log = logging.getLogger(__name__)


def current_incidents(bus: Bus) -> list[Incident]:
    """The latest revision of each, withdrawn ones too."""
    return table(bus, Topic.INCIDENTS, "", Incident)


def current_coverage(bus: Bus) -> list[Coverage]:
    return sorted(table(bus, Topic.CONTROL, COVERAGE_PREFIX, Coverage), key=lambda coverage: coverage.pool)


def table(bus: Bus, topic: Topic, prefix: str, kind: type[Read]) -> list[Read]:
    """The newest record of each key with this prefix."""
    rows = []
    for key, value in bus.latest(topic, prefix).items():
        try:
            rows.append(kind.model_validate_json(value))
        except ValidationError:
            log.warning("the record %r on the %s topic is unreadable; left out", key, topic)
    return rows
