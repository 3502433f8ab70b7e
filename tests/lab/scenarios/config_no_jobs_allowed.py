"""A push leaves the schedd allowed to run no job."""

import time

from host_dumps import CENTRAL, save_configurations, working_pool

TZ = "Australia/Perth"
CONFIG = CENTRAL
NOTE = "MAX_JOBS_RUNNING comes to 0."
PUSHED = """MAX_JOBS_RUNNING = $(DETECTED_CPUS) / 1000
QUEUE_CLEAN_INTERVAL = 43200
"""


def run(pool):
    pool.note = NOTE
    pool.allow = ["running_job_limit", "no_jobs_start"]
    hosts = working_pool(pool)
    with pool.fault("bad_configuration", daemon="schedd", notifies=True):
        for host in hosts[:1]:
            host.push("40-schedd.conf", PUSHED)
        time.sleep(240)
        save_configurations(*hosts)
