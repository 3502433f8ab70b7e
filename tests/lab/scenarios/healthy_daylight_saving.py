"""No fault: summer time ends in a pool that has no negotiator. Logs only, as the clock is faked."""

import shutil
import time
from datetime import UTC, datetime

HOST = "ce1.example.org"
TZ = "Europe/Berlin"
POLL_S = 3600
CONFIG = """
DAEMON_LIST = MASTER, COLLECTOR, SCHEDD
"""
OFFSET = int(datetime(2026, 10, 25, 0, 58, 45, tzinfo=UTC).timestamp() - time.time())
FAKE = (
    f"LD_PRELOAD=/usr/lib/x86_64-linux-gnu/faketime/libfaketime.so.1 FAKETIME={OFFSET:+d} "
    "FAKETIME_DONT_FAKE_MONOTONIC=1 NO_FAKE_STAT=1"
)
MASTER = f"{FAKE} exec condor_master -f"


def prepare(pool):
    pool.sh("mount -t tmpfs -o mode=1777 tmpfs /dev/shm")


def run(pool):
    pool.note = "No fault: local time goes from 03:00 back to 02:00, and jobs stay idle because nothing negotiates."
    pool.background_jobs(count=1)
    time.sleep(170)
    shutil.rmtree("/out/input/ads")
