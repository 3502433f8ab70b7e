"""Puts saved input on a bus as if it had come live, with a real correlator and archiver behind it."""

import json
import threading
from contextlib import closing

from click.testing import CliRunner

from condor_triage.analyze.run import observations
from condor_triage.archiver import service
from condor_triage.archiver.archive import Archive
from condor_triage.archiver.layout import Stream, TimeRange
from condor_triage.archiver.opening import open_for_writing
from condor_triage.bus.interface import Outgoing, Topic
from condor_triage.cli.main import main
from condor_triage.config.settings import Settings
from condor_triage.correlator.session import Correlator
from condor_triage.messages.incident import Incident
from condor_triage.messages.log_batch import LogBatch
from condor_triage.messages.observations import Reconfigured, Tick
from condor_triage.report.analysis import analysis_of
from condor_triage.runtime.stage import Stage
from tests.support.buses import read_all, until

SLOW = "WARNING: Saw slow DNS query, which may impact entire system: getaddrinfo(cm.example.org) took 3.0 seconds."
STRICT = {"thresholds": {"slow_dns": {"lookups_in_5_minutes": 500, "lookups_in_40_minutes": 500}}}


def settings_in(folder, **more):
    archive = {"flush_seconds": 0, **more.pop("archive", {})}
    return Settings(state=folder / "state", min_free=0, timezone="UTC", archive=archive, **more)


def as_live(folder, pool="pool", zone="UTC", rules=None, tick_every=30):
    """Pairs of time and record, with the ticks and settings that a correlator would add."""
    settings, raw = Settings(pool=pool, timezone=zone, rules=rules or {}), []
    seen = list(observations([folder], settings, raw.append))
    for batch in (item for item in seen if isinstance(item, LogBatch)):
        batch.at = max(batch.first, batch.through)
    seen.sort(key=lambda item: item.at)
    start, end = seen[0].at, seen[-1].at
    seen.insert(1, Reconfigured(pool=pool, source="correlator", at=start, settings=settings.rules.for_pool(pool)))
    seen += [Tick(pool=pool, source="correlator", at=at) for at in range(start, end + 2 * tick_every, tick_every)]
    timed = [(item.at, Outgoing(Topic.OBSERVATIONS, pool, item.encode())) for item in seen]
    timed += [(item.through, Outgoing(Topic.RAW, f"{pool}/{item.host}", item.encode())) for item in raw]
    return sorted(timed, key=lambda pair: pair[0])


def publish(bus, timed):
    for start in range(0, len(timed), 200):
        bus.publish([record for _, record in timed[start : start + 200]])


def correlate(bus, settings, count):
    """Takes the next `count` observations."""
    stage = Stage("correlator")
    with closing(Correlator(settings.rules, bus, stage, clock=None)) as session:
        until(lambda: session.step(0.1) or stage.counters.get(("observations", ()), 0) >= count, seconds=300)
        session.checkpoint()


def go_live(bus, settings, timed):
    publish(bus, timed)
    correlate(bus, settings, sum(record.topic == Topic.OBSERVATIONS for _, record in timed))


def on_bus(bus):
    return {topic: read_all(bus, topic) for topic in service.TOPICS}


def in_archive(archive: Archive, stream):
    """Every line of every file, as an outside reader would see them."""
    segments = [segment for pool in archive.pools() for segment in archive.segments_in(stream, pool, TimeRange())]
    return [line for segment in segments for line in archive.lines(segment)]


def archive_all(bus, settings, expected=None):
    """Runs the archiver until it has caught up."""
    archive, stage = open_for_writing(settings), Stage("archiver")
    if expected is None:
        expected = sum(map(len, on_bus(bus).values()))
    thread = threading.Thread(target=service.run, args=(settings, bus, stage))
    thread.start()
    try:
        until(lambda: not thread.is_alive() or count_in(archive) >= expected, seconds=200)
    finally:
        stage.stopping.set()
        thread.join()
    return stage


def count_in(archive):
    return sum(len(in_archive(archive, Stream(topic))) for topic in service.TOPICS)


def assert_holds_each_record_once(archive, bus):
    for topic, records in on_bus(bus).items():
        expected = [b'{"seq":%d,%b' % (record.offset, record.value[1:]) for record in records]
        assert sorted(in_archive(archive, Stream(topic))) == sorted(expected)


def live_incidents(bus):
    """As `--format json` lists them."""
    revisions = [Incident.model_validate_json(record.value) for record in read_all(bus, Topic.INCIDENTS)]
    latest = {incident.id: incident for incident in revisions}
    return json.loads(analysis_of(latest.values(), "UTC").model_dump_json())["incidents"]


def triage(*arguments, status=0, env=None):
    variables = {"CONDOR_TRIAGE_TIMEZONE": "UTC", "CONDOR_TRIAGE_MIN_FREE": "0", **(env or {})}
    result = CliRunner().invoke(main, list(map(str, arguments)), env=variables, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def replayed(*arguments, env=None):
    return json.loads(triage("replay", "--format", "json", *arguments, env=env).stdout)
