"""Every recording gives its answer, however and in whatever order its evidence arrives."""

import random
from collections import deque

import pytest

from condor_triage.diagnosis.engine import Engine
from tests.support import recordings
from tests.support.engine_runs import final, in_small_batches, observed, revisions, stream_of

pytestmark = pytest.mark.parametrize("name", recordings.NAMES)
SYMPTOMS = {
    "accounting_log_corrupt": {"daemon_crash_loop"},
    "black_hole_holds": {"hold_storm"},
    "black_hole_read_only": {"shadow_exception_storm"},
    "clock_jump": {"daemon_hung"},
    "crash_shared_port": {"collector_unreachable"},
    "credential_tokens_missing": {"hold_storm"},
    "descriptors_collector": {"collector_unreachable", "daemon_crash_loop"},
    "disk_full": {"daemon_crash_loop"},
    "disk_full_execute": {"hold_storm"},
    "dns_dead_server": {"collector_unreachable"},
    "file_descriptors_exhausted": {"daemon_crash_loop"},
    "hung_collector": {"collector_unreachable"},
    "job_queue_corrupt": {"daemon_crash_loop"},
    "stock_schedd_blocked": {"slow_negotiation"},
    "two_spool_and_nodes": {"slow_negotiation"},
}
"""What these faults plainly led to."""


def gist(incidents):
    return sorted(
        (
            incident.kind,
            incident.host,
            incident.severity,
            sorted((role, names[0]) for role, names in incident.culprits.items()),
            incident.started_at,
            incident.symptoms,
        )
        for incident in incidents
        if incident.severity != "info"
    )


def test_the_answer_is_right(name):
    answer, incidents = recordings.truth(name), final(revisions(observed(name)))
    assert recordings.mistakes(answer, incidents) == []
    if name in SYMPTOMS:
        symptoms = {kind for incident in incidents for kind in incident.symptoms}
        assert SYMPTOMS[name] <= symptoms <= {*SYMPTOMS[name], *answer["allow"], "no_jobs_start"}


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


def test_with_less_input_it_is_never_confidently_wrong_and_not_always_blind(name):
    answer, everything = recordings.truth(name), observed(name)
    polls = [item for item in everything if item.type == "snapshot"]
    logs = [item for item in everything if item.type != "snapshot"]
    fewer_ads = [item for item in everything if item not in polls or item in polls[::4]]
    found = [incident for sequence in (logs, polls, fewer_ads) for incident in final(revisions(sequence))]
    truths = {kind for fault in answer["expect"] for kind in (fault["kind"], *fault.get("or", []))}
    assert not truths or truths & {kind for incident in found for kind in (incident.kind, *incident.alternatives)}
    for incident in found:
        if incident.severity != "info" and incident.kind not in {*truths, *answer["allow"]}:
            assert incident.confidence != "high", incident.summary
            assert truths & set(incident.alternatives), incident.summary
