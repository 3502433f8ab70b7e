"""A push makes the schedd reject every submission."""

import time

from host_dumps import CENTRAL, save_configurations, working_pool

CONFIG = CENTRAL
PUSHED = """SUBMIT_REQUIREMENT_NAMES = Group
SUBMIT_REQUIREMENT_Group = AcctGroup isnt undefined
"""


def run(pool):
    pool.note = "SUBMIT_REQUIREMENT_Group asks for a group, which nobody gives."
    pool.allow = []
    hosts = working_pool(pool)
    with pool.fault("bad_configuration", daemon="schedd", notifies=True):
        for host in hosts[:1]:
            host.push("50-limits.conf", PUSHED)
        time.sleep(170)
        save_configurations(*hosts)
