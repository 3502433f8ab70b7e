"""A push makes every node evict its jobs after a few seconds."""

import time

from host_dumps import CENTRAL, save_configurations, working_pool

CONFIG = CENTRAL
PUSHED = """PREEMPT = time() - JobStart > 3
MAXJOBRETIREMENTTIME = 0
POLLING_INTERVAL = 2
"""


def run(pool):
    pool.note = "PREEMPT was meant as three days, and is three seconds."
    pool.allow = ["jobs_restart_in_loop"]
    hosts = working_pool(pool)
    with pool.fault("bad_configuration", daemon="startd", notifies=True):
        for host in hosts[1:]:
            host.push("60-policy.conf", PUSHED)
        time.sleep(270)
        save_configurations(*hosts)
