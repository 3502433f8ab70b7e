"""Every fsync by the schedd takes seven seconds, with D_FULLDEBUG."""

import time

from faults import slow_down_fsync

HOST = "sub.example.net"
TZ = "Asia/Kolkata"
POLL_S = 60
CONFIG = """
SCHEDD_INTERVAL = 300
UPDATE_INTERVAL = 300
NEGOTIATOR_INTERVAL = 60
NEGOTIATOR_UPDATE_INTERVAL = 300
COLLECTOR_UPDATE_INTERVAL = 900
SCHEDD_DEBUG = D_FULLDEBUG D_SUB_SECOND
"""


def run(pool):
    pool.background_jobs(every=40)
    pool.background_jobs("carol", every=55, count=2)
    time.sleep(150)
    with pool.fault("slow_spool_disk") as fault:
        fault["or"] = ["schedd_blocked_on_filesystem"]
        slow_down_fsync(pool, milliseconds=7000, seconds=280)
    time.sleep(170)
    pool.allow += ["slow_negotiation", "schedd_overloaded"]
    pool.note = "Each fsync by the schedd was delayed by 7000 ms for 280 s."
