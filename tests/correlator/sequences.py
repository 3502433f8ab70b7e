"""Recordings as a pool's live sequence, and what one engine makes of it undisturbed."""

from functools import cache

from condor_triage.bus.interface import Outgoing, Topic
from condor_triage.diagnosis.engine import Engine
from condor_triage.messages.incident import Incident
from condor_triage.messages.observations import Tick
from tests.support.buses import read_all
from tests.support.engine_runs import in_small_batches, observed

POOLS = ("query_storm", "daemon_crash_loop", "mass_hold")


@cache
def sequence(name):
    """The pool is named after the recording, and ticks every five seconds of its time."""
    found, ticked = [], 0
    for observation in in_small_batches(observed(name), 10):
        found.append(observation.model_copy(update={"pool": name}))
        if observation.at >= ticked + 5:
            ticked = observation.at
            found.append(Tick(pool=name, source="correlator", at=ticked))
    return found


@cache
def undisturbed(name):
    """Every revision, in order."""
    engine = Engine(name)
    engine.feed(Tick(pool=name, source="correlator", at=sequence(name)[0].at))
    return [incident.encode() for observation in sequence(name) for incident in engine.feed(observation)]


def outgoing(found):
    return [Outgoing(Topic.OBSERVATIONS, observation.pool, observation.encode()) for observation in found]


def slices(count):
    """All the pools' records, cut into that many rounds."""
    for number in range(count):
        cuts = {name: [len(sequence(name)) * edge // count for edge in (number, number + 1)] for name in POOLS}
        yield [record for name in POOLS for record in outgoing(sequence(name)[slice(*cuts[name])])]


def published(bus):
    by_pool = {}
    for record in read_all(bus, Topic.INCIDENTS):
        by_pool.setdefault(Incident.model_validate_json(record.value).pool, []).append(record.value)
    return by_pool


def expected():
    assert all(undisturbed(name) for name in POOLS)
    return {name: undisturbed(name) for name in POOLS}
