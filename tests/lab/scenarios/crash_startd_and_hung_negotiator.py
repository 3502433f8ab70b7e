"""Two faults at once that have nothing to do with each other."""

import os
import signal
import time
from pathlib import Path

HOST = "ap4.example.org"
TZ = "Asia/Kolkata"
CONFIG = """
CREATE_CORE_FILES = false
LOGS_USE_TIMESTAMP = true
NEGOTIATOR_NOT_RESPONDING_TIMEOUT = 90
"""


def run(pool):
    pool.note = "The negotiator was stopped until the master killed it. Meanwhile the startd aborted three times."
    pool.allow = ["negotiator_stalled"]
    pool.background_jobs(count=2)
    time.sleep(70)
    with pool.fault("daemon_hung", daemon="negotiator") as fault:
        fault["or"] = ["negotiator_stalled"]
        negotiator = pool.pid("negotiator")
        os.kill(negotiator, signal.SIGSTOP)
        time.sleep(10)
        with pool.fault("daemon_crash_loop", daemon="startd"):
            for _ in range(3):
                os.kill(pool.pid("startd"), signal.SIGABRT)
                time.sleep(30)
        while Path(f"/proc/{negotiator}").exists():
            time.sleep(1)
        time.sleep(10)
    time.sleep(50)
