"""The shared port daemon stops passing connections on until its master kills it."""

import os
import signal
import time
from pathlib import Path

HOST = "ap16.example.org"
TZ = "America/Denver"
CONFIG = """
SHARED_PORT_NOT_RESPONDING_TIMEOUT = 100
"""


def run(pool):
    pool.note = "The shared port daemon was stopped with SIGSTOP until the master declared it hung (timeout 100 s)."
    pool.allow = ["collector_unreachable", "negotiator_stalled", "slow_negotiation", "schedd_blocked_on_filesystem"]
    pool.background_jobs(count=2)
    time.sleep(130)
    with pool.fault("daemon_hung", daemon="shared_port"):
        port = pool.pid("shared_port")
        os.kill(port, signal.SIGSTOP)
        while Path(f"/proc/{port}").exists():
            time.sleep(1)
        time.sleep(10)
    time.sleep(70)
