"""The startd stops answering until its master kills it."""

import os
import signal
import time
from pathlib import Path

HOST = "ep16.example.org"
TZ = "Asia/Kathmandu"
CONFIG = """
STARTD_NOT_RESPONDING_TIMEOUT = 100
"""


def run(pool):
    pool.note = "The startd was stopped with SIGSTOP until the master declared it hung (timeout 100 s)."
    pool.allow = ["shadow_exception_storm", "execute_nodes_lost", "slow_negotiation"]
    pool.background_jobs(count=2)
    time.sleep(60)
    with pool.fault("daemon_hung", daemon="startd"):
        startd = pool.pid("startd")
        os.kill(startd, signal.SIGSTOP)
        while Path(f"/proc/{startd}").exists():
            time.sleep(1)
        time.sleep(10)
    time.sleep(70)
