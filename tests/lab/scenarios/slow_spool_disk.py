"""Every fsync the schedd makes on job_queue.log takes seconds, under an ordinary stream of small submissions."""

import threading
import time

from faults import slow_down_fsync

HOST = "ap2.example.org"
CONFIG = """
NUM_CPUS = 12
STATISTICS_TO_PUBLISH = DC:2
"""


def run(pool):
    pool.background_jobs()
    pool.background_jobs("alice", every=9, count=1)
    pool.background_jobs("bob", every=13, count=2)
    time.sleep(80)
    before, during = pool.timed(), []
    with pool.fault("slow_spool_disk"):
        for at in (50, 110, 160):
            threading.Timer(at, lambda: during.append(pool.timed())).start()
        slow_down_fsync(pool, milliseconds=2500, seconds=210)
    time.sleep(85)
    pool.allow += ["schedd_overloaded", "slow_negotiation"]
    pool.note = (
        "Each fsync and fdatasync by the schedd was delayed by 2.5 s for 210 s while three users submitted a few jobs "
        f"at a time. condor_q took {', '.join(during)} against {before} before."
    )
