import pytest

from condor_triage.diagnosis.engine import Engine
from condor_triage.messages.log_batch import LogBatch, LogName
from condor_triage.messages.observations import Heartbeat, Tick
from condor_triage.messages.snapshot import Snapshot
from tests.support.engine_runs import final, revisions
from tests.support.story import START, seconds


def beats(start, end, host="ap1", daemon="schedd", **more):
    common = {"pool": "pool", "source": f"shipper@{host}", "host": host, "logs": [LogName(name="Log", daemon=daemon)]}
    return [Heartbeat(at=START + at, through=START + at, interval=10, **common, **more) for at in range(start, end, 10)]


def polls(start, end, host="monitor", interval=20):
    times = range(START + start, START + end, interval)
    return [Snapshot(pool="pool", source=f"collector@{host}", at=at, interval=interval) for at in times]


def ticks(start, end):
    return [Tick(pool="pool", source="correlator", at=START + at) for at in range(start, end, 5)]


def found(*parts):
    sequence = sorted((item for part in parts for item in part), key=lambda item: (item.at, item.type != "tick"))
    updates = revisions(sequence, Engine("pool"))
    assert not any(update.withdrawn for update in updates)
    return [(item.subject, item.severity, seconds(item.started_at), seconds(item.ended_at)) for item in final(updates)]


def test_fires_for_a_silent_shipper_and_ends_when_it_is_back():
    assert found(ticks(0, 400), beats(0, 101)) == [("shipper", "warning", 100, None)]
    assert found(ticks(0, 6000), beats(0, 101), beats(4000, 6000)) == [("shipper", "warning", 100, 4000)]


def test_fires_for_a_silent_ad_collector_until_any_other_takes_over():
    assert found(ticks(0, 900), polls(0, 101), polls(500, 900, "pod-2")) == [("ad collector", "warning", 100, 500)]


def test_sources_lost_together_are_one_incident_until_one_stays_away():
    lost = [ticks(0, 900), beats(0, 101), beats(0, 111, "ap2"), polls(0, 121)]
    assert found(*lost) == [("shipper", "warning", 100, None)]
    back = [beats(500, 900), polls(500, 900)]
    assert found(*lost, *back) == [("shipper", "warning", 100, 500), ("shipper", "warning", 110, None)]


def test_a_clean_stop_and_an_execute_node_that_leaves_are_info():
    assert found(ticks(0, 400), beats(0, 100), beats(100, 101, stopping=True)) == [("shipper", "info", 100, None)]
    assert found(ticks(0, 300), ticks(600, 3000), beats(0, 101, daemon="startd")) == [("shipper", "info", 100, 190)]


def test_fires_for_a_shipper_that_does_not_return_after_an_outage():
    assert found(ticks(0, 101), ticks(700, 900), beats(0, 101)) == [("shipper", "warning", 100, None)]


@pytest.mark.parametrize(
    "parts",
    [
        pytest.param([ticks(0, 400), beats(0, 101), beats(180, 400)], id="a short restart"),
        pytest.param([ticks(0, 101), ticks(700, 999), beats(0, 101), beats(760, 999)], id="the bus was down"),
        pytest.param([ticks(0, 900), polls(0, 101), polls(130, 900, "pod-2")], id="a collector was replaced"),
        pytest.param([ticks(0, 900), polls(0, 900, interval=300)], id="slow polls"),
        pytest.param([beats(0, 101), beats(0, 900, "ap2")], id="saved input"),
    ],
)
def test_near_miss(parts):
    assert found(*parts) == []


def test_near_miss_a_shipper_that_is_catching_up():
    common = {"pool": "pool", "source": "shipper@ap1", "host": "ap1", "path": "Log", "file_id": "1", "lines": 1}
    log = LogName(name="Log", daemon="schedd")
    batches = [
        LogBatch(at=START + at, log=log, start=at, end=at + 20, first=START + at, through=START + at, **common)
        for at in range(100, 600, 20)
    ]
    assert found(ticks(0, 600), beats(0, 101), batches) == []
