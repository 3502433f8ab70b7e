"""Two unrelated faults at once."""

import os
import time

HOST = "submit3.example.net"
TZ = "Australia/Adelaide"
CONFIG = """
DENY_WRITE = bob@example.org
NUM_CPUS = 10
"""


def run(pool):
    pool.note = "carol's jobs lost their input file, while bob, who may not submit, kept trying."
    pool.background_jobs()
    time.sleep(70)
    pool.sh("echo 1 > /srv/home/carol/in.dat", "carol")
    with pool.fault("hold_storm", user="carol"), pool.fault("auth_failure_storm", user="bob", daemon="schedd"):
        jobs = "executable=/bin/sleep\narguments=20\n"
        pool.submit("carol", jobs + "should_transfer_files=YES\ntransfer_input_files=in.dat\nqueue 120\n")
        os.unlink("/srv/home/carol/in.dat")
        for _ in range(70):
            pool.submit("bob", jobs + "queue\n")
            time.sleep(1.7)
    time.sleep(80)
