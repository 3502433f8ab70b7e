"""A costly periodic expression keeps the schedd at full CPU."""

import time
from pathlib import Path

HOST = "ap6.example.edu"
POLL_S = 30
CONFIG = """
STATISTICS_WINDOW_SECONDS = 120
STATISTICS_WINDOW_QUANTUM = 30
PERIODIC_EXPR_INTERVAL = 1
PERIODIC_EXPR_TIMESLICE = 0.99
"""


def run(pool):
    pool.background_jobs()
    pool.submit("alice", "executable=/bin/sleep\narguments=900\nrequest_memory=90000\nqueue 1500\n")
    time.sleep(90)
    config = Path("/srv/condor_config")
    plain = config.read_text()
    with pool.fault("schedd_overloaded"):
        config.write_text(plain + 'SYSTEM_PERIODIC_HOLD = regexp("^(a+)+$", "' + "a" * 17 + 'b")\n')
        pool.sh("condor_reconfig -schedd")
        time.sleep(200)
        config.write_text(plain)
        pool.sh("condor_reconfig -schedd")
    time.sleep(150)
    pool.allow += ["slow_negotiation"]
    pool.note = (
        "For 200 s SYSTEM_PERIODIC_HOLD took milliseconds for each of 1,500 jobs, without a pause between passes."
    )
