"""The questions put to a pool. They run in a child process (see deadline.py), which alone loads the bindings."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from condor_triage.ads.attributes import IDENTITY, Projection, RawAd, clean, host_of, text
from condor_triage.ads.summary import SLOT_ATTRIBUTES, Summary
from condor_triage.collector.deadline import NotAsked
from condor_triage.logs.templates import message_of
from condor_triage.messages.snapshot import Ad, Node

AD_TYPE_MEMBERS = {
    "Collector": "Collector",
    "Scheduler": "Schedd",
    "Negotiator": "Negotiator",
    "Submitter": "Submitter",
    "DaemonMaster": "Master",
}
LOCATION = ("MyAddress", "CollectorHost", "ScheddName")
LONGER_THAN_ANY_DEADLINE = "3600"
MAX_SAID = 8000
MAX_REASON = 300
_DENIAL = re.compile(r'AUTHENTICATE:1003|Received "DENIED"')


class Denied(NotAsked):
    """The daemon is up, and our credentials are at fault."""


@dataclass(frozen=True)
class Daemon:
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
class Answer:
    ads: list[Ad] = field(default_factory=list)
    nodes: list[Node] | None = None
    schedds: list[Schedd] = field(default_factory=list)


def daemon_ads(collector: Daemon, projection: Projection, ad_types: Sequence[str]) -> Answer:
    """One query a type: a query for several would make the collector go through all its slots."""
    answer = Answer()
    for ad_type in ad_types:
        for raw in _query(collector, AD_TYPE_MEMBERS[ad_type], [*LOCATION, *projection.names[ad_type]]):
            if ad := projection.ad(raw):
                answer.ads.append(ad)
                if ad.type == "Scheduler" and (address := text(raw, "myaddress")):
                    answer.schedds.append(Schedd(ad.name, clean(host_of(raw)), address, text(raw, "collectorhost")))
    return answer


def nodes(collector: Daemon, projection: Projection, with_masters: bool) -> Answer:
    summary = Summary(projection)
    for slot in _query(collector, "Startd", SLOT_ATTRIBUTES, constraint="DynamicSlot =!= true"):
        summary.add(slot)
    masters = daemon_ads(collector, projection, ["DaemonMaster"] if with_masters else []).ads
    return Answer(masters, list(summary.nodes.values()))


def schedd_ad(schedd: Daemon, projection: Projection) -> Answer:
    """The schedd answers this in its main loop, from counters: it does not go through the queue."""
    found = _query(schedd, "Schedd", projection.names["Scheduler"], statistics="ALL:2")
    return Answer([ad for raw in found if (ad := projection.ad(raw)) and ad.type == "Scheduler"])


def read_token(path: Path) -> str:
    try:
        lines = [line.strip() for line in path.read_text(encoding="utf-8-sig", errors="replace").splitlines()]
    except OSError as error:
        raise NotAsked(f"token file {path}: {error.strerror}") from None
    token = next((line for line in lines if line and not line.startswith("#")), "")
    if token.count(".") != 2 or not token.isascii() or " " in token:
        raise NotAsked(f"token file {path}: holds no token; make one with condor_token_create")
    return token


def _query(daemon: Daemon, member: str, names: Sequence[str], **options: str) -> Iterator[RawAd]:
    import htcondor2

    htcondor2.param["QUERY_TIMEOUT"] = LONGER_THAN_ANY_DEADLINE
    security = htcondor2.SecurityContext(token=read_token(daemon.token_file)) if daemon.token_file else None
    names = [*IDENTITY, *names]
    with _library_log() as said:
        try:
            client = htcondor2.Collector(daemon.address, security=security)
            ads = client.query(getattr(htcondor2.AdType, member), projection=names, **options)
        except htcondor2.HTCondorException as error:
            said.seek(0)
            raise _explained(str(error), said.read(MAX_SAID).decode(errors="replace")) from None
    keys = [name.lower() for name in names]
    while ads:
        yield _literals(ads.pop(), keys)


@contextmanager
def _library_log() -> Iterator[BinaryIO]:
    """Every failure raises the same exception; only the library's log tells a refusal from a dead daemon."""
    import htcondor2

    stderr = os.dup(2)
    with open(os.memfd_create("htcondor-log"), "rb") as said:
        os.dup2(said.fileno(), 2)
        try:
            htcondor2.param["TOOL_DEBUG"] = "D_ALWAYS"
            htcondor2.enable_debug()
            yield said
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)


def _explained(error: str, said: str) -> Exception:
    lines = [message_of(line).removeprefix("ERROR: ") for line in said.splitlines() if line.strip()]
    if denial := next(filter(_DENIAL.search, lines), None):
        return Denied(f"it does not let us in ({clean(denial)[:MAX_REASON]})")
    return ConnectionRefusedError(clean(" ".join([error, *lines[:1]]))[:MAX_REASON])


def _literals(ad: Any, keys: Sequence[str]) -> RawAd:
    # An exact test of type, because the bindings' Undefined is an int that equals 2.
    return {key: value for key in keys if type(value := ad.get(key)) in (bool, int, float, str)}
