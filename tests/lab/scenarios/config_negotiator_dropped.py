"""A push leaves the negotiator out of DAEMON_LIST."""

import time

from host_dumps import CENTRAL, save_configurations, working_pool

TZ = "Europe/Oslo"
CONFIG = CENTRAL
NOTE = "The master stopped the negotiator, which DAEMON_LIST no longer names."
PUSHED = """DAEMON_LIST = MASTER, COLLECTOR, SCHEDD
"""


def run(pool):
    pool.note = NOTE
    pool.allow = ["negotiator_stalled", "no_jobs_start"]
    hosts = working_pool(pool)
    with pool.fault("bad_configuration", notifies=True):
        for host in hosts[:1]:
            host.push("10-role.conf", PUSHED)
        time.sleep(270)
        save_configurations(*hosts)
