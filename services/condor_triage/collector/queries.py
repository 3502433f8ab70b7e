"""The questions put to a pool. They run in a child process (see deadline.py), which alone loads the bindings."""

import fnmatch
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from condor_triage.ads.attributes import IDENTITY, Projection, RawAd, clean, host_of, text
from condor_triage.ads.summary import SLOT_ATTRIBUTES, Summary
from condor_triage.collector.login import logged_in
from condor_triage.messages.snapshot import Ad, Node

AD_TYPE_MEMBERS = {
    "Collector": "Collector",
    "Scheduler": "Schedd",
    "Negotiator": "Negotiator",
    "Submitter": "Submitter",
    "DaemonMaster": "Master",
}
LOCATION = ("MyAddress", "CollectorHost", "ScheddName")


@dataclass(frozen=True)
class DaemonAddress:
    address: str
    token_file: Path | None


@dataclass(frozen=True)
class Schedd:
    name: str
    host: str
    address: str
    home_collectors: str
    """Its own COLLECTOR_HOST. A schedd that flocks is listed in other pools too."""


@dataclass
class PolledAds:
    ads: list[Ad] = field(default_factory=list)
    nodes: list[Node] | None = None
    schedds: list[Schedd] = field(default_factory=list)


def daemon_ads(collector: DaemonAddress, projection: Projection, ad_types: Sequence[str]) -> PolledAds:
    """One query a type: a query for several would make the collector go through all its slots."""
    answer = PolledAds()
    for ad_type in ad_types:
        for raw in _query(collector, AD_TYPE_MEMBERS[ad_type], [*LOCATION, *projection.names[ad_type]]):
            if ad := projection.ad(raw):
                answer.ads.append(ad)
                if ad.type == "Scheduler" and (address := text(raw, "myaddress")):
                    answer.schedds.append(Schedd(ad.name, clean(host_of(raw)), address, text(raw, "collectorhost")))
    return answer


def nodes(collector: DaemonAddress, projection: Projection, with_masters: bool) -> PolledAds:
    summary = Summary(projection)
    for slot in _query(collector, "Startd", SLOT_ATTRIBUTES, constraint="DynamicSlot =!= true"):
        summary.add(slot)
    masters = daemon_ads(collector, projection, ["DaemonMaster"] if with_masters else []).ads
    return PolledAds(masters, list(summary.nodes.values()))


def schedd_ad(schedd: DaemonAddress, projection: Projection) -> PolledAds:
    """The schedd answers this in its main loop, from counters: it does not go through the queue."""
    found = _query(schedd, "Schedd", projection.names["Scheduler"], statistics="ALL:2")
    return PolledAds([ad for raw in found if (ad := projection.ad(raw)) and ad.type == "Scheduler"])


def _query(daemon: DaemonAddress, member: str, names: Sequence[str], **options: str) -> Iterator[RawAd]:
    import htcondor2

    plain = [name for name in (*IDENTITY, *names) if "*" not in name]  # a schedd sends its counters unasked
    with logged_in(daemon.token_file):
        ads = htcondor2.Collector(daemon.address).query(getattr(htcondor2.AdType, member), projection=plain, **options)
    keys, patterns = [name.lower() for name in plain], [name for name in names if "*" in name]
    while ads:
        ad = ads.pop()
        yield _literals(ad, [*keys, *(name.lower() for pattern in patterns for name in fnmatch.filter(ad, pattern))])


def _literals(ad: Any, keys: Sequence[str]) -> RawAd:
    # An exact test of type, because the bindings' Undefined is an int that equals 2.
    return {key: value for key in keys if type(value := ad.get(key)) in (bool, int, float, str)}
