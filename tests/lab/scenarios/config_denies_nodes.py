"""A push makes the collector refuse its nodes' ads."""

import time

from host_dumps import CENTRAL, save_configurations, working_pool

TZ = "UTC"
CONFIG = CENTRAL
NOTE = "ALLOW_ADVERTISE_STARTD names a domain that the nodes are not in."
PUSHED = """ALLOW_ADVERTISE_STARTD = condor@*/*.farm.example.org
MAX_HISTORY_ROTATIONS = 5
"""


def run(pool):
    pool.note = NOTE
    pool.allow = ["auth_failure_storm", "execute_nodes_lost"]
    hosts = working_pool(pool)
    with pool.fault("bad_configuration", daemon="collector", notifies=True):
        for host in hosts[:1]:
            host.push("30-security.conf", PUSHED)
        time.sleep(200)
        save_configurations(*hosts)
