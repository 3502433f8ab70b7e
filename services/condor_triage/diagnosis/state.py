"""The engine's whole state, and its stored form."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache

import zstandard
from pydantic import AliasPath, Field, TypeAdapter

from condor_triage.diagnosis.ledger import Ledger
from condor_triage.diagnosis.timeline.pool import Timeline
from condor_triage.diagnosis.tracker import Tracker
from condor_triage.errors import UserError
from condor_triage.messages.base import Model
from condor_triage.messages.rule_settings import RuleSettings

CHECKPOINT_FORMAT = 1


@dataclass
class State:
    pool: str
    format: int = CHECKPOINT_FORMAT
    layered: bool = False
    """False in a checkpoint of release 0.2."""
    settings: RuleSettings = field(default_factory=RuleSettings)
    timeline: Timeline = field(default_factory=Timeline)
    ledgers: dict[str, Ledger] = field(default_factory=dict)
    tracker: Tracker = field(default_factory=Tracker)
    failed_rules: dict[str, str] = field(default_factory=dict)
    dropped: dict[str, int] = field(default_factory=dict)
    last_sweep: int = 0
    last_trim: int = 0
    rows_since_trim: int = 0
    deferred: list[str] = field(default_factory=list)
    """Urgent triggers that wait for the next tick."""
    polls: int = 0
    failed_polls: int = 0
    first_poll: int | None = None
    last_poll: int | None = None


class _Format(Model):
    format: int


class _Clock(Model):
    now: int = Field(validation_alias=AliasPath("timeline", "now"))


@cache
def _adapter() -> TypeAdapter[State]:
    return TypeAdapter(State)


def dump(state: State) -> bytes:
    """JSON under zstd."""
    return zstandard.compress(_adapter().dump_json(state), 1)


def load(data: bytes) -> State:
    with _damage_named():
        stored = zstandard.decompress(data)
        if (version := _Format.model_validate_json(stored).format) > CHECKPOINT_FORMAT:
            raise UserError(f"the engine checkpoint has format {version}; upgrade condor-triage to read it")
        return _adapter().validate_json(stored)


def time_of(data: bytes) -> int:
    """The pool's time in a checkpoint, at a fraction of the memory that loading it takes."""
    with _damage_named():
        return _Clock.model_validate_json(zstandard.decompress(data)).now


@contextmanager
def _damage_named() -> Iterator[None]:
    try:
        yield
    except (zstandard.ZstdError, ValueError) as error:
        raise UserError(f"the engine checkpoint is damaged ({type(error).__name__})") from error
