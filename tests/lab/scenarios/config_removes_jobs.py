"""A push makes the schedd remove every job that has run for a few seconds."""

import time

from host_dumps import CENTRAL, save_configurations, working_pool

CONFIG = CENTRAL
PUSHED = """SYSTEM_PERIODIC_REMOVE = JobStatus == 2 && time() - EnteredCurrentStatus > 3
PERIODIC_EXPR_INTERVAL = 5
"""


def run(pool):
    pool.note = "SYSTEM_PERIODIC_REMOVE was meant as three days, and is three seconds."
    pool.allow = ["mass_job_state_change"]
    hosts = working_pool(pool)
    with pool.fault("bad_configuration", daemon="schedd", notifies=True):
        for host in hosts[:1]:
            host.push("50-limits.conf", PUSHED)
        time.sleep(200)
        save_configurations(*hosts)
