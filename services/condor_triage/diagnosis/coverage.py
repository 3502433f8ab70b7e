"""Says what has been read, and which diagnoses that input could not show."""

from condor_triage.diagnosis.catalogue import Catalogue
from condor_triage.diagnosis.state import State
from condor_triage.diagnosis.view import View
from condor_triage.messages.coverage import BlindSpot, Coverage, LogCoverage, SourceCoverage

MAX_LISTED = 3000  # keeps the record under the bus's limit


def coverage_of(state: State, catalogue: Catalogue) -> Coverage:
    timeline = state.timeline
    blind_spots: dict[str, str] = {}
    for rule in catalogue.rules:
        if rule.blind_spots and rule.name not in state.failed_rules:
            blind_spots |= rule.blind_spots(View(timeline, 0, rule.thresholds))
    dropped = dict(state.dropped)
    for name, ledger in state.ledgers.items():
        if ledger.overflow:
            dropped[f"findings of {name} over its cap"] = ledger.overflow
    logs = sorted(timeline.logs.values(), key=lambda log: (log.daemon in ("starter", "startd"), log.host, log.name))
    return Coverage(
        pool=state.pool,
        at=timeline.now,
        sources=[
            SourceCoverage(name=source.name, host=source.host, heard=source.heard, interval=source.interval)
            for source in timeline.sources.values()
        ][:MAX_LISTED],
        logs=[
            LogCoverage(
                host=log.host,
                name=log.name,
                daemon=log.daemon,
                lines=log.line_count,
                first=log.first,
                through=log.through,
            )
            for log in logs[:MAX_LISTED]
        ],
        polls=state.polls,
        failed_polls=state.failed_polls,
        first_poll=state.first_poll,
        last_poll=state.last_poll,
        ad_types=sorted(ad_type for ad_type, histories in timeline.ads.items() if histories),
        blind_spots=[BlindSpot(kind=kind, reason=reason) for kind, reason in sorted(blind_spots.items())],
        failed_rules=state.failed_rules,
        dropped=dropped,
    )
