"""Every recording gives its answer, however and in whatever order its evidence arrives."""

import random
from collections import deque

import pytest

from condor_triage.diagnosis.engine import Engine
from tests.support import recordings
from tests.support.engine_runs import final, in_small_batches, observed, revisions, stream_of

pytestmark = pytest.mark.parametrize("name", recordings.NAMES)


def gist(incidents):
    return sorted(
        (
            incident.kind,
            incident.host,
            incident.severity,
            sorted((role, names[0]) for role, names in incident.culprits.items()),
            incident.started_at,
        )
        for incident in incidents
        if incident.severity != "info"
    )


def test_the_answer_is_right(name):
    assert recordings.mistakes(recordings.truth(name), final(revisions(observed(name)))) == []


def test_small_batches_give_the_same_answer(name):
    assert gist(final(revisions(in_small_batches(observed(name), 10)))) == gist(final(revisions(observed(name))))


def test_sources_that_lag_and_repeat_give_the_same_answer(name):
    chance = random.Random(name)
    streams = {}
    for observation in in_small_batches(observed(name), 60):
        streams.setdefault(stream_of(observation), deque()).append(observation)
    # A heartbeat vouches for the batches before it, so it cannot overtake them.
    heartbeats = [beat for key in list(streams) if key[0] == "heartbeat" for beat in streams.pop(key)]
    pace = {key: chance.choice([1, 1, 20]) for key in streams}
    sequence = []
    while waiting := [key for key, stream in streams.items() if stream]:
        [key] = chance.choices(waiting, [pace[key] for key in waiting])
        sequence.append(streams[key].popleft())
        if chance.random() < 0.2:
            sequence.append(chance.choice(sequence))
    assert gist(final(revisions(sequence + heartbeats))) == gist(final(revisions(observed(name))))


def test_an_engine_restored_midway_goes_on_exactly(name):
    sequence = in_small_batches(observed(name), 60)
    engine, updates = Engine("pool"), []
    for index, observation in enumerate(sequence):
        if index % (len(sequence) // 3 + 1) == 7:
            engine = Engine.restore(engine.checkpoint())
        updates += engine.feed(observation)
    assert updates + engine.finish() == revisions(sequence)


@pytest.mark.parametrize("kept", ["logs", "ads", "fewer ads"])
def test_with_less_input_it_is_never_confidently_wrong(name, kept):
    answer, everything = recordings.truth(name), observed(name)
    polls = [item for item in everything if item.type == "snapshot"]
    logs = [item for item in everything if item.type != "snapshot"]
    sequence = {
        "logs": logs,
        "ads": polls,
        "fewer ads": [item for item in everything if item not in polls or item in polls[::4]],
    }[kept]
    truths = {kind for fault in answer["expect"] for kind in (fault["kind"], *fault.get("or", []))}
    wrong = [
        incident.summary
        for incident in final(revisions(sequence))
        if incident.severity != "info"
        and not {incident.kind, *incident.alternatives} & truths
        and incident.kind not in answer["allow"]
    ]
    assert wrong == []
