"""Decides whether one finding takes the place of another, which was only a guess at it or a forecast of it."""

from condor_triage.diagnosis.causes import Component, Layer
from condor_triage.diagnosis.explaining import Roles, includes, times_fit
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.timers import AD_DELAY
from condor_triage.messages.incident import CONFIDENCE_RANK


def may_be_replaced(finding: Finding) -> bool:
    return finding.layer is Layer.FORECAST or finding.confidence == "low" or bool(finding.alternatives)


def replaces(surer: Finding, guess: Finding, roles: Roles) -> bool:
    if guess.layer is Layer.FORECAST:
        return surer.overlaps(guess, AD_DELAY) and _breaks_any(surer, guess.needs, roles)
    if CONFIDENCE_RANK[surer.confidence] <= CONFIDENCE_RANK[guess.confidence] or not surer.may_come_from(guess.origin):
        return False
    if surer.kind in guess.alternatives and surer.same_subject(guess) and surer.overlaps(guess):
        return True
    # All that a blind guess knows is that its daemon is in trouble. What lies above that trouble cannot be its name.
    own = Component(guess.host, guess.subject)
    return (
        guess.confidence == "low"
        and own in guess.needs
        and surer.layer is not None
        and (surer.same_subject(guess) or guess.layer is None or surer.layer.height <= guess.layer.height)
        and times_fit(surer, guess)
        and _breaks_any(surer, [own], roles)
    )


def _breaks_any(finding: Finding, parts: list[Component], roles: Roles) -> bool:
    return any(includes(broken, part, roles) for broken in finding.breaks for part in parts)
