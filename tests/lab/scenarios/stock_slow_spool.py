"""Every fsync by the schedd takes seconds. HTCondor's own timers, statistics and debug levels."""

import time

from faults import slow_down_fsync

HOST = "ap8.example.org"
TZ = "UTC"
POLL_S = 60
STOCK_TIMERS = True
CONFIG = "NUM_CPUS = 24"


def run(pool):
    pool.background_jobs(every=45)
    pool.background_jobs("alice", every=20, count=1)
    time.sleep(700)
    with pool.fault("slow_spool_disk") as fault:
        fault["or"] = ["schedd_blocked_on_filesystem"]
        slow_down_fsync(pool, milliseconds=3000, seconds=600)
    time.sleep(600)
    pool.allow += ["slow_negotiation", "schedd_overloaded"]
    pool.note = "Each fsync by the schedd was delayed by 3000 ms for 600 s."
