"""A push leaves the central manager no way to authenticate its peers."""

import time

from host_dumps import CENTRAL, save_configurations, working_pool

CONFIG = CENTRAL
PUSHED = """COLLECTOR.SEC_DEFAULT_AUTHENTICATION = REQUIRED
COLLECTOR.SEC_READ_AUTHENTICATION = OPTIONAL
COLLECTOR.SEC_DEFAULT_AUTHENTICATION_METHODS = KERBEROS
"""


def run(pool):
    pool.note = "The collector accepts only Kerberos, which nobody has."
    pool.allow = ["auth_failure_storm", "execute_nodes_lost", "collector_unreachable"]
    hosts = working_pool(pool)
    with pool.fault("bad_configuration", daemon="collector", notifies=True):
        for host in hosts[:1]:
            host.push("30-security.conf", PUSHED)
        pool.sh("pkill -TERM -x condor_collecto")
        time.sleep(200)
        save_configurations(*hosts)
