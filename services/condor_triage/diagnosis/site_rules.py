"""Builds rules from a site's settings."""

from condor_triage.diagnosis.rule import Rule
from condor_triage.messages.rule_settings import RuleSettings


def site_rules(settings: RuleSettings) -> list[Rule]:
    return []
