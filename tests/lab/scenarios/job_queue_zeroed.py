"""A block of zeros in the middle of the queue log, which the schedd takes for the end of the file."""

import os
import signal
import time
from pathlib import Path

HOST = "ap11.example.org"
TZ = "Pacific/Auckland"
CONFIG = """
CREATE_CORE_FILES = false
JOB_QUEUE_LOG = /srv/condor/spool/queue.db
ALL_DEBUG = D_CAT
"""


def run(pool):
    pool.note = "The schedd was stopped in order, and 512 bytes of its queue log were zeroed. It lost the rest."
    pool.allow = ["daemon_crash_loop"]
    pool.background_jobs(count=2)
    pool.submit("alice", "executable=/bin/sleep\narguments=400\nhold=true\nqueue 20\n")
    time.sleep(55)
    queue = Path("/srv/condor/spool/queue.db")
    with pool.fault("job_queue_corrupt"):
        os.kill(pool.pid("schedd"), signal.SIGQUIT)
        time.sleep(4)
        good = queue.read_bytes()
        middle = good.index(b"\n", len(good) // 2) + 1
        queue.write_bytes(good[:middle] + bytes(512) + good[middle + 512 :])
        while "Total for" not in pool.sh("condor_q"):
            time.sleep(3)
    time.sleep(70)
