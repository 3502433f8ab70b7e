"""All rules, and what they ask of shippers and collectors."""

import difflib
import importlib
import pkgutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property

from condor_triage.diagnosis import rules as rules_package
from condor_triage.diagnosis.rule import Rule
from condor_triage.diagnosis.runbook import AdChart, Runbook
from condor_triage.diagnosis.signatures.daemons import PLATFORM, VERSION
from condor_triage.diagnosis.site.rules import site_rules
from condor_triage.errors import UserError
from condor_triage.logs.signature import Signature
from condor_triage.messages.rule_settings import RuleSettings

EVERY_AD = ("LastHeardFrom", "MyCurrentTime", "DaemonStartTime", "CondorVersion", "CondorPlatform", "MyAddress")
SUBMITTER_AD = ("LastHeardFrom", "ScheddName")


@dataclass(frozen=True)
class Catalogue:
    rules: tuple[Rule, ...]

    @cached_property
    def runbooks(self) -> dict[str, Runbook]:
        return {runbook.kind: runbook for rule in self.rules for runbook in rule.runbooks}

    @cached_property
    def signatures(self) -> tuple[Signature, ...]:
        return tuple(dict.fromkeys([VERSION, PLATFORM, *(item for rule in self.rules for item in rule.signatures)]))

    @cached_property
    def attributes(self) -> dict[str, frozenset[str]]:
        """What to collect, by ad type."""
        charted = [
            {chart.ad_type: (chart.attribute,)}
            for runbook in self.runbooks.values()
            for chart in runbook.charts
            if isinstance(chart, AdChart)
        ]
        wanted = _united([*(rule.attributes for rule in self.rules), self.baselines, *charted])
        return {kind: names.union(SUBMITTER_AD if kind == "Submitter" else EVERY_AD) for kind, names in wanted.items()}

    @cached_property
    def baselines(self) -> dict[str, frozenset[str]]:
        return _united(rule.baselines for rule in self.rules)

    @cached_property
    def routine(self) -> frozenset[str]:
        return frozenset(signature.name for signature in self.signatures if signature.routine)

    @cached_property
    def lasting(self) -> frozenset[str]:
        return frozenset(signature.name for signature in self.signatures if signature.lasting)


@cache
def built_in() -> Catalogue:
    names = sorted(module.name for module in pkgutil.iter_modules(rules_package.__path__))
    return Catalogue(tuple(importlib.import_module(f"{rules_package.__name__}.{name}").RULE for name in names))


def catalogue_for(settings: RuleSettings) -> Catalogue:
    """The built-in rules and the site's own."""
    own = site_rules(settings, taken={*built_in().runbooks, *(rule.name for rule in built_in().rules)})
    return Catalogue((*built_in().rules, *own)) if own else built_in()


def check_thresholds(settings: RuleSettings) -> None:
    """Raises UserError, with the place, for a threshold that no rule has."""
    known = {rule.name: rule.thresholds for rule in catalogue_for(settings).rules}
    tables = {"rules.thresholds": settings.thresholds}
    tables |= {f"rules.pools.{pool}": table for pool, table in settings.pools.items()}
    for place, table in tables.items():
        for rule, thresholds in table.items():
            if rule not in known:
                close = difflib.get_close_matches(rule, known, 1)
                raise UserError(f"{place}.{rule}: no such rule" + (f"; did you mean {close[0]}?" if close else ""))
            for name in thresholds.keys() - known[rule].keys():
                raise UserError(f"{place}.{rule}.{name}: no such threshold; it has {', '.join(known[rule]) or 'none'}")


def _united(tables: Iterable[Mapping[str, Iterable[str]]]) -> dict[str, frozenset[str]]:
    united: dict[str, frozenset[str]] = {}
    for table in tables:
        for ad_type, names in table.items():
            united[ad_type] = united.get(ad_type, frozenset()).union(names)
    return united
