"""Replay gives the live incidents, field for field, on both buses and whatever happens to the archiver."""

import os
import random
import shutil
import subprocess
import sys
import time
from contextlib import closing
from functools import cache

import duckdb
import pytest

from condor_triage.archiver.opening import open_for_writing
from condor_triage.bus.interface import Topic
from condor_triage.bus.opening import open_bus
from tests.archiver import rig
from tests.support import recordings
from tests.support.buses import until
from tests.support.kafka import env, kafka, kafka_settings  # noqa: F401

SOME = ("clock_jump", "daemon_crash_loop")


@cache
def recorded(name):
    return rig.as_live(recordings.inputs(name), name, recordings.truth(name)["timezone"])


def pools(names):
    return sorted((pair for name in names for pair in recorded(name)), key=lambda pair: pair[0])


@pytest.fixture(params=["embedded", "kafka"])
def settings(request, tmp_path):
    more = {"kafka": request.getfixturevalue("kafka_settings")} if request.param == "kafka" else {}
    return rig.settings_in(tmp_path, **more)


@pytest.mark.parametrize("names", [SOME, pytest.param(recordings.NAMES, marks=pytest.mark.slow)], ids=["some", "all"])
def test_recordings(bus, settings, names):
    rig.go_live(bus, settings, pools(names))
    rig.archive_all(bus, settings)
    rig.assert_holds_each_record_once(open_for_writing(settings), bus)
    live = rig.live_incidents(bus)
    assert {incident["pool"] for incident in live} >= set(SOME)
    assert rig.replayed("--state", settings.state)["incidents"] == live

    shutil.rmtree(settings.state / "archive/v1/checkpoints")
    assert rig.replayed("--state", settings.state)["incidents"] == live, "from the observations alone"


@pytest.mark.parametrize(
    ("settings", "names", "kills"),
    [
        ("embedded", SOME, 4),
        pytest.param("embedded", recordings.NAMES, 20, marks=pytest.mark.slow),
        pytest.param("kafka", recordings.NAMES, 5, marks=[pytest.mark.slow, pytest.mark.timeout(900)]),
    ],
    indirect=["settings"],
    ids=["some", "all", "all on kafka"],
)
def test_the_archiver_is_killed_at_random_moments(settings, names, kills):
    variables = {**os.environ, "CONDOR_TRIAGE_ARCHIVE_FLUSH_SECONDS": "0", "CONDOR_TRIAGE_MIN_FREE": "0"}
    variables |= env(settings.kafka) if settings.kafka.servers else {}
    command = [sys.executable, "-m", "condor_triage", "archive", "--state", settings.state]
    timed, chance, journals = pools(names), random.Random(6), settings.state / "archive/v1/journals"

    def begun():
        return [path.stat().st_mtime_ns for path in sorted(journals.glob("*"))]

    with closing(open_bus(settings)) as bus:
        share = len(timed) // kills + 1
        for start in range(0, len(timed), share):
            rig.publish(bus, timed[start : start + share])
            before = begun()
            with subprocess.Popen(command, env=variables, stderr=subprocess.DEVNULL) as archiver:
                try:
                    until(lambda before=before: begun() != before, seconds=200)
                    time.sleep(chance.uniform(0, 0.05))
                finally:
                    archiver.kill()
        rig.correlate(bus, settings, sum(record.topic == Topic.OBSERVATIONS for _, record in timed))
        rig.archive_all(bus, settings)
        rig.assert_holds_each_record_once(open_for_writing(settings), bus)
        assert rig.replayed("--state", settings.state)["incidents"] == rig.live_incidents(bus)


@pytest.mark.parametrize("settings", ["embedded"], indirect=True)
def test_duckdb_reads_it_as_the_manual_says(bus, settings):
    rig.go_live(bus, settings, pools(["daemon_crash_loop"]))
    rig.archive_all(bus, settings)
    database = duckdb.connect(config={"autoinstall_known_extensions": False})

    def query(select, stream, rest=""):
        files = f"read_json('{settings.state}/archive/v1/{stream}/*/*/*.jsonl.zst', union_by_name = true)"
        return database.sql(f"SELECT {select} FROM {files} {rest}").fetchall()

    [(text,)] = query("string_agg(text, '' ORDER BY seq)", "raw", "WHERE log.name = 'MasterLog'")
    assert text == (recordings.inputs("daemon_crash_loop") / "log/MasterLog").read_text()
    assert query("count(*), count(DISTINCT day)", "observations") == [(len(rig.on_bus(bus)[Topic.OBSERVATIONS]), 1)]
    assert ("daemon_crash_loop",) in query("DISTINCT kind", "incidents")
