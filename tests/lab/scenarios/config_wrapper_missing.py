"""A push names a job wrapper that one node does not have."""

import time

from host_dumps import CENTRAL, save_configurations, working_pool

TZ = "UTC"
CONFIG = CENTRAL
NOTE = "USER_JOB_WRAPPER on ep2 names no file."
PUSHED = """USER_JOB_WRAPPER = /opt/site/bin/wrapper
STARTD_NOCLAIM_SHUTDOWN = 86400
"""


def run(pool):
    pool.note = NOTE
    pool.allow = ["black_hole_node", "shadow_exception_storm", "hold_storm", "jobs_restart_in_loop"]
    hosts = working_pool(pool)
    with pool.fault("bad_configuration", node="ep2.example.org", notifies=True):
        for host in hosts[2:]:
            host.push("70-wrapper.conf", PUSHED)
        time.sleep(200)
        save_configurations(*hosts)
