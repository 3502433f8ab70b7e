"""Every fsync by a busy schedd takes a third of a second."""

import time

from faults import slow_down_fsync

HOST = "login3.example.edu"
TZ = "UTC"
POLL_S = 20
CONFIG = """
STATISTICS_TO_PUBLISH = DC:2
"""


def run(pool):
    pool.background_jobs(every=10)
    pool.background_jobs("carol", every=7, count=2)
    time.sleep(80)
    with pool.fault("slow_spool_disk"):
        slow_down_fsync(pool, milliseconds=350, seconds=150)
    time.sleep(100)
    pool.allow += ["slow_negotiation", "schedd_overloaded"]
    pool.note = "Each fsync by the schedd was delayed by 350 ms for 150 s."
