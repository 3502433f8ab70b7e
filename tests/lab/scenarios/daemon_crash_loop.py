import os
import signal
import time

CONFIG = """
CREATE_CORE_FILES = false
"""


def run(pool):
    pool.note = (
        "The schedd was sent SIGSEGV about 8 s after each start, five times running; the master restarted it each time."
    )
    pool.background_jobs()
    pool.submit("alice", "executable=/bin/sleep\narguments=220\nqueue 2\n")
    time.sleep(80)
    with pool.fault("daemon_crash_loop", daemon="schedd"):
        for left in range(4, -1, -1):
            os.kill(pool.pid("schedd"), signal.SIGSEGV)
            time.sleep(3)
            while not pool.sh("pgrep -x condor_schedd"):
                time.sleep(1)
            time.sleep(8 if left else 0)
    time.sleep(75)
