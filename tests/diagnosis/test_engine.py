"""The life of incidents, on the simplest rule: a shared port daemon out of workers."""

from dataclasses import replace
from pathlib import Path

import pytest

from condor_triage.diagnosis import engine as engine_module
from condor_triage.diagnosis import occurrences
from condor_triage.diagnosis.catalogue import Catalogue, built_in
from condor_triage.diagnosis.engine import Engine
from condor_triage.diagnosis.timeline.series import Series
from condor_triage.errors import UserError
from condor_triage.messages.log_batch import Events, LogBatch, LogName
from condor_triage.messages.observations import Forget, Heartbeat, Reconfigured, Tick
from condor_triage.messages.rule_settings import RuleSettings
from tests.correlator.sequences import sequence
from tests.support.engine_runs import final
from tests.support.story import START, seconds

LOG = LogName(name="SharedPortLog", daemon="shared_port")
SENDER = {"pool": "pool", "source": "shipper@cm", "host": "cm"}
PINNED = Path(__file__).with_name("checkpoint-format-1.zst")


def refusals(at):
    time = START + at
    events = {"fork_limit": Events(times=[time], counts=[5], fields={"limit": ["50"]})}
    place = {"path": "SharedPortLog", "file_id": "1", "start": at, "end": at + 1}
    return LogBatch(**SENDER, **place, at=time, log=LOG, first=time, through=time, lines=5, events=events)


def minutes(start, end, failing=False):
    for at in range(start * 60, end * 60, 20):
        yield Tick(pool="pool", source="correlator", at=START + at)
        if failing:
            yield refusals(at)
        yield Heartbeat(**SENDER, at=START + at, logs=[LOG], through=START + at, interval=20)


def run(engine, *stretches):
    return [update for stretch in stretches for observation in stretch for update in engine.feed(observation)]


def test_an_incident_opens_with_the_decisive_batch():
    engine = Engine("pool")
    run(engine, minutes(0, 1))
    [incident] = engine.feed(refusals(41))
    assert (incident.revision, incident.ended_at, incident.late) == (1, None, False)


def test_a_recurrence_within_half_an_hour_reopens_it():
    updates = run(Engine("pool"), minutes(0, 5, True), minutes(5, 25), minutes(25, 30, True), minutes(30, 40))
    [incident] = final(updates)
    assert (seconds(incident.started_at), seconds(incident.ended_at), incident.occurrences) == (0, 1780, 2)
    assert [(seconds(item.started_at), seconds(item.ended_at)) for item in incident.occurrence_times] == [
        (0, 280),
        (1500, 1780),
    ]
    assert incident.duration() == 560
    assert [update.revision for update in updates] == list(range(1, len(updates) + 1))


def test_a_later_recurrence_is_another_incident():
    updates = run(Engine("pool"), minutes(0, 5, True), minutes(5, 45), minutes(45, 50, True), minutes(50, 60))
    assert [seconds(incident.started_at) for incident in final(updates)] == [0, 2700]


@pytest.mark.parametrize("failing_minutes", [20, 3], ids=["all the time", "again and again"])
def test_a_fault_that_outlasts_the_timeline_stays_one_incident(failing_minutes):
    engine = Engine("pool")
    day = [
        part
        for at in range(0, 480, 20)
        for part in (minutes(at, at + failing_minutes, True), minutes(at + failing_minutes, at + 20))
    ]
    updates = run(engine, *day, minutes(480, 760))
    [incident] = final(updates)
    assert (seconds(incident.started_at), seconds(incident.ended_at)) == (0, (460 + failing_minutes) * 60 - 20)
    assert incident.occurrences == (1 if failing_minutes == 20 else 24)
    assert incident.duration() == (480 * 60 - 20 if failing_minutes == 20 else 24 * 160)
    assert engine.incidents() == []
    assert len(engine.checkpoint()) < 3000


def test_occurrences_beyond_those_listed_still_count(monkeypatch):
    monkeypatch.setattr(occurrences, "MAX_EXPIRED", 2)
    day = [part for at in range(0, 400, 20) for part in (minutes(at, at + 3, True), minutes(at + 3, at + 20))]
    [incident] = final(run(Engine("pool"), *day))
    assert (incident.occurrences, incident.duration(), seconds(incident.started_at)) == (20, 20 * 160, 0)
    assert len(incident.occurrence_times) < 15


