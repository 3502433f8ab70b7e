"""A record of the negotiator's accounting log is garbled."""

import os
import signal
import time
from pathlib import Path

HOST = "cm8.example.org"
TZ = "Europe/Helsinki"
CONFIG = """
CREATE_CORE_FILES = false
"""


def run(pool):
    pool.note = "The negotiator was killed and its accounting log garbled. A good copy was put back 130 s later."
    pool.allow = ["daemon_crash_loop", "negotiator_stalled"]
    pool.background_jobs(count=2)
    time.sleep(65)
    accounts = Path("/srv/condor/spool/Accountantnew.log")
    with pool.fault("job_queue_corrupt", daemon="negotiator"):
        os.kill(pool.pid("negotiator"), signal.SIGKILL)
        time.sleep(1)
        good = accounts.read_bytes()
        accounts.write_bytes(good.replace(b"\n103 ", b"\n1#3 ", 1))
        time.sleep(130)
        accounts.write_bytes(good)
        pool.sh("condor_restart -fast")
        time.sleep(10)
    time.sleep(70)
