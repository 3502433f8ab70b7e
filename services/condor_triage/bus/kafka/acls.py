"""The least that each service must be allowed."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from condor_triage.bus.interface import CORRELATORS, Topic
from condor_triage.bus.kafka.layout import PLACEMENTS


@dataclass(frozen=True)
class Role:
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    describes: tuple[str, ...] = ()
    group: str = ""
    transacts: bool = False


class Grant(NamedTuple):
    operation: str
    resource: str
    name: str
    prefixed: bool = False


def _source(*topics: Topic) -> Role:
    """To claim a partition for a new pool, it counts those of the state topic too."""
    return Role((Topic.CONTROL, PLACEMENTS), (Topic.OBSERVATIONS, PLACEMENTS, *topics), (Topic.STATE,))


ROLES = {
    "ship": _source(Topic.RAW, Topic.DEAD_LETTERS),
    "receive": _source(Topic.RAW, Topic.DEAD_LETTERS),
    "collect": _source(Topic.DEAD_LETTERS),
    "correlate": Role(
        reads=(Topic.OBSERVATIONS, Topic.STATE, Topic.INCIDENTS, PLACEMENTS),
        writes=(Topic.OBSERVATIONS, Topic.STATE, Topic.INCIDENTS, Topic.CONTROL, Topic.DEAD_LETTERS, PLACEMENTS),
        group=CORRELATORS,
        transacts=True,
    ),
    "notify": Role((Topic.INCIDENTS, Topic.CONTROL), (Topic.CONTROL,), group="notifier"),
    "archive": Role(
        reads=(Topic.OBSERVATIONS, Topic.RAW, Topic.INCIDENTS, Topic.STATE, PLACEMENTS),
        writes=(Topic.DEAD_LETTERS, PLACEMENTS),
        group="archiver",
        transacts=True,
    ),
    "serve": Role((Topic.INCIDENTS, Topic.CONTROL), (Topic.CONTROL,)),
}


def grants(role: Role, prefix: str) -> Iterator[Grant]:
    for operation, topics in (("Read", role.reads), ("Write", role.writes), ("Describe", role.describes)):
        yield from (Grant(operation, "topic", prefix + topic) for topic in topics)
    if role.group:
        yield Grant("Read", "group", prefix + role.group)
    if role.transacts:
        yield Grant("Write", "transactional-id", f"{prefix}{role.group}.", prefixed=True)


def commands(prefix: str) -> Iterator[str]:
    """A shell script for Kafka's own tool. Each service's user is named after it."""
    yield "# Usage: sh THIS_FILE --bootstrap-server HOST:PORT --command-config admin.properties"
    yield "set -e"
    for service, role in ROLES.items():
        yield f"\n# condor-triage {service}"
        names: dict[tuple[str, str, bool], list[str]] = {}
        for grant in grants(role, prefix):
            names.setdefault((grant.operation, grant.resource, grant.prefixed), []).append(grant.name)
        for (operation, resource, prefixed), alike in names.items():
            words = [f'kafka-acls.sh "$@" --add --allow-principal User:triage-{service} --operation {operation}']
            words += [f"--{resource} {name}" for name in alike] + ["--resource-pattern-type prefixed"] * prefixed
            yield " ".join(words)