@pytest.mark.parametrize("age", [5, 1440], ids=["just before the first start", "a day old"])
def test_old_data_gives_an_ended_incident_that_is_marked_late(age):
    engine = Engine("pool")
    engine.feed(Tick(pool="pool", source="correlator", at=START + age * 60))
    updates = run(engine, [refusals(0), refusals(20)], minutes(age + 1, age + 3))
    assert all(update.late for update in updates)
    assert seconds(updates[-1].ended_at) == 20


def test_forgetting_a_host_closes_its_incidents():
    engine = Engine("pool")
    ticks = [Tick(pool="pool", source="correlator", at=START + at) for at in (130, 140)]
    updates = run(engine, minutes(0, 2, True), [Forget(pool="pool", source="cli", at=START + 120, host="cm")], ticks)
    assert updates[-1].ended_at is not None


def test_thresholds_can_be_changed_for_one_pool():
    settings = RuleSettings(pools={"pool": {"shared_port_saturated": {"worker_refusals": 1000}}})
    change = Reconfigured(pool="pool", source="correlator", at=START, settings=settings)
    assert run(Engine("pool"), [change], minutes(0, 5, True)) == []
    assert run(Engine("other", settings), minutes(0, 5, True)) != []


def test_a_rule_that_raises_is_switched_off_and_reported(monkeypatch):
    broken = replace(built_in().rules[0], name="broken", triggers=(), find=lambda view: 1 / 0)
    monkeypatch.setattr(engine_module, "catalogue_for", lambda settings: Catalogue((broken, *built_in().rules)))
    engine = Engine("pool")
    assert [incident.kind for incident in final(run(engine, minutes(0, 2, True)))] == ["shared_port_saturated"]
    assert engine.coverage().failed_rules == {"broken": "ZeroDivisionError: division by zero"}


def test_a_checkpoint_of_format_1_keeps_its_open_incident():
    engine = Engine.restore(PINNED.read_bytes())
    [before] = engine.incidents()
    [after] = final(run(engine, minutes(5, 10)))
    assert (before.ended_at, after.id, seconds(after.ended_at)) == (None, before.id, 280)


@pytest.mark.parametrize("name", ["two_spool_and_nodes", "hung_collector"])
def test_open_incidents_of_release_0_2_keep_their_ids_and_symptoms(name):
    """Never write these anew: that release made them, from the first part of these recordings."""
    engine = Engine.restore(PINNED.with_name(f"checkpoint-0.2.0-{name}.zst").read_bytes())
    before = {item.id: (item.kind, item.symptoms) for item in engine.incidents() if item.severity != "info"}
    assert any(symptoms for _, symptoms in before.values())
    assert not any(item.ended_at for item in engine.incidents() if item.id in before)
    cut = engine.coverage().at
    updates = run(engine, [item for item in sequence(name) if item.at > cut]) + engine.finish()
    after = [item for item in engine.incidents() if item.severity != "info"]
    assert {item.id: (item.kind, item.symptoms) for item in after} == before
    assert all(item.id in before and not item.withdrawn for item in updates if item.severity != "info")
    assert engine.coverage().failed_rules == {}


def test_the_events_read_for_an_open_storm_do_not_grow_with_its_age(monkeypatch):
    read, between = [], Series.between
    monkeypatch.setattr(Series, "between", lambda *span: read.append(len((part := between(*span)).times)) or part)
    engine, per_period = Engine("pool"), []
    for start in range(0, 1800, 600):
        read.clear()
        for at in range(start, start + 600, 5):
            batch = refusals(at)
            batch.events["fork_limit"] = Events(times=[START + at] * 60, counts=[1] * 60, fields={"limit": ["50"] * 60})
            run(engine, [Tick(pool="pool", source="correlator", at=START + at), batch])
        per_period.append(sum(read))
    assert 0 < per_period[2] < 1.3 * per_period[1] < 1.7 * per_period[0]
    ticks = [Tick(pool="pool", source="correlator", at=START + at) for at in (1800, 1805)]
    updates = run(engine, ticks[:1], [refusals(1800).model_copy(update={"host": "cm2"})], ticks[1:])
    assert "cm2" in [update.host for update in updates], "a new fault does not wait for the old one's turn"


def test_a_damaged_checkpoint_is_refused():
    with pytest.raises(UserError, match="damaged"):
        Engine.restore(PINNED.read_bytes()[:-9])
