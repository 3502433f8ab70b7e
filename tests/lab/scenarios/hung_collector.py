"""The collector stops answering until its master kills it."""

import os
import signal
import time
from pathlib import Path

HOST = "cm3.example.org"
TZ = "America/Chicago"
CONFIG = """
COLLECTOR_NOT_RESPONDING_TIMEOUT = 100
DEBUG_TIME_FORMAT = "%Y-%m-%d %H:%M:%S "
"""


def run(pool):
    pool.note = "The collector was stopped with SIGSTOP; the master declared it hung (timeout 100 s) and restarted it."
    pool.allow = ["negotiator_stalled", "slow_negotiation", "collector_unreachable"]
    pool.background_jobs(count=2)
    time.sleep(55)
    with pool.fault("daemon_hung", daemon="collector") as fault:
        fault["or"] = ["collector_unreachable"]
        collector = pool.pid("collector")
        os.kill(collector, signal.SIGSTOP)
        while Path(f"/proc/{collector}").exists():
            time.sleep(1)
        time.sleep(10)
    time.sleep(60)
