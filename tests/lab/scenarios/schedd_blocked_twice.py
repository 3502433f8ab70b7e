"""A file server stalls twice for under two minutes while users submit with their event logs on it."""

import time

HOST = "ap2.example.edu"
TZ = "Europe/Berlin"
POLL_S = 60
CONFIG = """
SCHEDD_INTERVAL = 300
UPDATE_INTERVAL = 300
NEGOTIATOR_INTERVAL = 60
NEGOTIATOR_UPDATE_INTERVAL = 300
COLLECTOR_UPDATE_INTERVAL = 900
"""


def run(pool):
    server = pool.shared_mount("/srv/nfs/proj")
    pool.background_jobs(every=50)
    pool.submit("carol", "executable=/bin/sleep\narguments=5\nhold=true\nlog=/srv/nfs/proj/run.log\nqueue 4\n")
    time.sleep(160)
    with pool.fault("schedd_blocked_on_filesystem") as fault:
        fault["or"] = ["slow_spool_disk", "daemon_hung"]
        for proc, stall in enumerate((70, 110)):
            time.sleep(40 * proc)
            with pool.stalled(server):
                pool.spawn(f"condor_rm -constraint 'Owner==\"carol\" && ProcId=={proc}'", "carol")
                time.sleep(stall)
    time.sleep(200)
    pool.allow += ["slow_negotiation", "schedd_overloaded"]
    pool.note = "The mount with carol's event log stalled for 70 s and, 40 s later, for 110 s."
