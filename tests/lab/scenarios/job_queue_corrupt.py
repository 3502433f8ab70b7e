import os
import signal
import time
from pathlib import Path

CONFIG = """
CREATE_CORE_FILES = false
"""


def run(pool):
    pool.note = (
        "The schedd was killed and one record inside a committed transaction of job_queue.log was garbled; it "
        "failed on every restart until a good copy was put back."
    )
    pool.allow = ["daemon_crash_loop"]
    pool.background_jobs()
    pool.submit("alice", "executable=/bin/sleep\narguments=400\nqueue 3\n")
    time.sleep(85)
    queue = Path("/srv/condor/spool/job_queue.log")
    with pool.fault("job_queue_corrupt"):
        os.kill(pool.pid("schedd"), signal.SIGKILL)
        time.sleep(1)
        good = queue.read_bytes()
        queue.write_bytes(good.replace(b' Cmd "/bin/sleep"', b' Cmd "/bin/sl)]#&', 1))
        time.sleep(90)
        queue.write_bytes(good)
        while "Total for" not in pool.sh("condor_q"):
            time.sleep(3)
    time.sleep(75)
