"""A push gives one node a START that no job satisfies."""

import time

from host_dumps import CENTRAL, save_configurations, working_pool

CONFIG = CENTRAL
PUSHED = """START = HasScratch =?= true
"""


def run(pool):
    pool.note = "START on ep2 asks for HasScratch, which nothing publishes."
    pool.allow = ["nodes_refuse_jobs"]
    hosts = working_pool(pool)
    pool.submit("carol", "executable=/bin/sleep\narguments=45\nqueue 60\n")
    time.sleep(30)
    with pool.fault("bad_configuration", node="ep2.example.org", notifies=True):
        for host in hosts[2:]:
            host.push("60-policy.conf", PUSHED)
        time.sleep(330)
        save_configurations(*hosts)
