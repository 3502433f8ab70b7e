"""A push points the nodes at a collector that is not there."""

import time

from host_dumps import CENTRAL, save_configurations, working_pool

CONFIG = CENTRAL
PUSHED = """COLLECTOR_HOST = ap1.example.org:9619
"""


def run(pool):
    pool.note = "COLLECTOR_HOST on the nodes has the wrong port."
    pool.allow = ["execute_nodes_lost", "no_jobs_start"]
    hosts = working_pool(pool)
    with pool.fault("bad_configuration", daemon="startd", notifies=True):
        for host in hosts[1:]:
            host.push("10-pool.conf", PUSHED)
        time.sleep(270)
        save_configurations(*hosts)
