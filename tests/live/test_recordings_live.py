"""Each recording, played in its own time through shipper, spool and correlator, gives what `analyze` gives."""

from collections import defaultdict, deque
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from condor_triage.bus.interface import Partition, Record, Topic
from condor_triage.bus.log_records import outgoing
from condor_triage.config.shipper import ShipperSettings
from condor_triage.correlator.shard import Shard
from condor_triage.diagnosis.catalogue import built_in
from condor_triage.logs.scanner import Scanner
from condor_triage.messages.observations import Tick
from condor_triage.messages.rule_settings import RuleSettings
from condor_triage.runtime.stage import Stage
from condor_triage.shipper.follower import ReadingContext
from condor_triage.shipper.listing import LogLister
from condor_triage.shipper.reader import LogReader
from condor_triage.shipper.sending import SpoolSender
from condor_triage.shipper.spool import Spool
from tests.live.replaying import Replayed, differences
from tests.shipper.rig import ListBus
from tests.support import recordings
from tests.support.engine_runs import final, observed, revisions

STEP = 5
SCANNER = Scanner(built_in().signatures)
QUICK = (
    "healthy_maintenance",
    "hold_storm",
    "poor_autoclustering",
    "query_storm",
    "schedd_blocked_on_filesystem",
    "shadows_hung_on_filesystem",
    "shared_port_saturated",
    "slow_spool_disk",
    "mass_job_state_change",
    "daemon_crash_loop",
)


def cases():
    for name in recordings.NAMES:
        if "clock" not in name:  # its stamps do not say when its lines were written
            yield pytest.param(name, marks=[] if name in QUICK else [pytest.mark.slow])


def replayed_logs(name, folder, zone):
    files = defaultdict(dict)
    for batch in observed(name):
        if batch.type == "log_batch":
            files[batch.host, batch.log.name].setdefault(batch.path, batch.first)
    for (host, log), parts in files.items():
        data = b"".join((recordings.inputs(name) / path).read_bytes() for path in sorted(parts, key=parts.get))
        yield Replayed(data, folder / host / log, zone, min(parts.values()), rotate_at=100_000)


def shipper(folder: Path, zone, bus):
    stage, spool = Stage("shipper"), Spool(folder.with_name(f"{folder.name}.db"), 2**28, 0)
    reading = ReadingContext("pool", f"shipper@{folder.name}", folder.name, zone, SCANNER, raw=False)
    return LogReader(LogLister([folder]), reading, spool, ShipperSettings(), stage), SpoolSender(spool, bus, stage)


@pytest.mark.parametrize("name", list(cases()))
def test_the_live_path_agrees_with_analyze(name, tmp_path):
    zone, bus = ZoneInfo(recordings.truth(name)["timezone"]), ListBus()
    logs = list(replayed_logs(name, tmp_path, zone))
    others = (each for each in observed(name) if each.type == "snapshot" or getattr(each, "report", None))
    polls = deque(sorted(others, key=lambda poll: poll.at))
    shippers = [shipper(folder, zone, bus) for folder in sorted({log.path.parent for log in logs})]
    times = [log.lines[edge][0] for log in logs for edge in (0, -1)] + [poll.at for poll in polls]
    for now in range(min(times), max(times) + 3 * STEP, STEP):
        for log in logs:
            log.write_until(now)
        for reader, sender in shippers:
            while reader.step(now) | sender.step():
                pass
        while polls and polls[0].at <= now:
            bus.publish([outgoing(polls.popleft())])
        bus.publish([outgoing(Tick(pool="pool", source="correlator", at=now))])

    partition = Partition(Topic.OBSERVATIONS, 0)
    shard = Shard(partition, {}, RuleSettings(), lambda _: partition)
    for offset, record in enumerate(bus.records):
        shard.take(Record(partition, offset, record.key, record.value))
    assert shard.engines["pool"].coverage().failed_rules == {}
    assert differences(final(revisions(observed(name))), final(shard.incidents)) == []
