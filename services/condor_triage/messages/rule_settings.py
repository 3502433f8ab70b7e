"""What a site can change about the rules, and the rules that it can add."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field

from condor_triage.messages.base import Model
from condor_triage.messages.incident import Severity

MAX_SITE_RULES = 100
LONGEST_WINDOW = 7200

Thresholds = dict[str, dict[str, Annotated[float, Field(ge=0)]]]
Texts = Annotated[
    list[Annotated[str, Field(min_length=1, max_length=500)]],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
    Field(max_length=20),
]
"""One text or a list of them."""


class SiteRule(Model):
    title: str = Field(default="", max_length=200)
    """The fault in words. Default: the rule's name."""
    severity: Severity = "warning"
    """`info` notifies nobody by default."""
    advice: Texts = Field(default_factory=list)
    """What to check and change, in order."""
    pools: Texts = Field(default_factory=list)
    """The pools to which it applies. Default: all."""


class SiteSignature(SiteRule):
    match: Texts = Field(min_length=1)
    """Text in a log line. `*` stands for anything; `{user}`, `{path}`, `{node}` and `{peer}` name culprits."""
    daemons: Texts = Field(default_factory=list)
    """Whose logs to look in, such as `schedd` or `starter`. Default: all."""
    count: int = Field(default=1, ge=1)
    """How many such lines in one log make an incident."""
    within: int = Field(default=300, ge=1, le=LONGEST_WINDOW)
    """The seconds in which they must come."""


class SiteCondition(SiteRule):
    ad: Literal["Scheduler", "Submitter", "Negotiator", "Collector", "DaemonMaster"]
    """The type of ad. Each ad of the type is judged by itself."""
    when: str = Field(min_length=1, max_length=1000)
    """A comparison of its attributes, such as `TotalHeldJobs > 0.2 * TotalJobAds`."""
    seconds: int = Field(default=0, ge=0, le=LONGEST_WINDOW)
    """How long it must hold."""
    limits: dict[str, float] = Field(default_factory=dict, max_length=20)
    """Named numbers for `when`, which can be set per pool like any threshold."""


class RuleSettings(Model):
    thresholds: Thresholds = Field(default_factory=dict)
    """By rule, then by name."""
    pools: dict[str, Thresholds] = Field(default_factory=dict)
    """Thresholds for one pool, over the general ones."""
    signatures: dict[str, SiteSignature] = Field(default_factory=dict, max_length=MAX_SITE_RULES)
    """The site's own rules on log lines, by name. The name is the kind of their incidents."""
    conditions: dict[str, SiteCondition] = Field(default_factory=dict, max_length=MAX_SITE_RULES)
    """The site's own rules on ads, by name."""

    def for_pool(self, pool: str) -> Self:
        own = self.pools.get(pool, {})
        merged = {rule: self.thresholds.get(rule, {}) | own.get(rule, {}) for rule in self.thresholds | own}
        changes: dict[str, object] = {"thresholds": merged, "pools": {}}
        for field, rules in (("signatures", self.signatures), ("conditions", self.conditions)):
            changes[field] = {name: rule for name, rule in rules.items() if not rule.pools or pool in rule.pools}
        return self.model_copy(update=changes)
