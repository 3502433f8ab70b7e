"""A file server is down for over an hour. HTCondor's own timers, statistics and debug levels."""

import time

HOST = "ap6.example.org"
TZ = "UTC"
POLL_S = 120
STOCK_TIMERS = True
CONFIG = "NUM_CPUS = 24"


def run(pool):
    server = pool.shared_mount("/srv/nfs/home")
    pool.background_jobs(every=120)
    pool.submit("alice", "executable=/bin/sleep\narguments=200\nlog=/srv/nfs/home/jobs.log\nqueue 12\n")
    time.sleep(150)
    with pool.fault("shadows_hung_on_filesystem", user="alice"), pool.stalled(server):
        time.sleep(3800)
    time.sleep(240)
    pool.allow += ["shadow_exception_storm"]
    pool.note = "The mount with the event log of alice's 12 jobs stalled for 63 minutes."
