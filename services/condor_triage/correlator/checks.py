"""What `condor-triage check` finds out about the rules and the correlators."""

import os
import time
from collections.abc import Iterator

from condor_triage.bus.interface import Topic
from condor_triage.bus.opening import existing_bus
from condor_triage.bus.results import UNWATCHED_AFTER, current_coverage
from condor_triage.config.settings import Settings
from condor_triage.diagnosis.catalogue import catalogue_for, check_thresholds
from condor_triage.diagnosis.evidence import duration, offset_in_words, plural
from condor_triage.errors import UserError
from condor_triage.messages.coverage import Coverage
from condor_triage.runtime.checks import Check

START = "Start `condor-triage watch` or `condor-triage correlate`, and read its log."


def checks(settings: Settings) -> Iterator[Check]:
    check_thresholds(settings.rules)
    yield Check("rules", "ok", plural(len(catalogue_for(settings.rules).rules), "rule"))
    if settings.kafka.servers or os.path.exists(settings.state / "bus"):
        try:
            yield from _watching(settings)
        except UserError:
            return  # the bus's own checks say why, and a service's user may not be allowed to read these topics


def _watching(settings: Settings) -> Iterator[Check]:
    with existing_bus(settings) as bus:
        pools = current_coverage(bus)
        ages = {coverage.pool: time.time() - coverage.at for coverage in pools}
        if watched := [pool for pool, age in ages.items() if age <= UNWATCHED_AFTER]:
            yield Check("correlator", "ok", f"watching {watched[0] if len(watched) == 1 else f'{len(watched)} pools'}")
        if stale := [pool for pool in ages if pool not in watched]:
            detail = f"{', '.join(stale)}: not watched for {duration(max(ages.values()))}"
            yield Check("correlator", "warning", detail, START)
        for coverage in pools:
            yield from _sources(coverage)
            for rule, error in coverage.failed_rules.items():
                detail = f"{rule} is switched off in pool {coverage.pool}: {error}"
                yield Check("rules", "warning", detail, "Mend it if it is the site's own; else report this as a bug.")
        if letters := len(bus.latest(Topic.DEAD_LETTERS)):
            yield Check("bus", "warning", plural(letters, "unreadable record"), "Run `condor-triage dead-letters`.")


def _sources(coverage: Coverage) -> Iterator[Check]:
    for source in coverage.sources:
        if source.clock_offset:
            detail = f"the clock of {source.host} is {offset_in_words(source.clock_offset)}; its times are corrected"
            yield Check(
                "sources", "warning", detail, "Run `chronyc tracking` or `timedatectl` there and on the monitor."
            )
        if source.stamp_offset:
            detail = f"log stamps on {source.host} are {offset_in_words(source.stamp_offset)}; they are corrected"
            yield Check("sources", "warning", detail, "Set `timezone` for that source to the zone of HTCondor's logs.")
