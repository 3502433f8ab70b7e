"""A push makes the schedd hold every job that has run for a few seconds."""

import time

from host_dumps import CENTRAL, save_configurations, working_pool

TZ = "Europe/Madrid"
CONFIG = CENTRAL
NOTE = "SYSTEM_PERIODIC_HOLD was meant as two days, and is two seconds."
PUSHED = """SYSTEM_PERIODIC_HOLD = JobStatus == 2 && time() - EnteredCurrentStatus > 2
PERIODIC_EXPR_INTERVAL = 5
JOB_START_COUNT = 10
"""


def run(pool):
    pool.note = NOTE
    pool.allow = ["hold_storm"]
    hosts = working_pool(pool)
    with pool.fault("bad_configuration", daemon="schedd", notifies=True):
        for host in hosts[:1]:
            host.push("50-limits.conf", PUSHED)
        time.sleep(240)
        save_configurations(*hosts)
