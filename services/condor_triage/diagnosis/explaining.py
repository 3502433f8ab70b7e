"""Decides whether one finding explains another."""

from collections.abc import Mapping
from dataclasses import dataclass

from condor_triage.diagnosis.causes import ANY, Component
from condor_triage.diagnosis.finding import Finding
from condor_triage.diagnosis.timers import AD_DELAY
from condor_triage.diagnosis.view import View, same_host

CARRY_ALL_DAEMONS = ("master", "shared_port")
AD_TYPES = {"Scheduler": "schedd", "Collector": "collector", "Negotiator": "negotiator"}


@dataclass(frozen=True)
class Roles:
    """What each host does for the pool, as far as is known."""

    serving: Mapping[str, frozenset[str]]
    """The hosts of each daemon that the whole pool depends on."""
    execute_nodes: frozenset[str]

    @classmethod
    def of(cls, view: View) -> "Roles":
        serving = {
            daemon: frozenset(item.host for item in (*view.logs(daemon), *view.ads(ad_type), *view.polls(daemon)))
            for ad_type, daemon in AD_TYPES.items()
        }
        nodes = frozenset(log.host for log in view.logs("startd", "starter"))
        return cls(serving, nodes.difference(*serving.values()))


def explains(cause: Finding, effect: Finding, roles: Roles) -> bool:
    return (
        cause.layer is not None
        and effect.layer is not None
        and cause.layer.is_below(effect.layer)
        and _times_fit(cause, effect)
        and any(includes(broken, needed, roles) for broken in cause.breaks for needed in effect.needs)
    )


def _times_fit(cause: Finding, effect: Finding) -> bool:
    doubt = cause.started_within + effect.started_within
    return (
        cause.started - doubt <= effect.started <= cause.until + effect.noticed_after + doubt
        and effect.last_seen <= cause.until + max(effect.noticed_after, AD_DELAY)
    )


def includes(broken: Component, needed: Component, roles: Roles) -> bool:
    if broken.host == ANY:
        return _same_part(broken.name, needed.name)
    if needed.host == ANY:
        if needed.name == "startd" or broken.host in roles.execute_nodes:
            return False
        hosts = roles.serving.get(needed.name, ())
        return _same_part(broken.name, needed.name) or any(
            includes(broken, Component(host, needed.name), roles) for host in hosts if host
        )
    carried = broken.name == ANY or (broken.name in CARRY_ALL_DAEMONS and ":" not in needed.name)
    return same_host(broken.host, needed.host) and (carried or _same_part(broken.name, needed.name))


def _same_part(one: str, other: str) -> bool:
    """`disk:` is whichever disk, and `schedd` whichever schedd."""
    for mark in ":@":
        (sort, _, which), (other_sort, _, other_which) = one.partition(mark), other.partition(mark)
        if sort == other_sort and (which == other_which or not which or not other_which):
            return True
    return False
