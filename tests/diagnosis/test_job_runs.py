"""The table of jobs' runs."""

import json
import random
from collections import Counter
from dataclasses import astuple

import pytest
import zstandard

from condor_triage.analyze.run import observations
from condor_triage.config.settings import Settings
from condor_triage.diagnosis import state
from condor_triage.diagnosis.engine import Engine
from condor_triage.diagnosis.joins.access_points import access_points
from condor_triage.diagnosis.timeline.job_runs import Ending, Order
from condor_triage.diagnosis.view import View
from tests.support.engine_runs import in_small_batches
from tests.support.jobs import ENDINGS, NODES, SCHED, SHADOW, Jobs
from tests.support.story import START, Story

ROWS = {
    "fails": (Ending.FAILED, None),
    "evicted": (Ending.EVICTED, None),
    "requeued": (Ending.REQUEUED, None),
    "refused": (Ending.REFUSED, None),
    "held": (Ending.HELD, None),
    "no proxy": (Ending.HELD, None),
    "excepts": (Ending.STARTER_ERROR, None),
    "crashes": (Ending.EXCEPTION, None),
    "no starter": (Ending.STARTER_LOST, None),
    "hangs": (Ending.EXCEPTION, Order.HUNG),
    "shut down": (Ending.EXCEPTION, Order.SHUTDOWN),
    "removed": (Ending.EVICTED, Order.PERSON),
    "vacated": (Ending.EVICTED, Order.PERSON),
}


def observed(story):
    return list(observations([story.write()], Settings(timezone="UTC", pool="pool")))


def checkpoint_after(sequence):
    engine = Engine("pool")
    for observation in sequence:
        engine.feed(observation)
    return engine.checkpoint()


def point_in(checkpoint):
    [point] = access_points(View(state.load(checkpoint).timeline, 0, {}))
    return point


def test_each_run_has_one_row_with_its_node_owner_ending_and_order(tmp_path):
    jobs = Jobs(story := Story(tmp_path))
    jobs.run([0], after=7)
    for turn, ends in enumerate(ROWS):
        jobs.run([10 * turn], [NODES[turn % 6]], [f"user{turn}"], ends, after=7)
    point = point_in(checkpoint_after(observed(story)))
    assert [
        (run.started, run.length, run.node, point.owner(run.job), run.ending, run.order) for run in point.runs.lost
    ] == [
        (START + 10 * turn, 0 if ends == "refused" else 7, NODES[turn % 6], f"user{turn}", *row)
        for turn, (ends, row) in enumerate(ROWS.items())
    ]


@pytest.mark.parametrize("logs", [(SCHED,), (SHADOW,), (SCHED, SHADOW)])
def test_either_log_places_each_run_of_a_job_that_starts_again(tmp_path, logs):
    jobs = Jobs(story := Story(tmp_path), logs)
    for turn, node in enumerate(NODES[:3]):
        jobs.run([100 * turn], [node], ends="evicted", after=7, jobs=1)
    jobs.run([300], [NODES[3]], after=7, jobs=1)
    lost = point_in(checkpoint_after(observed(story))).runs.lost
    assert [(run.started, run.node) for run in lost] == [(START + 100 * turn, NODES[turn]) for turn in range(3)]


@pytest.mark.parametrize("seed", range(3))
def test_it_is_the_same_however_the_lines_arrive(tmp_path, seed):
    chance, jobs = random.Random(seed), Jobs(story := Story(tmp_path))
    for _ in range(60):
        start, ends = chance.randrange(900), chance.choice(list(ENDINGS))
        jobs.run(range(start, start + 9, 3), users=[chance.choice("abc")], ends=ends, after=chance.randrange(1, 90))
    at_once = point_in(checkpoint_after(observed(story))).runs
    pieces = in_small_batches(observed(story), 20)
    late = chance.choice(["schedd", "shadow"])
    lagging = sorted(pieces, key=lambda piece: piece.type != "log_batch" or piece.log.daemon == late)
    for sequence in (pieces, lagging):
        table = point_in(checkpoint_after(sequence)).runs
        assert (list(map(astuple, table.lost)), table.owners) == (list(map(astuple, at_once.lost)), at_once.owners)


def test_a_checkpoint_without_the_table_fills_it_from_its_events(tmp_path):
    Jobs(story := Story(tmp_path)).run(range(0, 300, 10), ends="evicted")
    checkpoint = checkpoint_after(observed(story))
    older = json.loads(zstandard.decompress(checkpoint))
    del older["timeline"]["runs"]
    restored = point_in(zstandard.compress(json.dumps(older).encode())).runs.lost
    assert (len(restored), restored) == (30, point_in(checkpoint).runs.lost)


def test_the_count_of_each_jobs_rows_follows_the_table_as_it_grows_and_ages(tmp_path):
    chance, jobs = random.Random(1), Jobs(story := Story(tmp_path))
    for start in range(0, 6 * 3600, 240):
        jobs.run(range(start, start + 9, 3), ends=chance.choice(list(ENDINGS)), after=chance.randrange(1, 90))
    engine = Engine("pool")
    for observation in in_small_batches(observed(story), 120):
        engine.feed(observation)
    [point] = access_points(View(engine._state.timeline, 0, {}))
    table = point.runs
    assert dict(table.losses) == Counter(run.job for run in table.lost)
    old = table.between(0, table.thinned_before - 1)
    assert old and all(run.node and run.ending != Ending.FAILED for run in old)
