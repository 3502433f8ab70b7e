"""Every fsync by the schedd takes seconds. HTCondor's own timers, statistics and debug levels."""

import os
import signal
import time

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
        delay = pool.spawn(
            f"exec strace -o /dev/null -p {pool.pid('schedd')} -e trace=fsync,fdatasync "
            "-e inject=fsync,fdatasync:delay_enter=3000ms"
        )
        time.sleep(600)
        os.killpg(delay.pid, signal.SIGTERM)
    time.sleep(600)
    pool.allow += ["slow_negotiation", "schedd_overloaded"]
    pool.note = "Each fsync by the schedd was delayed by 3000 ms for 600 s."
