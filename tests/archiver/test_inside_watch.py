"""The real shipper, correlator and archiver together."""

import json
import os
import subprocess
import sys
import time

from tests.archiver import rig
from tests.support.buses import until
from tests.support.ports import free_port


def test_watch_archives_by_default_and_replay_gives_its_incidents(tmp_path):
    (logs := tmp_path / "log").mkdir()
    stamps = [time.strftime("%m/%d/%y %H:%M:%S", time.gmtime(time.time() - ago)) for ago in range(200, 0, -10)]
    (logs / "MasterLog").write_text("".join(f"{stamp} {rig.SLOW}\n" for stamp in stamps))
    state = ["--state", tmp_path / "state"]
    command = [sys.executable, "-m", "condor_triage", "watch", "--logs", logs, *state]
    # With no PATH it finds no HTCondor on this machine, and so polls nothing.
    variables = os.environ | {"PATH": "", "CONDOR_TRIAGE_TIMEZONE": "UTC", "CONDOR_TRIAGE_MIN_FREE": "0"}
    variables |= {
        "CONDOR_TRIAGE_CONSOLE_LISTEN": f"127.0.0.1:{free_port()}",
        "CONDOR_TRIAGE_SHIPPER_PROBE": "false",
    }

    def listed():
        return json.loads(rig.triage("incidents", *state, "--format", "json").stdout)["incidents"]

    with subprocess.Popen(command, env=variables, stderr=subprocess.PIPE, text=True) as watch:
        try:
            assert any("now watching" in line for line in watch.stderr)
            until(listed)
        finally:
            watch.terminate()
            watch.communicate()
    # The stages stop together, so either may have read one more tick than the other.
    [again], [live] = rig.replayed(*state)["incidents"], listed()
    assert [again[key] == live[key] for key in ("id", "kind", "started_at", "detected_at")] == [True] * 4
    assert rig.triage("search", *state, "slow DNS").stdout.count("\n") == len(stamps)
