"""Every fsync by a busy schedd takes a third of a second."""

import os
import signal
import time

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
        delay = pool.spawn(
            f"exec strace -o /dev/null -p {pool.pid('schedd')} -e trace=fsync,fdatasync "
            "-e inject=fsync,fdatasync:delay_enter=350ms"
        )
        time.sleep(150)
        os.killpg(delay.pid, signal.SIGTERM)
    time.sleep(100)
    pool.allow += ["slow_negotiation", "schedd_overloaded"]
    pool.note = "Each fsync by the schedd was delayed by 350 ms for 150 s."
