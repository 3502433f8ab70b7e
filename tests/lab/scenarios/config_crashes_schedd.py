"""A push gives the schedd a value that stops it at every start."""

import time

from host_dumps import CENTRAL, save_configurations, working_pool

TZ = "America/Chicago"
CONFIG = CENTRAL
NOTE = "MAX_JOBS_PER_OWNER is not a number."
PUSHED = """MAX_JOBS_PER_OWNER = 20k
SCHEDD_DEBUG = D_PID D_CAT
"""


def run(pool):
    pool.note = NOTE
    pool.allow = ["daemon_crash_loop"]
    hosts = working_pool(pool)
    with pool.fault("bad_configuration", daemon="schedd", notifies=True):
        for host in hosts[:1]:
            host.push("40-schedd.conf", PUSHED)
        time.sleep(120)
        save_configurations(*hosts)
