"""One long stall of an event log's file server, with ENABLE_USERLOG_FSYNC and the schedd's statistics on."""

import time

HOST = "ap3.example.edu"
CONFIG = """
STATISTICS_TO_PUBLISH = DC:2
ENABLE_USERLOG_FSYNC = true
"""


def run(pool):
    server = pool.shared_mount("/srv/nfs/proj")
    pool.background_jobs()
    pool.submit("bob", "executable=/bin/sleep\narguments=5\nhold=true\nlog=/srv/nfs/proj/run.log\nqueue 2\n")
    time.sleep(80)
    with pool.fault("schedd_blocked_on_filesystem"), pool.stalled(server):
        pool.spawn("condor_release bob", "bob")
        time.sleep(75)
    time.sleep(100)
    pool.allow += ["slow_negotiation", "schedd_overloaded"]
    pool.note = "The mount with bob's event log stalled for 75 s as he released two jobs."
