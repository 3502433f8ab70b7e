"""`watch` is killed at random moments while logs grow and rotate."""

import random
import subprocess
import sys
import time
from zoneinfo import ZoneInfo

from condor_triage.analyze.run import analyze
from condor_triage.bus.interface import Topic
from condor_triage.bus.opening import existing_bus
from condor_triage.config.settings import Settings
from condor_triage.messages.observations import decode_observation
from tests.lab import wait_for
from tests.live.replaying import Replayed, differences
from tests.live.watching import coverage, incidents
from tests.support.buses import read_all

KILLS = 8
HOST = "ap1.example.org"


def write_faults(story):
    story.banner(0, "MasterLog", "master")
    story.banner(0, "SchedLog", "schedd")
    story.every(1, 0, 3000, "SchedLog", "Shadow pid {n} for job {n}.0 exited with status 100")
    for number, at in enumerate((400, 420, 445, 470)):
        story.line(at, "MasterLog", f"The NEGOTIATOR (pid {80 + number}) died due to signal 11 (Segmentation fault)")
        story.line(
            at + 10,
            "MasterLog",
            f'Started DaemonCore process "/usr/sbin/condor_negotiator", pid and pgroup = {81 + number}',
        )
    denied = (
        "PERMISSION DENIED to carol@example.org from host 192.0.2.9 for command 1112 (QMGMT_WRITE_CMD), "
        "access level WRITE: reason: WRITE authorization policy contains no matching ALLOW entry for this request"
    )
    story.every(1, 1500, 1800, "SchedLog", denied, denied)
    return story.write() / HOST


def distinct_batches(settings):
    with existing_bus(settings) as bus:
        records = dict.fromkeys(record.value for record in read_all(bus, Topic.OBSERVATIONS))
    return [each for each in map(decode_observation, records) if each.type in ("log_batch", "gap")]


def test_kill_9_loses_and_doubles_nothing(story, tmp_path):
    source, generator = write_faults(story), random.Random(1)
    expected = analyze([source], Settings(timezone="UTC", host=HOST)).incidents
    assert {each.kind for each in expected} == {"daemon_crash_loop", "auth_failure_storm"}
    logs = [
        Replayed(path.read_bytes(), tmp_path / "log" / path.name, ZoneInfo("UTC"), 0, 20_000)
        for path in source.iterdir()
    ]
    total, now = sum(len(log.lines) for log in logs), logs[0].lines[0][0]
    settings = Settings(state=tmp_path / "state")
    (tmp_path / "config.toml").write_text(f'host = "{HOST}"\ntimezone = "UTC"\n[console]\nlisten = "127.0.0.1:0"\n')
    command = [sys.executable, "-m", "condor_triage", "watch", "--config", tmp_path / "config.toml"]
    command += ["--logs", tmp_path / "log", "--state", settings.state]

    def start():
        process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        assert any("shipping" in line for line in process.stderr)
        return process

    for _ in range(KILLS):
        with start() as process:
            steps = generator.randint(1, 30)
            for _ in range(steps):
                now += 3000 / KILLS / steps
                for log in logs:
                    log.write_until(now)
                time.sleep(0.05)
            process.kill()
    with start() as process:
        try:
            wait_for(lambda: sum(batch.lines for batch in distinct_batches(settings)) >= total, "every line", every=1)
            wait_for(lambda: not differences(expected, incidents(settings), slack=0), "the incidents", every=1)
        finally:
            process.terminate()
    assert process.returncode == 0
    assert sum(batch.lines for batch in distinct_batches(settings)) == total
    assert differences(expected, incidents(settings), slack=0) == []
    assert all(each.late for each in incidents(settings))
    assert coverage(settings).failed_rules == {}
