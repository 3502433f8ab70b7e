import contextlib
import os
import signal
import time

HOST = "cm.example.edu"
TZ = "America/Denver"
CONFIG = "CREATE_CORE_FILES = false"


def run(pool):
    pool.note = "The shared port daemon got SIGSEGV within seconds of each start."
    pool.background_jobs()
    time.sleep(75)
    with pool.fault("daemon_crash_loop", daemon="shared_port"):
        for _ in range(40):
            with contextlib.suppress(ValueError):
                os.kill(pool.pid("shared_port"), signal.SIGSEGV)
            time.sleep(3)
    time.sleep(110)
