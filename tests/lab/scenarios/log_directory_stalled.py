"""LOG itself is on a file server that stalls, so no daemon can log and no log can be read."""

import time

server = {}


def prepare(pool):
    server["pid"] = pool.shared_mount("/srv/condor/log")


def run(pool):
    pool.note = "The mount that holds LOG stalled for 130 s. The logs cannot show that; the host probe can."
    pool.background_jobs(every=10)
    time.sleep(50)
    with pool.fault("schedd_blocked_on_filesystem", path="/srv/condor/log"), pool.stalled(server["pid"]):
        time.sleep(130)
    time.sleep(60)
