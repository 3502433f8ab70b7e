"""Decides whether one finding explains another."""

from collections.abc import Mapping
from dataclasses import dataclass

from condor_triage.diagnosis.causes import ALL_NODES, ANY, Component
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.signatures.daemons import CARRIERS, SERVERS
from condor_triage.diagnosis.timeline.ad_history import AdHistory
from condor_triage.diagnosis.timeline.log import Log
from condor_triage.diagnosis.timeline.pool import PollHistory
from condor_triage.diagnosis.timers import AD_DELAY
from condor_triage.diagnosis.view import View, same_host


@dataclass(frozen=True)
class Roles:
    """What each host does for the pool, as far as is known."""

    serving: Mapping[str, frozenset[str]]
    """The hosts of each daemon that the whole pool depends on."""
    execute_nodes: frozenset[str]

    @classmethod
    def of(cls, view: View) -> "Roles":
        serving = {}
        for daemon, ad_type in SERVERS.items():
            known: list[Log | AdHistory | PollHistory] = [*view.logs(daemon), *view.ads(ad_type), *view.polls(daemon)]
            serving[daemon] = frozenset(item.host for item in known)
        nodes = frozenset(log.host for log in view.logs("startd", "starter"))
        return cls(serving, nodes.difference(*serving.values()))


def explains(cause: Finding, effect: Finding, roles: Roles) -> bool:
    return (
        cause.layer is not None
        and effect.layer is not None
        and cause.layer.can_cause(effect.layer)
        and cause.may_come_from(effect.origin)
        and times_fit(cause, effect)
        and any(includes(broken, needed, roles) for broken in cause.breaks for needed in effect.needs)
    )


def times_fit(cause: Finding, effect: Finding) -> bool:
    """The effect began while the cause was there, and did not outlast it by more than it takes to show."""
    doubt = cause.started_within + effect.started_within
    if effect.last_seen > cause.until + max(effect.noticed_after, AD_DELAY):
        return False
    if cause.instants:
        moments = (effect.started, effect.detected)
        return any(abs(moment - instant) <= doubt for instant in cause.instants for moment in moments)
    return cause.started - doubt <= effect.started <= cause.until + effect.noticed_after + doubt


def includes(broken: Component, needed: Component, roles: Roles) -> bool:
    if broken.host == ANY:
        return _same_part(_sort_of(broken), _sort_of(needed))
    if needed.host == ANY:
        if needed == ALL_NODES or broken.host in roles.execute_nodes:
            return False
        hosts = roles.serving.get(needed.name, ())
        return _same_part(_sort_of(broken), needed.name) or any(
            includes(broken, Component(host, needed.name), roles) for host in hosts if host
        )
    carried = broken.name == ANY or (broken.name in CARRIERS and ":" not in needed.name)
    return same_host(broken.host, needed.host) and (carried or _same_part(broken.name, needed.name))


def _sort_of(part: Component) -> str:
    """Across the pool, one instance of a daemon is as good as another."""
    return part.name if ":" in part.name else part.name.partition("@")[0]


def _same_part(one: str, other: str) -> bool:
    """`disk:` is whichever disk."""
    (sort, _, which), (other_sort, _, other_which) = one.partition(":"), other.partition(":")
    return sort == other_sort and (which == other_which or not which or not other_which)
