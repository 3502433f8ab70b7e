"""The parts of a rule."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.runbook import Runbook
from condor_triage.diagnosis.view import View
from condor_triage.logs.signature import Signature


@dataclass(frozen=True, kw_only=True)
class Rule:
    """`find` is a function of the view alone, which holds its last findings. It runs whenever its window changes."""

    name: str
    find: Callable[[View], Iterable[Finding]]
    runbooks: tuple[Runbook, ...] = ()
    triggers: tuple[Signature | str, ...] = ()
    """Signatures, ad types or timeline triggers. Without a recent one the rule is not run; with none, it always is."""
    consults: tuple[Signature, ...] = ()
    """Other signatures that it reads."""
    attributes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By ad type. Only attributes that some rule names are collected."""
    baselines: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Attributes whose usual value it asks for."""
    thresholds: Mapping[str, float] = field(default_factory=dict)
    """Defaults that a site may change."""
    lookback: int = 900
    """Seconds of past that it needs to recognise a fault."""
    every: int = 30
    """Seconds between runs while only routine evidence arrives."""
    blind_spots: Callable[[View], Mapping[str, str]] | None = None
    """The kinds that this input could not show, each with what would show it."""
    version: int = 1
    """Raise it when findings kept from an earlier release would mislead the new code."""

    @cached_property
    def signatures(self) -> tuple[Signature, ...]:
        return (*(trigger for trigger in self.triggers if isinstance(trigger, Signature)), *self.consults)

    @cached_property
    def expiring_names(self) -> tuple[str, ...]:
        """What it reads of which only the recent past is kept."""
        return (*self.trigger_names, *(signature.name for signature in self.consults if not signature.lasting))

    @cached_property
    def trigger_names(self) -> frozenset[str]:
        return frozenset(trigger if isinstance(trigger, str) else trigger.name for trigger in self.triggers)
