"""Every fsync by a busy schedd takes about a second."""

import time

from faults import slow_down_fsync

HOST = "login2.example.edu"
TZ = "America/Chicago"
POLL_S = 60
CONFIG = """
SCHEDD_INTERVAL = 300
UPDATE_INTERVAL = 300
NEGOTIATOR_INTERVAL = 60
NEGOTIATOR_UPDATE_INTERVAL = 300
COLLECTOR_UPDATE_INTERVAL = 900
"""


def run(pool):
    pool.background_jobs(every=10)
    pool.background_jobs("carol", every=7, count=2)
    time.sleep(150)
    with pool.fault("slow_spool_disk") as fault:
        fault["or"] = ["schedd_blocked_on_filesystem"]
        slow_down_fsync(pool, milliseconds=900, seconds=280)
    time.sleep(170)
    pool.allow += ["slow_negotiation", "schedd_overloaded"]
    pool.note = "Each fsync by the schedd was delayed by 900 ms for 280 s."
