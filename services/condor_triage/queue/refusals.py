"""Why a node's policy says no."""

import shlex
from functools import lru_cache
from typing import Literal, NamedTuple

from condor_triage.queue import mending
from condor_triage.queue.ads import Ad, as_text, spelled, text
from condor_triage.queue.expressions import references
from condor_triage.queue.match import Match, TestedCondition
from condor_triage.queue.pool import host_of, is_draining
from condor_triage.queue.wording import listed, short

DRAINING = "draining"
_HEALTH_WORDS = ("health", "node_status", "nodestatus", "problem", "broken")


class Refusal(NamedTuple):
    cause: str
    reason: str
    whose: Literal["user", "node", ""]
    """`user` if it depends on the job; empty if it passes by itself."""
    evidence: list[str]
    advice: list[str]
    missing: tuple[str, ...] = ()
    """Attributes that it looks for in the job, in vain."""


def refusal_of(test: TestedCondition, match: Match, slots: int) -> Refusal:
    """Worded after the first of these slots, which all fail the test."""
    slot, job, condition = match.pool.first(slots), match.job, short(test.condition.text)
    host = shlex.quote(host_of(slot))
    if is_draining(slot):
        return _draining(slot, host)
    look = f"See where START is set: `condor_config_val -name {host} -startd -v START`."
    if test.condition.text == "MY.Requirements" or test.condition.text.lower() == "start":
        value = slot.get("start" if test.condition.text.lower() == "start" else "requirements", "undefined")
        name = "START" if slot.get("start") == value else "the slot's Requirements"
        evidence = [f"{text(slot, 'name')}: {_values(slot, 'start', 'requirements', 'state', *_health(slot))}"]
        return Refusal(f"{name} is {short(value)}", f"{name} is {short(value)}", "node", evidence, [look])
    named = references(test.condition.text)
    own = [key for key in test.reads.slot if key in slot]
    theirs = [key for key in test.reads.job if key in job and key not in own]
    absent = [name for name in dict.fromkeys(named) if name.key not in (job if name.scope == "target" else job | slot)]
    missing = tuple(mending.written(name.key, test.condition.text) for name in absent if name.scope == "target")
    undefined = [mending.written(name.key, test.condition.text) for name in absent if name.scope != "target"]
    facts = [
        _values(slot, *own[:3]),
        f"the job has {_values(job, *theirs[:3])}" if theirs else "",
        f"the job has no {listed(missing)}" if missing else "",
        f"nothing defines {listed(undefined)}" if undefined else "",
    ]
    reason = f"START needs `{condition}`" + (f", but {'; '.join(filter(None, facts))}" if any(facts) else "")
    evidence = [f"{text(slot, 'name')}: {_values(slot, 'start', *own[:5], *_health(slot), limit=400)}"]
    if match.changes_by_itself(test):
        return Refusal(condition, reason, "", evidence, ["Nothing: this changes with the time or the node's use."])
    if theirs or missing:
        return Refusal(
            condition, reason, "user", evidence, [f"If the nodes should take such jobs, change START. {look}"], missing
        )
    advice = [look]
    if any(map(_is_about_health, own)):
        said = next((said for key in _health(slot) if key not in own and (said := as_text(slot[key]))), "")
        reason = f"its health check fails ({short(said) or _values(slot, *own[:3])})"
        advice = [
            "Mend what the check reports; the node takes jobs again once it passes. To find the check: "
            f"`condor_config_val -name {host} -startd -dump STARTD_CRON`."
        ]
    elif undefined and (meant := mending.likely_meant(undefined[0], match.pool)):
        reason += f" (probably {meant}, misspelt)"
    return Refusal(condition, reason, "node", evidence, advice)


def _draining(slot: Ad, host: str) -> Refusal:
    why = text(slot, "drainreason")
    return Refusal(
        DRAINING,
        "it is being drained" + (f" ({short(why)})" if why else ""),
        "node",
        [f"{text(slot, 'name')}: {_values(slot, 'state', 'activity', 'draining', 'drainreason')}"],
        [f"If the work on it is done, let it take jobs again: `condor_drain -cancel {host}`."],
    )


def _health(slot: Ad) -> list[str]:
    return list(filter(_is_about_health, slot))[:3]


@lru_cache(10_000)
def _is_about_health(key: str) -> bool:
    return any(word in key for word in _HEALTH_WORDS)


def _values(ad: Ad, *keys: str, limit: int = 80) -> str:
    return ", ".join(f"{spelled(key)} = {short(ad[key], limit)}" for key in dict.fromkeys(keys) if key in ad)
