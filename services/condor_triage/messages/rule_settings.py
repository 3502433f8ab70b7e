"""What a site can change about the rules."""

from typing import Self

from pydantic import Field

from condor_triage.messages.base import Model

Thresholds = dict[str, dict[str, float]]


class RuleSettings(Model):
    thresholds: Thresholds = Field(default_factory=dict)
    """By rule, then by name."""
    pools: dict[str, Thresholds] = Field(default_factory=dict)
    """Thresholds for one pool, over the general ones."""

    def for_pool(self, pool: str) -> Self:
        own = self.pools.get(pool, {})
        merged = {rule: self.thresholds.get(rule, {}) | own.get(rule, {}) for rule in self.thresholds | own}
        return self.model_copy(update={"thresholds": merged, "pools": {}})
