import os
import signal
import time
from pathlib import Path

CONFIG = """
SCHEDD_NOT_RESPONDING_TIMEOUT = 60
"""


def run(pool):
    pool.note = (
        "The schedd was stopped with SIGSTOP; the master declared it hung (timeout 60 s), killed it and restarted it."
    )
    pool.allow = ["slow_negotiation"]
    pool.background_jobs()
    time.sleep(85)
    with pool.fault("daemon_hung", daemon="schedd"):
        schedd = pool.pid("schedd")
        os.kill(schedd, signal.SIGSTOP)
        while Path(f"/proc/{schedd}").exists():
            time.sleep(1)
        time.sleep(10)
    time.sleep(80)
