"""No fault: summer time ends in a pool that has no negotiator. Logs only, as the clock is faked."""

import shutil
import time
from datetime import UTC, datetime

from faults import FAKETIME, prepare_fake_clock

HOST = "ce1.example.org"
TZ = "Europe/Berlin"
POLL_S = 3600
CONFIG = """
DAEMON_LIST = MASTER, COLLECTOR, SCHEDD
"""
OFFSET = int(datetime(2026, 10, 25, 0, 58, 45, tzinfo=UTC).timestamp() - time.time())
MASTER = f"{FAKETIME} FAKETIME={OFFSET:+d} exec condor_master -f"
prepare = prepare_fake_clock


def run(pool):
    pool.note = "No fault: local time goes from 03:00 back to 02:00, and jobs stay idle because nothing negotiates."
    pool.background_jobs(count=1)
    time.sleep(170)
    shutil.rmtree("/out/input/ads")
