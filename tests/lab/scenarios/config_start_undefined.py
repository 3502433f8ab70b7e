"""A push gives every node a START that no job satisfies."""

import time

from host_dumps import CENTRAL, save_configurations, working_pool

TZ = "Asia/Tokyo"
CONFIG = CENTRAL
NOTE = "START asks for a ProjectName, which no job has."
PUSHED = """START = TARGET.ProjectName == "physics"
MAX_STARTD_LOG = 20000000
"""


def run(pool):
    pool.note = NOTE
    pool.allow = ["no_jobs_start", "nodes_refuse_jobs"]
    hosts = working_pool(pool)
    with pool.fault("bad_configuration", daemon="startd", notifies=True):
        for host in hosts[1:]:
            host.push("60-policy.conf", PUSHED)
        time.sleep(270)
        save_configurations(*hosts)
