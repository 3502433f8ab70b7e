"""The schedd blocks on a job event log for minutes. HTCondor's own timers, statistics and debug levels."""

import time

HOST = "ap7.example.org"
TZ = "UTC"
POLL_S = 60
STOCK_TIMERS = True
CONFIG = "NUM_CPUS = 24"


def run(pool):
    server = pool.shared_mount("/srv/nfs/data")
    pool.background_jobs(every=60)
    pool.submit("bob", "executable=/bin/sleep\narguments=5\nhold=true\nlog=/srv/nfs/data/jobs.log\nqueue 5\n")
    time.sleep(700)
    with pool.fault("schedd_blocked_on_filesystem") as fault, pool.stalled(server):
        fault["or"] = ["slow_spool_disk", "daemon_hung"]
        pool.spawn("condor_rm bob", "bob")
        time.sleep(420)
    time.sleep(600)
    pool.allow += ["slow_negotiation", "schedd_overloaded"]
    pool.note = (
        "The mount stalled for 420 s as the schedd logged a removal there. These logs cannot show which file it was."
    )
