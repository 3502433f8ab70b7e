"""The master itself crashes, its daemons follow it, and the service manager starts it again."""

import os
import signal
import time

HOST = "ap17.example.org"
MASTER = "while :; do condor_master -f; sleep 60; done"
CONFIG = """
CREATE_CORE_FILES = false
"""


def run(pool):
    pool.note = "The master was sent SIGSEGV once, and was started again 60 s later."
    pool.allow = ["collector_unreachable", "negotiator_stalled"]
    pool.background_jobs(count=2)
    time.sleep(60)
    with pool.fault("daemon_crash_loop", daemon="master"):
        os.kill(pool.pid("master"), signal.SIGSEGV)
        time.sleep(65)
    time.sleep(90)
