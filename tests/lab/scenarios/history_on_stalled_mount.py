"""The history file is on a file server that stalls for most of a minute at a time."""

import time

HOST = "login.example.edu"
TZ = "America/Denver"
CONFIG = """
HISTORY = /srv/nfs/site/history
DEBUG_TIME_FORMAT = "%Y-%m-%d %H:%M:%S"
"""


def run(pool):
    server = pool.shared_mount("/srv/nfs/site")
    pool.background_jobs(every=10, count=2)
    time.sleep(90)
    with pool.fault("schedd_blocked_on_filesystem") as fault:
        fault["or"] = ["slow_spool_disk"]
        for stall in (26, 41, 18):
            with pool.stalled(server):
                time.sleep(stall)
            time.sleep(6)
    time.sleep(100)
    pool.allow += ["slow_negotiation", "schedd_overloaded"]
    pool.note = "The mount that holds HISTORY stalled for 26, 41 and 18 s."
